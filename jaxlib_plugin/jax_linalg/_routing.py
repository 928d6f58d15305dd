"""Decides whether one of our kernels serves a call, or stock JAX does."""

import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

from jax_linalg import _compat, _platforms, _switch
from jax_linalg.cpu import routes as cpu_routes
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.gpu import routes as gpu_routes
from jax_linalg.ops import Op, Problem, Unsupported

# For each vendor: why stock JAX is faster for a problem, or None.
_STOCK_IS_FASTER = {
  "cpu": cpu_routes.stock_is_faster,
  "cuda": gpu_routes.stock_is_faster,
  "rocm": gpu_routes.stock_is_faster,
}

_MAX_AXIS_SIZE = 2**24  # The handlers refuse longer matrix axes.


@dataclasses.dataclass(frozen=True)
class Call:
  """One use of a primitive, as far as routing needs to know it."""

  op: Op
  operands: Sequence[Any]  # Their shapes and dtypes.
  params: Mapping[str, Any]
  marks: Mapping[str, Any]
  platform: str
  partitions: int = 1
  for_export: bool = False
  results: Sequence[Any] = ()  # A parameter can make one larger than any operand.
  cleared_flags: Sequence[str] = ()  # Those of outputs that nobody reads.

  @property
  def batch_rank(self) -> int:
    return self.operands[0].ndim - self.op.core_rank


def kernel_flags(call: Call) -> dict[str, int]:
  """The attributes for the op's kernel.

  Raises:
    Unsupported: with the reason, if stock JAX is to serve the call.
  """
  op = call.op
  platform = _platforms.loaded.get(call.platform)
  if reason := _platforms.problems.get("all") or _switch.reason_off(op.name, call.marks):
    raise Unsupported(reason)
  if platform is None or op.target not in platform.targets:
    raise Unsupported(_platforms.problems.get(call.platform, f"no kernel for {call.platform}"))
  if call.for_export:
    raise Unsupported("lowered for export")
  if reason := _compat.partitioning_obstacle(op.name, call.partitions):
    raise Unsupported(reason)
  _check_operands(call)
  flags = translate_params(call) | dict.fromkeys(call.cleared_flags, False)

  batch = math.prod(call.operands[0].shape[: call.batch_rank])
  shapes = [operand.shape[call.batch_rank :] for operand in call.operands]
  share = math.ceil(batch / call.partitions)
  results = [result.shape[call.batch_rank :] for result in call.results]
  problem = Problem(op.name, shapes, call.operands[0].dtype, share, flags, results)
  if reason := _STOCK_IS_FASTER[platform.vendor](problem, platform):
    raise Unsupported(reason)
  if platform.vendor == "cpu":
    return dict(flags)
  gpu_launch.check_architectures(_compat.gpu_architectures(platform.vendor), platform)
  return {**flags, **gpu_launch.attributes(problem, platform)}


def _check_operands(call: Call) -> None:
  first = call.operands[0]
  for array in (*call.operands, *call.results):
    if not _compat.is_constant_shape(array.shape):
      raise Unsupported("symbolic shape")
    if any(size > _MAX_AXIS_SIZE for size in array.shape[call.batch_rank :]):
      raise Unsupported("too large")
  for operand in call.operands:
    if operand.dtype.name not in call.op.dtypes or operand.dtype != first.dtype:
      raise Unsupported(f"no kernel for {operand.dtype.name}")
    if operand.size == 0:
      raise Unsupported("empty operand")
    if operand.shape[: call.batch_rank] != first.shape[: call.batch_rank]:
      raise Unsupported("the operands' batch shapes differ")


def translate_params(call: Call) -> dict[str, bool]:
  """The flags that the primitive's parameters stand for; raises `Unsupported` if none do."""
  shapes = [operand.shape for operand in call.operands]
  try:
    inspect.signature(call.op.flags).bind(*shapes, **call.params)
  except TypeError as error:
    raise Unsupported(f"unfamiliar parameters: {error}") from None
  return {name: bool(value) for name, value in call.op.flags(*shapes, **call.params).items()}
