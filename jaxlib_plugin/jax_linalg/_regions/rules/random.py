"""JAX's default random numbers. Its primitives on keys have been expanded into these."""

import math
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.rules.rule import Kind, Labels, Use, aligned, rule
from jax_linalg._regions.symbols import UINT32, Symbols

# Of Threefry-2x32-20 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers", SC 2011).
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def _key_labels(node: Node) -> Labels:
  """The data of keys has a last axis for their two words."""
  return aligned(node, [min(len(value.shape) for value in (*node.inputs, *node.outputs))])


@rule("random_wrap", _key_labels, kind=Kind.RENAMES)
def _wrap(use: Use, data: Symbols, *, impl: Any) -> Symbols:
  return Symbols.of_parts(use.builder, data.entries, use.dtype)


@rule("random_unwrap", _key_labels, kind=Kind.RENAMES)
def _unwrap(use: Use, keys: Symbols) -> Symbols:
  return Symbols(use.builder, keys.parts(), UINT32)


@rule("iota_2x32_shape", lambda node: aligned(node, range(len(node.params["shape"]))))
def _counters(use: Use, *, shape: Any) -> list[Symbols]:
  """The high and the low words of 0, 1, 2, …. No array of a region is long enough for the first."""
  low = np.arange(math.prod(shape), dtype=UINT32).reshape(shape)
  return [Symbols.of_constant(use.builder, words) for words in (np.zeros_like(low), low)]


@rule("threefry2x32", aligned, dtype_kinds="u", cycles=200)
def _threefry(use: Use, key0: Symbols, key1: Symbols, x: Symbols, y: Symbols) -> list[Symbols]:
  keys = [key0, key1, key0.apply("xor", key1).apply("xor", _PARITY)]
  x, y = x + key0, y + key1
  for group in range(1, 6):
    for bits in _ROTATIONS[(group - 1) % 2]:
      x = x + y
      y = (y.apply("shift_left", bits) | y.apply("shift_right_logical", 32 - bits)).apply("xor", x)
    x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
  return [x, y]
