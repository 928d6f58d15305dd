"""Batched products of small matrices and vectors: JAX's `dot_general`."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import Op
from jax_linalg.ops.problem import AxisGrouping, Problem, Shape, Unsupported, Workload

_Axes = Sequence[int]

# XLA compiles a loop that touches no more than this into one function, unless it holds a kernel.
_SMALL_LOOP_BYTES = 1024
_LONGEST_SIDE = 32  # Larger products stay XLA's on every machine,
_SHORTEST_HEAD = 16  # as do those of attention, which it may fuse with the softmax between them.


def _is_batched(params: Mapping[str, Any]) -> bool:
  _, (batch_axes, _) = params["dimension_numbers"]
  return bool(batch_axes)


def _groups(shape: Shape, summed: _Axes, batch: _Axes) -> tuple[list[int], list[int], bool]:
  """An operand's order of axes, its free axes, and whether the summed ones come before those."""
  free = [axis for axis in range(len(shape)) if axis not in (*summed, *batch)]
  summed_first = bool(free and summed) and max(summed) < min(free)
  return [*batch, *summed, *free] if summed_first else [*batch, *free, *summed], free, summed_first


def _flags(
  a: Shape,
  b: Shape,
  *,
  dimension_numbers: Any,
  precision: Any,
  preferred_element_type: Any,
  out_sharding: Any = None,
  out_type: Any = None,
) -> dict[str, int]:
  (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
  if not a_batch:
    raise Unsupported("not batched")
  if precision is not None and not (
    isinstance(precision, tuple) and all(isinstance(p, jax.lax.Precision) for p in precision)
  ):
    raise Unsupported(f"{precision} was asked for")
  _, a_free, a_summed_first = _groups(a, a_summed, a_batch)
  _, b_free, b_summed_first = _groups(b, b_summed, b_batch)
  return {
    "transpose_a": a_summed_first,
    "transpose_b": not b_summed_first,
    "a_is_matrix": bool(a_free),
    "b_is_matrix": bool(b_free),
  }


def _grouping(a: Shape, b: Shape, *, dimension_numbers: Any, **params: Any) -> AxisGrouping:
  summed, batch = dimension_numbers
  groups = list(map(_groups, (a, b), summed, batch))
  depth = math.prod(a[axis] for axis in summed[0])
  cores = []
  for shape, (_, free, summed_first) in zip((a, b), groups, strict=True):
    width = (math.prod(shape[axis] for axis in free),) if free else ()
    cores.append((depth, *width) if summed_first else (*width, depth))
  return AxisGrouping(len(batch[0]), [order for order, _, _ in groups], cores)


def sizes(problem: Problem) -> tuple[int, int, int]:
  """The rows, depth and columns of a product."""
  a, b = ((1, *shape)[-2:] for shape in problem.shapes)
  rows, depth = reversed(a) if problem.flags["transpose_a"] else a
  return rows, depth, math.prod(b) // depth


def _steps(problem: Problem, machine: Machine) -> list[Problem]:
  if problem.result_dtypes[0] != problem.dtype:
    raise Unsupported("mixed types")
  rows, _, columns = sizes(problem)
  result = (rows,) * problem.flags["a_is_matrix"] + (columns,) * problem.flags["b_is_matrix"]
  return [dataclasses.replace(problem, results=[result])]


def _may_be_attention(problem: Problem) -> bool:
  """Attention has two batch axes: one of sequences, and one of heads."""
  return problem.dtype.kind == "f" and len(problem.batch_shape) > 1


def _xla_does_better(problem: Problem, machine: Machine) -> str | None:
  """XLA writes some products as plain loops, which merge with the arithmetic around them.

  It hands the others to a library that is built for large matrices, one matrix at a time. On a
  GPU the line between the two depends on XLA's version, so the tables decide on the tiny ones.
  """
  rows, depth, columns = sizes(problem)
  has_no_sum, is_inner = depth == 1, rows == columns == 1
  is_tiny = depth <= 3 or max(rows, columns) <= 3
  is_thin = min(rows, columns) == 1 or (is_tiny and not machine.is_gpu)
  if has_no_sum or is_inner or (is_thin and problem.dtype.kind != "c"):
    return "XLA fuses this product with its neighbours"
  longest = max(rows, depth, columns)
  if longest > _LONGEST_SIDE or (longest >= _SHORTEST_HEAD and _may_be_attention(problem)):
    return "faster at this size"
  if problem.batch == 1:
    return "faster for a single product"
  entries = rows * depth + depth * columns + rows * columns
  if problem.batch * entries * problem.dtype.itemsize <= _SMALL_LOOP_BYTES and not machine.is_gpu:
    return "XLA may compile a loop around so small a product whole"
  return None


def _workload(problem: Problem, machine: Machine) -> Workload:
  rows, depth, columns = sizes(problem)
  longest = max(rows, depth, columns)
  name = "matmul" if min(rows, columns) > 1 else "matmul, vector"
  return Workload({name: longest}, problem.batch, longest)


MATMUL = Op(
  "matmul",
  _flags,
  primitive_name="dot_general",
  is_linear_algebra=_is_batched,
  grouping=_grouping,
  steps=_steps,
  workload=_workload,
  xla_does_better=_xla_does_better,
  stock_shares_batch=True,
  is_everywhere=True,
)
