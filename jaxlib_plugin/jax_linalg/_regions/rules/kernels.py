"""The ops that have a kernel, which a region calls on its cells."""

import math
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._plugin import platforms, trimming
from jax_linalg._regions.instructions import Kernel, KernelCall
from jax_linalg._regions.rules.reductions import sum_last_axis
from jax_linalg._regions.rules.rule import Kind, Labels, Rule, Use, aligned, rule
from jax_linalg._regions.symbols import INT32, Symbols, concatenate, part_count, part_dtype, where
from jax_linalg._routing import decision
from jax_linalg._routing.needs import needs_of
from jax_linalg.ops import Call, Problem, Unsupported

# Up to this many entries, a pack costs little even if most of its lanes are idle.
_ALWAYS_SMALL = 256
_LARGEST = 48 * 48


def call_of(node: Node) -> Call | None:
  """The node as routing sees it, if it is one of our ops."""
  op, params, cleared = decision.op_of(node.primitive), node.params, ()
  if node.primitive is trimming.trimmed_p:
    trimmed = node.params["trimmed"]
    op, params, cleared = trimmed.op, dict(trimmed.params), trimmed.cleared_flags
  if op is None:
    return None
  operands, results = ([value.atom.aval for value in own] for own in (node.inputs, node.outputs))
  return Call(op, operands, params, node.marks, "cpu", results=results, cleared_flags=cleared)


def problem_of(node: Node) -> Problem:
  """The one kernel call that gives the node's results. Raises `Unsupported` if there is none."""
  if "problem" not in node.notes:
    node.notes["problem"] = _find_problem(node)
  problem: Problem = node.notes["problem"]
  return problem


def _find_problem(node: Node) -> Problem:
  call, cpu = call_of(node), platforms.loaded["cpu"]
  assert call is not None
  route = decision.kernel_route(call, cpu)
  problem, *others = route.steps
  if others:
    raise Unsupported("it takes several kernels")
  entries = max(map(math.prod, (*problem.shapes, *problem.results)))
  if entries > _LARGEST:
    raise Unsupported("too large for a region")
  if entries > _ALWAYS_SMALL and (reason := decision.why_stock_is_faster(call.op, route, cpu)):
    raise Unsupported(reason)
  return problem


def work_of(node: Node) -> float:
  """Roughly how many multiply-adds one matrix takes."""
  if "work" not in node.notes:
    call = call_of(node)
    assert call is not None
    node.notes["work"] = needs_of(call.op, problem_of(node), platforms.loaded["cpu"]).work
  work: float = node.notes["work"]
  return work


def _objection(node: Node) -> str | None:
  try:
    problem_of(node)
  except Unsupported as unsupported:
    return str(unsupported)
  return None


def _labels(node: Node) -> Labels:
  rank = max(len(value.shape) for value in (*node.inputs, *node.outputs))
  return aligned(node, range(len(problem_of(node).batch_shape), rank))


def _call_kernel(use: Use, *operands: Symbols, **params: Any) -> list[Symbols]:
  builder, problem, call = use.builder, problem_of(use.node), call_of(use.node)
  assert call is not None
  batch_shape = operands[0].shape[: len(problem.batch_shape)]
  count = math.prod(batch_shape)

  first, *others = operands
  if triangle := call.op.triangle_read(problem.flags):  # What makes the other one is dead code.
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


RULE = Rule(_call_kernel, _labels, Kind.CALLS_KERNEL, objection=_objection)


def _pivot_labels(node: Node) -> Labels:
  return aligned(node, [len(node.inputs[0].shape) - 1])


@rule("lu_pivots_to_permutation", _pivot_labels, dtype_kinds="i", objection=_objection, cycles=50)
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
