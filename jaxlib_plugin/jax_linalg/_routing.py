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
from jax_linalg.ops import Layout, Op, Problem, Unsupported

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


@dataclasses.dataclass(frozen=True)
class Route:
  """The kernels that serve a call, with all of their attributes among their flags."""

  layout: Layout
  steps: Sequence[Problem]


def find_route(call: Call) -> Route:
  """Raises `Unsupported`, with the reason, if stock JAX is to serve the call."""
  op = call.op
  platform = _platforms.loaded.get(call.platform)
  if reason := _platforms.problems.get("all") or _switch.reason_off(op.name, call.marks):
    raise Unsupported(reason)
  if platform is None or not op.targets & platform.targets:
    raise Unsupported(_platforms.problems.get(call.platform, f"no kernel for {call.platform}"))
  if call.for_export:
    raise Unsupported("lowered for export")
  if reason := _compat.partitioning_obstacle(op.name, call.partitions):
    raise Unsupported(reason)
  _check_arrays(call)
  flags = translate_params(call) | dict.fromkeys(call.cleared_flags, False)
  shapes = [operand.shape for operand in call.operands]
  layout = op.layout(*shapes, **call.params) if op.layout else Layout(len(shapes[0]) - op.core_rank)
  if op.is_everywhere:
    _check_placement(call, layout, platform)
  if op.name == "fft" and _stock_may_distribute_fft(call, layout):
    raise Unsupported("the last axis may be sharded")
  steps = op.steps(_problem(call, layout, flags), platform)
  return Route(layout, [_accept(step, platform) for step in steps])


def _check_arrays(call: Call) -> None:
  if not all(_compat.is_constant_shape(array.shape) for array in (*call.operands, *call.results)):
    raise Unsupported("symbolic shape")
  for operand in call.operands:
    if operand.dtype.name not in call.op.dtypes or operand.dtype != call.operands[0].dtype:
      raise Unsupported(f"no kernel for {operand.dtype.name}")
    if operand.size == 0:
      raise Unsupported("empty operand")


def _check_placement(call: Call, layout: Layout, platform: _platforms.Platform) -> None:
  if platform.vendor != "cpu":
    raise Unsupported("XLA's own is used on a GPU")
  rank, result = layout.batch_rank, call.results[0]
  cores = [*(order[rank:] for order in layout.orders), range(rank, result.ndim)]
  if _compat.may_be_sharded_along([*call.operands, result], cores, call.partitions):
    raise Unsupported("an axis other than the batch may be sharded")


def _stock_may_distribute_fft(call: Call, layout: Layout) -> bool:
  """Whether XLA might spread the transforms over the devices, where a kernel's would gather.

  It does so for a forward complex transform of an array of three or more axes, the last of which
  is split over all devices. Unless shardings are explicit, that is decided after lowering.
  """
  (x,), count = call.operands, call.partitions
  if count == 1 or call.params["fft_type"].name != "FFT" or x.ndim < 3 or x.shape[-1] % count:
    return False
  has_batch = math.prod(x.shape[: layout.batch_rank]) >= count
  if has_batch and _compat.CAN_PARTITION and not _compat.STOCK_SPLITS_FFT_BATCHES:
    return False  # One of the two shardings must gather, and a sharded batch is the usual one.
  return _compat.may_be_sharded_along([x], [[x.ndim - 1]], count)


def _problem(call: Call, layout: Layout, flags: Mapping[str, bool]) -> Problem:
  shapes, rank = [operand.shape for operand in call.operands], layout.batch_rank
  for i, order in enumerate(layout.orders):
    shapes[i] = tuple(shapes[i][axis] for axis in order)
  if any(shape[:rank] != shapes[0][:rank] for shape in shapes):
    raise Unsupported("the operands' batch shapes differ")
  return Problem(
    call.op.name,
    batch_shape=shapes[0][:rank],
    shapes=layout.cores or [shape[rank:] for shape in shapes],
    dtype=call.operands[0].dtype,
    flags=flags,
    results=[result.shape[rank:] for result in call.results],
    result_dtypes=[result.dtype for result in call.results],
    partitions=call.partitions,
  )


def _accept(step: Problem, platform: _platforms.Platform) -> Problem:
  if any(size > _MAX_AXIS_SIZE for shape in (*step.shapes, *step.results) for size in shape):
    raise Unsupported("too large")
  if reason := _STOCK_IS_FASTER[platform.vendor](step, platform):
    raise Unsupported(reason)
  if platform.vendor == "cpu":
    return step
  gpu_launch.check_architectures(_compat.gpu_architectures(platform.vendor), platform)
  return dataclasses.replace(step, flags={**step.flags, **gpu_launch.attributes(step, platform)})


def translate_params(call: Call) -> dict[str, bool]:
  """The flags that the primitive's parameters stand for; raises `Unsupported` if none do."""
  shapes = [operand.shape for operand in call.operands]
  try:
    inspect.signature(call.op.flags).bind(*shapes, **call.params)
  except TypeError as error:
    raise Unsupported(f"unfamiliar parameters: {error}") from None
  return {name: bool(value) for name, value in call.op.flags(*shapes, **call.params).items()}
