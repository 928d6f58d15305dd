"""Reductions, cumulative sums and sorts within an example, and sums over the batch."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.instructions import FIRST_VARIABLE, Cells, Sum
from jax_linalg._regions.rules.indexing import scatter_along_last_axis
from jax_linalg._regions.rules.rule import ALL_OPERANDS, Labels, Use, aligned, rule
from jax_linalg._regions.symbols import (
  INT32,
  Combine,
  Symbols,
  concatenate,
  maximum,
  minimum,
  where,
)

_LONGEST_SORT = 32  # The work grows with the square of the length.
_LONGEST_CHAIN = 64  # Longer sums are added in pieces, which keeps their error small.


def _last(x: Symbols, axes: Sequence[int]) -> Symbols:
  """`x` with these axes merged into one at the end."""
  others = [axis for axis in range(len(x.shape)) if axis not in axes]
  length = math.prod(x.shape[axis] for axis in axes)
  return x.transpose(*others, *axes).reshape(*(x.shape[axis] for axis in others), length)


def reduce_last_axis(x: Symbols, combine: Combine) -> Symbols:
  while (length := x.shape[-1]) > 1:
    half = length // 2
    x = concatenate([combine(x[..., :half], x[..., half : 2 * half]), x[..., 2 * half :]], -1)
  return x[..., 0]


def sum_last_axis(x: Symbols) -> Symbols:
  if x.shape[-1] == 0:
    return x.constant(0).broadcast_to(x.shape[:-1])
  if x.is_complex:
    return x.partwise(lambda parts: sum_last_axis(_last(parts, [len(x.shape) - 1])))
  if x.dtype.kind != "f" or x.is_constant or x.shape[-1] == 1:
    return reduce_last_axis(x, operator.add)
  # Constant zeros go to the end of each row, and are cut off as far as every row has them.
  rows = x.entries.reshape(-1, x.shape[-1])
  rows = np.take_along_axis(rows, np.argsort(rows == 0, axis=1, kind="stable"), axis=1)
  rows = rows[:, : (rows != 0).sum(1).max()]
  if rows.shape[1] > _LONGEST_CHAIN:
    rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % (_LONGEST_CHAIN // 2))])
    pieces = x.with_entries(rows).reshape(*x.shape[:-1], -1, _LONGEST_CHAIN // 2)
    return sum_last_axis(sum_last_axis(pieces))
  totals = np.zeros(len(rows), np.int64)
  is_constant = (rows < FIRST_VARIABLE).all(1)
  if is_constant.any():
    totals[is_constant] = sum_last_axis(x.with_entries(rows[is_constant])).entries
  terms = rows[~is_constant]

  def add() -> Cells:
    instruction = Sum(x.dtype, terms, x.builder.new_cells(len(terms)))
    x.builder.emit(instruction)
    return instruction.results

  totals[~is_constant] = x.builder.once(("sum", x.dtype, terms.shape, terms.tobytes()), add)
  return x.with_entries(totals.reshape(x.shape[:-1]))


def _reduction_labels(node: Node) -> Labels:
  (x,), (y,), reduced = node.inputs, node.outputs, node.params["axes"]
  axes = range(len(x.shape))
  is_sum = node.name == "reduce_sum"
  return [
    (x, [None if axis in reduced and not is_sum else axis for axis in axes]),
    (y, [axis for axis in axes if axis not in reduced]),
  ]


def _is_empty(node: Node) -> str | None:
  return "its operand is empty" if node.inputs[0].size == 0 else None


@rule("reduce_sum", _reduction_labels, dtype_kinds="iufc", linear_in=ALL_OPERANDS, cycles=1)
def _sum(use: Use, x: Symbols, *, axes: Sequence[int]) -> Symbols:
  return sum_last_axis(_last(x, axes))


def _enter_reduction(name: str, dtype_kinds: str, combine: Combine) -> None:
  @rule(name, _reduction_labels, dtype_kinds=dtype_kinds, objection=_is_empty)
  def reduce(use: Use, x: Symbols, *, axes: Sequence[int]) -> Symbols:
    return reduce_last_axis(_last(x, axes), combine)


_enter_reduction("reduce_prod", "iufc", operator.mul)
_enter_reduction("reduce_max", "biuf", maximum)
_enter_reduction("reduce_min", "biuf", minimum)
_enter_reduction("reduce_and", "biu", operator.and_)
_enter_reduction("reduce_or", "biu", operator.or_)
_enter_reduction("reduce_xor", "biu", lambda x, y: x.apply("xor", y))


@rule("argmax argmin", _reduction_labels, dtype_kinds="biuf", objection=_is_empty, cycles=9)
def _index_of_extreme(use: Use, x: Symbols, *, axes: Sequence[int], index_dtype: Any) -> Symbols:
  """The first NaN, or else the first extreme entry."""
  x = _last(x, axes)
  extreme = reduce_last_axis(x, maximum if use.node.name == "argmax" else minimum)
  length = x.shape[-1]
  matches = x.equals(extreme[..., None]) | x.is_nan()
  indices = where(matches, x.constant(np.arange(length), INT32), length - 1)
  return reduce_last_axis(indices, minimum).astype(use.dtype)


def _enter_cumulative(name: str, dtype_kinds: str, combine: Combine, **fields: Any) -> None:
  def labels(node: Node) -> Labels:
    return aligned(node, [node.params["axis"]])

  @rule(name, labels, dtype_kinds=dtype_kinds, cycles=4, **fields)
  def accumulate(use: Use, x: Symbols, *, axis: int, reverse: bool) -> Symbols:
    # Sklansky's scan: the upper half of each block takes in the end of its lower half.
    entries = x.entries.copy()
    along = np.moveaxis(entries, axis, 0)[:: -1 if reverse else 1]
    places, half = np.arange(len(along)), 1
    while half < len(along):
      upper = places[places & half != 0]
      ends = upper // half * half - 1
      along[upper] = combine(x.with_entries(along[ends]), x.with_entries(along[upper])).entries
      half *= 2
    return x.with_entries(entries)


_enter_cumulative("cumsum", "iufc", operator.add, linear_in=ALL_OPERANDS)
_enter_cumulative("cumprod", "iufc", operator.mul)
_enter_cumulative("cummax", "iuf", maximum)
_enter_cumulative("cummin", "iuf", minimum)


def _cannot_sort(node: Node) -> str | None:
  if any(key.dtype.kind == "c" for key in node.inputs[: node.params["num_keys"]]):
    return "it sorts by complex numbers"
  is_long = node.inputs[0].shape[node.params["dimension"]] > _LONGEST_SORT
  return f"it sorts more than {_LONGEST_SORT} entries" if is_long else _is_empty(node)


def _sort_labels(node: Node) -> Labels:
  return aligned(node, [node.params["dimension"]])


@rule("sort", _sort_labels, dtype_kinds="biufc", objection=_cannot_sort, cycles=50)
def _sort(
  use: Use, *arrays: Symbols, dimension: int, is_stable: bool, num_keys: int
) -> list[Symbols]:
  """Each entry goes to the place given by how many precede it. NaN comes last."""
  rows = [x.with_entries(np.moveaxis(x.entries, dimension, -1)) for x in arrays]
  length = rows[0].shape[-1]
  earlier, later = np.triu_indices(length, 1)

  def precedes(x: Symbols, y: Symbols) -> Symbols:
    return (x < y) | (y.is_nan() & ~x.is_nan())

  *leading, last = rows[:num_keys]
  overtakes = precedes(last[..., later], last[..., earlier])
  for key in reversed(leading):
    first, second = key[..., earlier], key[..., later]
    overtakes = precedes(second, first) | (overtakes & ~precedes(first, second))

  # Each overtaking moves one entry down a place, and the other one up.
  moves = np.zeros((*rows[0].shape, length), np.int64)
  moves[..., earlier, later] = overtakes.astype(INT32).entries
  moves[..., later, earlier] = where(overtakes, overtakes.constant(-1, INT32), 0).entries
  places = sum_last_axis(Symbols(use.builder, moves, INT32)) + np.arange(length)
  results = (scatter_along_last_axis(x, places) for x in rows)
  return [x.with_entries(np.moveaxis(x.entries, -1, dimension)) for x in results]
