"""Primitives that work on the bits of numbers."""

import operator
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.symbols import Symbols, where
from jax_linalg._regions.rules.rule import Kind, Use, aligned, elementwise, rule


def _unsigned(x: Symbols) -> Symbols:
  return x.viewed_as(np.dtype(f"u{x.dtype.itemsize}"))


def _count_ones(x: Symbols) -> Symbols:
  """Adds neighbouring fields of 1, 2, 4, … bits (Warren, Hacker's Delight, §5-1)."""
  counts, bits, field = _unsigned(x), 8 * x.dtype.itemsize, 1
  while field < bits:
    lower_fields = np.array((2**bits - 1) // (2**field + 1), counts.dtype)
    counts = (counts & lower_fields) + ((counts >> field) & lower_fields)
    field *= 2
  return counts.viewed_as(x.dtype)


def _count_leading_zeros(x: Symbols) -> Symbols:
  for doublings in range((8 * x.dtype.itemsize - 1).bit_length()):
    x = x | x >> 2**doublings  # It sets every bit below the highest.
  return _count_ones(~x)


def _high_half_of_product(x: Symbols, y: Symbols) -> Symbols:
  """By long multiplication of half words (Warren, §8-2)."""
  half = 4 * x.dtype.itemsize
  (x_high, x_low), (y_high, y_low) = ((z >> half, z & (2**half - 1)) for z in (x, y))
  middle = x_high * y_low + (x_low * y_low >> half)
  other_middle = x_low * y_high + (middle & (2**half - 1))
  high = x_high * y_high + (middle >> half) + (other_middle >> half)
  return high - where(x < 0, y, 0) - where(y < 0, x, 0) if x.dtype.kind == "i" else high


def _next_after(x: Symbols, target: Symbols) -> Symbols:
  """The bits of two numbers of one sign are in the order of their sizes."""
  bits, aim = _unsigned(x), _unsigned(target)
  sign = np.array(-0.0, x.dtype).view(bits.dtype)
  size, aimed_size = bits & ~sign, aim & ~sign
  shrinks = (size > aimed_size) | ((bits ^ aim) >= sign)
  moved = where(size.equals(0), (aim & sign) | 1, where(shrinks, bits - 1, bits + 1))
  moved = where(bits.equals(aim) | (size | aimed_size).equals(0), aim, moved).viewed_as(x.dtype)
  return where(x.is_nan() | target.is_nan(), x.constant(np.nan), moved)


elementwise("nextafter", "f", _next_after, operations=18)
elementwise("not", "biu", operator.invert)
elementwise("and", "biu", operator.and_)
elementwise("or", "biu", operator.or_)
elementwise("xor", "biu", operator.xor)
elementwise("shift_left", "iu", operator.lshift)
elementwise("shift_right_logical", "iu", operator.rshift)
elementwise("shift_right_arithmetic", "iu", lambda x, y: x.apply("shift_right_arithmetic", y))
elementwise("population_count", "iu", _count_ones, operations=20)
elementwise("clz", "iu", _count_leading_zeros, operations=30)
elementwise("mulhi", "iu", _high_half_of_product, operations=20)


def _changes_width(node: Node) -> str | None:
  (x,), (y,) = node.inputs, node.outputs
  is_plain = x.dtype.itemsize == y.dtype.itemsize and y.dtype.kind in "iuf"
  return None if is_plain else "it changes the size of an entry"


@rule(
  "bitcast_convert_type",
  aligned,
  kind=Kind.REARRANGES,
  dtype_kinds="iuf",
  objection=_changes_width,
  operations=0,
)
def _reinterpret(use: Use, x: Symbols, *, new_dtype: Any) -> Symbols:
  return x.viewed_as(use.dtype)
