"""The ops that have a kernel, which a region calls on its cells."""

import dataclasses
import math
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions import interpreter
from jax_linalg._regions.instructions import Kernel, KernelCall
from jax_linalg._regions.kernel_calls import (
  description_of,
  op_of,
  problem_of,
  problem_of_example,
  reason_too_large,
  sides_axis,
)
from jax_linalg._regions.rules.reductions import sum_last_axis
from jax_linalg._regions.rules.rule import NOT_ON_GPU, Kind, Labels, Rule, Use, aligned, rule
from jax_linalg._regions.rules.symmetrised import factor_of_hermitian_part
from jax_linalg._regions.symbols import INT32, Symbols, concatenate, part_count, part_dtype, where
from jax_linalg.ops import Unsupported


def _objection(node: Node) -> str | None:
  if not interpreter.is_gpu(node.platform):
    return _why_no_kernel(node)
  has_it = op_of(node).name in interpreter.module_of(node.platform).kernels
  return _why_no_kernel(node) if has_it else NOT_ON_GPU


def _why_no_kernel(node: Node) -> str | None:
  try:
    problem_of(node)
  except Unsupported as unsupported:
    return str(unsupported)
  return None


def _labels(node: Node) -> Labels:
  rank = max(len(value.shape) for value in (*node.inputs, *node.outputs))
  labels = list(aligned(node, range(len(problem_of(node).batch_shape), rank)))
  if (axis := sides_axis(node)) is not None:  # Those of the last operand, and of the result.
    for i, (value, own) in enumerate(labels[-2:], len(labels) - 2):
      labels[i] = value, [rank if a == rank + axis else label for a, label in enumerate(own)]
  return labels


def _call_kernel(use: Use, *operands: Symbols, **params: Any) -> list[Symbols]:
  if factor := factor_of_hermitian_part(use, operands[0]):
    return [factor]
  builder, problem = use.builder, problem_of_example(use.node, use.within.shape_of)
  batch_shape = operands[0].shape[: len(problem.batch_shape)]
  count = math.prod(batch_shape)

  first, *others = operands
  # What makes the other triangle becomes dead code.
  if triangle := op_of(use.node).triangle_read(problem.flags):
    first = first.with_entries((np.tril if triangle == "lower" else np.triu)(first.entries))
  results = tuple(zip(problem.result_dtypes, map(tuple, problem.results), strict=True))
  outputs = [builder.new_cells(count, *shape, part_count(dtype)) for dtype, shape in results]
  description = KernelCall(
    problem.op,
    tuple((name, bool(value)) for name, value in problem.flags.items()),
    tuple((problem.dtype, tuple(shape)) for shape in problem.shapes),
    results,
  )
  cells = [x.parts().reshape(count, *x.parts().shape[len(batch_shape) :]) for x in (first, *others)]
  builder.emit(Kernel(description, cells, outputs))

  def result(cells: np.ndarray, dtype: np.dtype) -> Symbols:
    cells = cells.reshape(*batch_shape, *cells.shape[1:])
    if dtype != INT32:
      return Symbols.of_parts(builder, cells, dtype)
    indices = Symbols.of_parts(builder, cells, part_dtype(problem.dtype)).astype(INT32)
    rows_or_columns = max(indices.shape[-1], problem.shapes[0][0])
    builder.note_indices(indices.entries, rows_or_columns)
    return indices

  return list(map(result, outputs, problem.result_dtypes))


_RULE = Rule(_call_kernel, _labels, Kind.CALLS_KERNEL, objection=_objection)
_LINEAR_RULE = dataclasses.replace(_RULE, linear_in=(slice(-1, None),))


def rule_for(node: Node) -> Rule | None:
  if not description_of(node):
    return None
  return _RULE if _objection(node) or sides_axis(node) is None else _LINEAR_RULE


def _pivot_labels(node: Node) -> Labels:
  return aligned(node, [len(node.inputs[0].shape) - 1])


def _has_many_pivots(node: Node) -> str | None:
  return _why_no_kernel(node) or reason_too_large(node, lambda value: value.shape)


@rule(
  "lu_pivots_to_permutation", _pivot_labels, dtype_kinds="i", objection=_has_many_pivots, cycles=50
)
def _pivots_to_permutation(use: Use, pivots: Symbols, *, permutation_size: int) -> Symbols:
  """A negative pivot counts from the end. Beyond either end, reads clamp and writes are dropped."""
  rows = pivots.constant(np.arange(permutation_size))
  pivots = where(pivots < 0, pivots + permutation_size, pivots)
  clamped = pivots.apply("max", 0).apply("min", permutation_size - 1)
  order = rows.broadcast_to(use.shape)
  for k in range(pivots.shape[-1]):
    partner = sum_last_axis(where(rows.equals(clamped[..., k, None]), order, 0))
    exchanged = concatenate([order[..., :k], partner[..., None], order[..., k + 1 :]], -1)
    order = where(rows.equals(pivots[..., k, None]), order[..., k, None], exchanged)
  return order
