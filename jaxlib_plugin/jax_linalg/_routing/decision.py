"""Decides whether one of our kernels serves a call, or stock JAX does."""

import dataclasses
import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jax_linalg import _jax
from jax_linalg._plugin import failure, platforms, switches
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
# Beyond this order, a nearly empty pack costs far more than agreeing on one integer does.
_LARGEST_EXPM_KEPT_LOCAL = 128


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
  platform = platforms.loaded.get(call.platform)
  if reason := switches.reason_off(op.name, call.marks):
    raise Unsupported(reason)
  if platform is None or not op.targets & platform.targets:
    raise Unsupported(failure.problems.get(call.platform, f"no kernel for {call.platform}"))
  if call.for_export:
    raise Unsupported("lowered for export")
  if reason := _jax.partitioning_obstacle(op.name, call.partitions):
    raise Unsupported(reason)
  _check_arrays(call)
  flags = translate_params(call) | dict.fromkeys(call.cleared_flags, False)
  layout = _layout(call)
  if op.is_everywhere:
    _check_placement(call, layout, platform)
  if op.name == "fft" and _stock_may_distribute_fft(call, layout):
    raise Unsupported("the last axis may be sharded")
  steps = op.steps(_problem(call, layout, flags), platform)
  at_any_speed = _stock_may_communicate(call, layout)
  return Route(layout, [_accept(step, platform, at_any_speed) for step in steps])


def gathers(call: Call, sharded_axes: Sequence[Collection[int]]) -> bool:
  """Whether the call certainly gathers an operand, if each is sharded along these axes."""
  if call.op.is_everywhere or not any(sharded_axes):
    return False
  layout, x = _layout(call), call.operands[0]
  is_fft = call.op.name == "fft"
  if is_fft and (not _jax.is_constant_shape(x.shape) or _stock_may_distribute_fft(call, layout)):
    sharded_axes = [set(sharded_axes[0]) - {x.ndim - 1}]
  return any(axis >= layout.batch_rank for axes in sharded_axes for axis in axes)


def _layout(call: Call) -> Layout:
  op, shapes = call.op, [operand.shape for operand in call.operands]
  return op.layout(*shapes, **call.params) if op.layout else Layout(len(shapes[0]) - op.core_rank)


def _check_arrays(call: Call) -> None:
  if not all(_jax.is_constant_shape(array.shape) for array in (*call.operands, *call.results)):
    raise Unsupported("symbolic shape")
  for operand in call.operands:
    if operand.dtype.name not in call.op.dtypes or operand.dtype != call.operands[0].dtype:
      raise Unsupported(f"no kernel for {operand.dtype.name}")
    if operand.size == 0:
      raise Unsupported("empty operand")


def _check_placement(call: Call, layout: Layout, platform: platforms.Platform) -> None:
  if platform.vendor != "cpu":
    raise Unsupported("XLA's own is used on a GPU")
  rank, result = layout.batch_rank, call.results[0]
  cores = [*(order[rank:] for order in layout.orders), range(rank, result.ndim)]
  if _jax.may_be_sharded_along([*call.operands, result], cores, call.partitions):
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
  if has_batch and _jax.CAN_PARTITION and not _jax.STOCK_SPLITS_FFT_BATCHES:
    return False  # One of the two shardings must gather, and a sharded batch is the usual one.
  return _jax.may_be_sharded_along([x], [[x.ndim - 1]], count)


def _stock_may_communicate(call: Call, layout: Layout) -> bool:
  """Whether the batch may be sharded, and stock JAX would then need a collective."""
  x, rank = call.operands[0], layout.batch_rank
  if call.op.name == "expm":  # All devices must agree on how often the loop squares.
    would = x.shape[-1] <= _LARGEST_EXPM_KEPT_LOCAL
  else:
    would = call.op.name == "fft" and not _jax.STOCK_SPLITS_FFT_BATCHES
  if not would or not _jax.CAN_PARTITION or math.prod(x.shape[:rank]) == 1:
    return False
  return _jax.may_be_sharded_along([x], [range(rank)], call.partitions)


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


def _accept(step: Problem, platform: platforms.Platform, at_any_speed: bool) -> Problem:
  if any(size > _MAX_AXIS_SIZE for shape in (*step.shapes, *step.results) for size in shape):
    raise Unsupported("too large")
  if not at_any_speed and (reason := _STOCK_IS_FASTER[platform.vendor](step, platform)):
    raise Unsupported(reason)
  if platform.vendor == "cpu":
    return step
  gpu_launch.check_architectures(_jax.gpu_architectures(platform.vendor), platform)
  return dataclasses.replace(step, flags={**step.flags, **gpu_launch.attributes(step, platform)})


def translate_params(call: Call) -> dict[str, bool]:
  """The flags that the primitive's parameters stand for; raises `Unsupported` if none do."""
  shapes = [operand.shape for operand in call.operands]
  try:
    inspect.signature(call.op.flags).bind(*shapes, **call.params)
  except TypeError as error:
    raise Unsupported(f"unfamiliar parameters: {error}") from None
  return {name: bool(value) for name, value in call.op.flags(*shapes, **call.params).items()}
