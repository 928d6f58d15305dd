"""The ops that have a kernel, which a region calls on its cells."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.instructions import Kernel, KernelCall, cells_in
from jax_linalg._regions.ir.program import INT32
from jax_linalg._regions.ir.symbols import Symbols, concatenate, maximum, minimum, part_dtype, where
from jax_linalg._regions.rules.reductions import sum_last_axis
from jax_linalg._regions.rules.rule import Kind, Labels, Rule, Use, aligned, rule
from jax_linalg._routing.equations import Description
from jax_linalg.ops import Problem

# Up to this many entries, a pack costs little even if most of its lanes are idle.
ALWAYS_SMALL = 256
LARGEST = 48 * 48


@dataclasses.dataclass(frozen=True)
class KernelUse:
  """How a node uses a kernel.

  Attributes:
    description: what routing knows of the node. It has a problem.
  """

  description: Description

  @property
  def problem(self) -> Problem:
    assert self.description.problem
    return self.description.problem

  @functools.cached_property
  def sides_axis(self) -> int | None:
    """The axis along which the right-hand sides of a solve lie, counted from the end."""
    return self.description.op.axis_of_sides(self.problem.flags)

  def call_for(self, last_operand: Sequence[int]) -> KernelCall:
    """The call that one example makes, given its share of the last operand.

    It has fewer right-hand sides than the node's, if those are the batch.
    """
    problem, work = self.problem, self.description.work
    operands, results = list(problem.shapes), list(problem.results)
    if (axis := self.sides_axis) is not None and last_operand[axis] != operands[-1][axis]:
      work *= last_operand[axis] / operands[-1][axis]
      operands[-1] = results[0] = tuple(last_operand[-2:])
    return KernelCall(
      problem.op,
      tuple((name, bool(value)) for name, value in problem.flags.items()),
      tuple((problem.dtype, tuple(shape)) for shape in operands),
      tuple(zip(problem.result_dtypes, map(tuple, results), strict=True)),
      work,
    )

  def reason_too_large(self, last_operand: Sequence[int]) -> str | None:
    call = self.call_for(last_operand)
    entries = max(math.prod(shape) for _, shape in (*call.operands, *call.results))
    if entries > LARGEST:
      return "its matrices are too large for a region"
    is_slower = entries > ALWAYS_SMALL and self.description.why_stock_is_faster
    return "LAPACK is faster for so few matrices of this size" if is_slower else None

  def labels(self, node: Node) -> Labels:
    rank = max(len(value.shape) for value in node.values)
    labels = list(aligned(node, range(len(self.problem.batch_shape), rank)))
    if (axis := self.sides_axis) is not None:  # Those of the last operand, and of the result.
      labels[-2:] = (
        [rank if i == rank + axis else x for i, x in enumerate(side)] for side in labels[-2:]
      )
    return labels

  def translate(self, use: Use, *operands: Symbols, **params: Any) -> list[Symbols]:
    builder, call = use.builder, self.call_for(operands[-1].shape)
    batch_shape = operands[0].shape[: len(self.problem.batch_shape)]
    count = math.prod(batch_shape)
    first, *others = operands
    # What makes the other triangle becomes dead code.
    if triangle := self.description.op.triangle_read(self.problem.flags):
      first = first.with_entries((np.tril if triangle == "lower" else np.triu)(first.entries))
    given = np.hstack([x.parts().reshape(count, -1) for x in (first, *others)])
    real = part_dtype(self.problem.dtype)

    def emit() -> Kernel:
      width = sum(cells_in(*result) for result in call.results)
      kernel = Kernel(builder.cells.new(real, count, width), call, given)
      builder.emit(kernel)
      return kernel

    def result(cells: np.ndarray, dtype: np.dtype) -> Symbols:
      cells = cells.reshape(*batch_shape, *cells.shape[1:])
      if dtype != INT32:
        return Symbols.of_parts(builder, cells, dtype)
      indices = Symbols.of_parts(builder, cells, real).astype(INT32)
      builder.note_indices(indices.entries, max(indices.shape[-1], call.operands[0][1][0]))
      return indices

    outputs = builder.once((call, given.tobytes()), emit).outputs()
    return list(map(result, outputs, self.problem.result_dtypes))

  def rule(self) -> Rule:
    return Rule(self.translate, self.labels, Kind.CALLS_KERNEL, in_xla="kernel")


def _pivot_labels(node: Node) -> Labels:
  return aligned(node, [len(node.inputs[0].shape) - 1])


def _has_many_pivots(node: Node) -> str | None:
  return "it has too many pivots for a region" if node.outputs[0].shape[-1] ** 2 > LARGEST else None


@rule(
  "lu_pivots_to_permutation",
  _pivot_labels,
  dtype_kinds="i",
  objection=_has_many_pivots,
  operations=30,
  in_xla="sort",
)
def _pivots_to_permutation(use: Use, pivots: Symbols, *, permutation_size: int) -> Symbols:
  """A negative pivot counts from the end. Beyond either end, reads clamp and writes are dropped."""
  rows = pivots.constant(np.arange(permutation_size))
  pivots = where(pivots < 0, pivots + permutation_size, pivots)
  clamped = minimum(maximum(pivots, pivots.constant(0)), pivots.constant(permutation_size - 1))
  order = rows.broadcast_to(use.shape)
  for k in range(pivots.shape[-1]):
    partner = sum_last_axis(where(rows.equals(clamped[..., k, None]), order, 0))
    exchanged = concatenate([order[..., :k], partner[..., None], order[..., k + 1 :]], -1)
    order = where(rows.equals(pivots[..., k, None]), order[..., k, None], exchanged)
  return order
