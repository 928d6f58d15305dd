"""Sorts of a few entries, in which each entry is compared with every other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.program import INT32
from jax_linalg._regions.ir.symbols import Symbols, where
from jax_linalg._regions.ir.views import Shift, View
from jax_linalg._regions.rules.elementwise import total_order
from jax_linalg._regions.rules.reductions import is_empty, sum_last_axis
from jax_linalg._regions.rules.rule import Labels, Use, aligned, rule

_LONGEST_SORT = 32  # The work grows with the square of the length.
_SORTS: dict[str, Any] = {"operations": 40, "in_xla": "sort"}


def _sorted_axis(node: Node) -> int:
  axis: int = node.params.get("dimension", node.params.get("axis", -1))
  return axis % len(node.inputs[0].shape)


def _cannot_sort(node: Node) -> str | None:
  if any(key.dtype.kind == "c" for key in node.inputs[: node.params.get("num_keys", 1)]):
    return "it sorts by complex numbers"
  is_long = node.inputs[0].shape[_sorted_axis(node)] > _LONGEST_SORT
  return f"it sorts more than {_LONGEST_SORT} entries" if is_long else is_empty(node)


def _labels(node: Node) -> Labels:
  return aligned(node, [_sorted_axis(node)])


def _precedes(x: Symbols, y: Symbols) -> Symbols:
  """NaN comes last."""
  return (x < y) | (y.is_nan() & ~x.is_nan())


def _sorted(arrays: Sequence[Symbols], keys: Sequence[Symbols], axis: int) -> list[Symbols]:
  """Each entry goes to the place given by how many precede it, so the sort is stable."""
  *leading, last = (x.with_entries(np.moveaxis(x.entries, axis, -1)) for x in keys)
  length = last.shape[-1]
  earlier, later = np.triu_indices(length, 1)
  overtakes = _precedes(last[..., later], last[..., earlier])
  for key in reversed(leading):
    first, second = key[..., earlier], key[..., later]
    overtakes = _precedes(second, first) | (overtakes & ~_precedes(first, second))

  # Each overtaking moves one entry down a place, and the other one up.
  moves = np.zeros((*last.shape, length), np.int64)
  moves[..., earlier, later] = overtakes.astype(INT32).entries
  moves[..., later, earlier] = where(overtakes, overtakes.constant(-1, INT32), 0).entries
  places = sum_last_axis(Symbols(last.builder, moves, INT32)) + np.arange(length)
  places = places.with_entries(np.moveaxis(places.entries, -1, axis))
  return [_permuted(x, places, axis) for x in arrays]


def _permuted(x: Symbols, places: Symbols, axis: int) -> Symbols:
  """y[..., places[..., i]] = x[..., i], where each line of `places` is a permutation."""
  length = x.shape[axis]
  if length <= 6:  # Choosing among cells is then quicker than a trip through memory.
    result = x
    for i in range(length):
      place, entry = (y.with_entries(y.entries.take([i], axis)) for y in (places, x))
      targets = np.arange(length).reshape(-1, *[1] * (len(x.shape) - axis - 1))
      result = where(place.equals(targets), entry, result)
    return result
  target = View.new(x.builder, x.shape, x.dtype)
  others = {i: i for i in range(len(x.shape)) if i != axis}
  target.windows(x.shape, others, {axis: Shift(places, 1, length, is_uniform=False)}).write(x)
  return target.read()


@rule("sort", _labels, dtype_kinds="biufc", objection=_cannot_sort, **_SORTS)
def _sort(
  use: Use, *arrays: Symbols, dimension: int, is_stable: bool, num_keys: int
) -> list[Symbols]:
  return _sorted(arrays, arrays[:num_keys], dimension)


@rule("top_k", _labels, dtype_kinds="iuf", objection=_cannot_sort, **_SORTS)
def _largest(
  use: Use, x: Symbols, *, k: int, axis: int = -1, is_stable: Any = True
) -> list[Symbols]:
  axis = _sorted_axis(use.node)
  indices = np.indices(x.shape)[axis]
  ranked = _sorted([x, x.constant(indices, INT32)], [~total_order(x)], axis)
  return [y.with_entries(y.entries.take(range(k), axis)) for y in ranked]
