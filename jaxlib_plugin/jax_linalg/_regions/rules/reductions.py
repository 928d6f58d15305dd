"""Reductions and cumulative sums."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells, Sum
from jax_linalg._regions.ir.program import INT32
from jax_linalg._regions.ir.symbols import Combine, Symbols, concatenate, maximum, minimum, where
from jax_linalg._regions.rules.rule import Labels, Use, aligned, rule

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
  """As in XLA, a sum of several terms starts from +0, and so is never -0."""
  if x.shape[-1] == 0:
    return x.constant(0).broadcast_to(x.shape[:-1])
  if x.is_complex:
    return x.partwise(lambda parts: sum_last_axis(_last(parts, [len(x.shape) - 1])))
  if x.dtype.kind != "f" or x.shape[-1] == 1:
    return reduce_last_axis(x, operator.add)
  if x.is_constant:
    return reduce_last_axis(x, operator.add) + 0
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
    totals[is_constant] = (sum_last_axis(x.with_entries(rows[is_constant])) + 0).entries
  terms = rows[~is_constant]
  if terms.shape[1] == 3:  # The instruction adds every other term first, so this is XLA's order.
    terms = terms[:, [0, 2, 1]]

  def add() -> Cells:
    return x.builder.emit(Sum(x.builder.cells.new(x.dtype, len(terms)), x.dtype, terms))

  totals[~is_constant] = x.builder.once(("sum", x.dtype, terms.shape, terms.tobytes()), add)
  return x.with_entries(totals.reshape(x.shape[:-1]))


def _reduction_labels(node: Node) -> Labels:
  axes, reduced = range(len(node.inputs[0].shape)), node.params["axes"]
  has_parts = node.name.startswith("reduce_")  # An index cannot be made from those of parts.
  return [
    [None if axis in reduced and not has_parts else axis for axis in axes],
    [axis for axis in axes if axis not in reduced],
  ]


def is_empty(node: Node) -> str | None:
  return "its operand is empty" if node.inputs[0].size == 0 else None


@rule("reduce_sum", _reduction_labels, dtype_kinds="iufc", combine=operator.add, in_xla="reduction")
def _sum(use: Use, x: Symbols, *, axes: Sequence[int]) -> Symbols:
  return sum_last_axis(_last(x, axes))


def _enter_reduction(name: str, dtype_kinds: str, combine: Combine) -> None:
  @rule(
    name,
    _reduction_labels,
    dtype_kinds=dtype_kinds,
    objection=is_empty,
    combine=combine,
    in_xla="reduction",
    operations=4 if combine in (maximum, minimum) else 1,
  )
  def reduce(use: Use, x: Symbols, *, axes: Sequence[int]) -> Symbols:
    return reduce_last_axis(_last(x, axes), combine)


_enter_reduction("reduce_prod", "iufc", operator.mul)
_enter_reduction("reduce_max", "biuf", maximum)
_enter_reduction("reduce_min", "biuf", minimum)
_enter_reduction("reduce_and", "biu", operator.and_)
_enter_reduction("reduce_or", "biu", operator.or_)
_enter_reduction("reduce_xor", "biu", operator.xor)


@rule(
  "argmax argmin",
  _reduction_labels,
  dtype_kinds="biuf",
  objection=is_empty,
  operations=9,
  in_xla="index of extreme",
)
def _index_of_extreme(use: Use, x: Symbols, *, axes: Sequence[int], index_dtype: Any) -> Symbols:
  """The first NaN, or else the first extreme entry."""
  x = _last(x, axes)
  extreme = reduce_last_axis(x, maximum if use.node.name == "argmax" else minimum)
  length = x.shape[-1]
  matches = x.equals(extreme[..., None]) | x.is_nan()
  indices = where(matches, x.constant(np.arange(length), INT32), length - 1)
  return reduce_last_axis(indices, minimum).astype(use.dtype)


def _enter_cumulative(name: str, dtype_kinds: str, combine: Combine) -> None:
  def labels(node: Node) -> Labels:
    return aligned(node, [node.params["axis"]])

  @rule(name, labels, dtype_kinds=dtype_kinds, operations=3, in_xla="cumulative")
  def accumulate(use: Use, x: Symbols, *, axis: int, reverse: bool) -> Symbols:
    entries = x.entries.copy()
    along = np.moveaxis(entries, axis, 0)[:: -1 if reverse else 1]
    if combine is operator.add and len(along) > 1:  # Like a sum, it starts from +0.
      along[0] = (x.with_entries(along[0]) + 0).entries
    # Brent and Kung's scan: totals of ever longer blocks, which are then handed back down.
    halves = [2**level for level in range(len(along).bit_length())]
    for first, half in [(2 * half - 1, half) for half in halves] + [
      (3 * half - 1, half) for half in halves[::-1]
    ]:
      if len(places := np.arange(first, len(along), 2 * half)):
        along[places] = combine(
          x.with_entries(along[places - half]), x.with_entries(along[places])
        ).entries
    return x.with_entries(entries)


def _log_add_exp(x: Symbols, y: Symbols) -> Symbols:
  """As `jnp.logaddexp`. The difference is NaN for two equal infinities."""
  difference = x - y
  return where(
    difference.is_nan(), x + y, maximum(x, y) + (-abs(difference)).apply("exp").apply("log1p")
  )


_enter_cumulative("cumlogsumexp", "f", _log_add_exp)
_enter_cumulative("cumsum", "iufc", operator.add)
_enter_cumulative("cumprod", "iufc", operator.mul)
_enter_cumulative("cummax", "iuf", maximum)
_enter_cumulative("cummin", "iuf", minimum)
