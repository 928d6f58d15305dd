"""Steering the propagation of Auto shardings, so that it ends as it does in stock JAX."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib.mlir.dialects import hlo, sdy


def pass_shardings(
  operands: Sequence[Any], result: Any, axes: Sequence[tuple[int, int, int]]
) -> Any:
  """The result, sharded like the operands along each (operand, its axis, the result's axis).

  Shardings pass through a custom call along its batch alone. So the result is selected, by a
  constant false, from itself and lines of the operands. A sharding constraint hides that constant
  from XLA until the program is partitioned; then the selection is folded away, lines and all.
  """
  if not axes or not _uses_shardy():
    return result
  lines = (_spread_line(operands[i], axis, result.type, to) for i, axis, to in axes)
  false = gather_beyond(mlir.ir_constant(np.False_), batch_rank=0)
  return hlo.select(false, functools.reduce(hlo.add, lines), result)


def _spread_line(operand: Any, axis: int, result_type: Any, result_axis: int) -> Any:
  """An array of the result's type that repeats one line of the operand."""
  ints, tensor = mlir.dense_int_array, mlir.ir.RankedTensorType.get
  rank, size = operand.type.rank, operand.type.shape[axis]
  ends = [1] * rank
  ends[axis] = size
  line = hlo.real(hlo.slice(operand, ints([0] * rank), ints(ends), ints([1] * rank)))
  line = hlo.reshape(tensor([size], line.type.element_type), line)
  line = hlo.convert(tensor([size], result_type.element_type), line)
  return hlo.broadcast_in_dim(result_type, line, ints([result_axis % result_type.rank]))


def gather_beyond(value: Any, batch_rank: int) -> Any:
  """The value, constrained to be whole on each device along all axes but its batch."""
  if not _uses_shardy():
    return value
  axes = ", ".join("{?}" if axis < batch_rank else "{}" for axis in range(value.type.rank))
  sharding = mlir.ir.Attribute.parse(f"#sdy.sharding<mesh<[]>, [{axes}]>")
  return sdy.ShardingConstraintOp(value, sharding).result


def _uses_shardy() -> bool:
  return getattr(jax.config, "jax_use_shardy_partitioner", True)
