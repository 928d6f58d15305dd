"""JAX's default random numbers. Its primitives on keys have been expanded into these."""

import math
from collections.abc import Sequence
from typing import Any

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.program import UINT32
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.rules.rule import Kind, Labels, Use, aligned, elementwise, rule
from jax_linalg._regions.rules.shapes import counting_labels, indices_along

# Of Threefry-2x32-20 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers", SC 2011).
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA

_FREE: dict[str, Any] = {"kind": Kind.REARRANGES, "operations": 0, "in_xla": "free"}


def _key_labels(node: Node) -> Labels:
  """The data of keys has a last axis for their two words."""
  return aligned(node, [min(len(value.shape) for value in node.values)])


@rule("random_wrap", _key_labels, **_FREE)
def _wrap(use: Use, data: Symbols, *, impl: Any) -> Symbols:
  return Symbols.of_parts(use.builder, data.entries, use.dtype)


@rule("random_unwrap", _key_labels, **_FREE)
def _unwrap(use: Use, keys: Symbols) -> Symbols:
  return Symbols(use.builder, keys.parts(), UINT32)


elementwise("random_clone", "V", lambda keys: keys, **_FREE)


@rule("iota_2x32_shape", counting_labels, kind=Kind.REARRANGES, operations=2)
def _counters(
  use: Use, *steps: Symbols, shape: Sequence[int], rolled_axes: Sequence[int] = ()
) -> list[Symbols]:
  """The high and the low words of 0, 1, 2, …. No array of a region is long enough for the first."""
  low = zero = Symbols(use.builder, 0, UINT32)
  for axis in range(len(shape)):
    indices = indices_along(use, axis, steps, rolled_axes).viewed_as(UINT32)
    low = low + indices * math.prod(shape[axis + 1 :])
  return [zero, low]


@rule("threefry2x32", aligned, dtype_kinds="u", operations=75, in_xla="threefry")
def _threefry(use: Use, key0: Symbols, key1: Symbols, x: Symbols, y: Symbols) -> list[Symbols]:
  keys = [key0, key1, key0 ^ key1 ^ _PARITY]
  x, y = x + key0, y + key1
  for group in range(1, 6):
    for bits in _ROTATIONS[(group - 1) % 2]:
      x = x + y
      y = (y << bits | y >> 32 - bits) ^ x
    x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
  return [x, y]
