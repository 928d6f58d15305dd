"""Decides whether one of our kernels serves a call, or stock JAX does."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from jax_linalg import _jax
from jax_linalg._plugin import failure, platforms, switches
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import (
  bodies,
  free_choice,
  launch_shapes,
  machines,
  speed,
  tables_in_use,
)
from jax_linalg._routing.needs import needs_of
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import AxisGrouping, Op, OpCall, Problem, Unsupported


@dataclasses.dataclass(frozen=True)
class Route:
  """The kernels that serve a call, with all of their attributes among their flags."""

  grouping: AxisGrouping
  steps: Sequence[Problem]


def find_route(call: OpCall) -> Route:
  """Raises `Unsupported`, with the reason, if stock JAX is to serve the call."""
  op = call.op
  platform = platforms.loaded.get(call.platform)
  if reason := switches.reason_off(op.name, call.marks):
    raise Unsupported(reason)
  if platform is None or not op.targets & platform.targets:
    raise Unsupported(failure.problems.get(call.platform, f"no kernel for {call.platform}"))
  if call.for_export:
    raise Unsupported("lowered for export")
  route = kernel_route(call, platform)
  _check_sharding(call, route.grouping)
  if not _stock_may_communicate(call, route.grouping) and (
    reason := why_stock_is_faster(call, route, platform)
  ):
    raise Unsupported(reason)
  if platform.vendor == "cpu":
    return route
  gpu_launch.check_architectures(_jax.gpu_architectures(platform.vendor), platform)
  return Route(route.grouping, [_with_launch_shape(call, step, platform) for step in route.steps])


def kernel_route(call: OpCall, platform: Platform) -> Route:
  """The kernel calls that give the call's results, whatever their speed, switches or sharding.

  Raises `Unsupported` if there are none, or if stock JAX must choose among several valid results.
  """
  op = call.op
  flags = _flags(call)
  grouping = _grouping(call)
  problem = _problem(call, grouping, flags)
  steps = op.steps(problem, machines.machine_of(platform))
  for step in steps:
    needs_of(op, step, platform)  # The kernel may refuse it.
  if not switches.is_forced(op.name, call.marks):
    free_choice.check_limits(op, problem, platform)
  return Route(grouping, steps)


def settling_of(call: OpCall) -> Callable[..., Sequence[Any]] | None:
  """The function, if any, that gives our results and stock JAX's the same signs afterwards."""
  choice, platform = call.op.free_choice, platforms.loaded[call.platform]
  if choice is None:
    return None
  try:
    flags = _flags(call)
  except Unsupported:  # No kernel would ever serve it.
    return None
  problem = _problem(call, _grouping(call), flags)
  return choice.settle if free_choice.is_settled(call.op, problem, platform) else None


def _flags(call: OpCall) -> dict[str, bool]:
  """Raises `Unsupported` if the call's arrays or parameters are not for a kernel."""
  _check_arrays(call)
  return translate_params(call) | dict.fromkeys(call.cleared_flags, False)


def why_stock_is_faster(call: OpCall, route: Route, platform: Platform) -> str | None:
  """The reason to prefer stock JAX to this route at its batch size, if there is one."""
  op = call.op
  if switches.is_forced(op.name, call.marks) or (
    op.stock_lacks_on_gpu and platform.vendor != "cpu"
  ):
    return None
  reasons = (_why_step_is_slower(op, step, platform) for step in route.steps)
  return next(filter(None, reasons), None)


def _why_step_is_slower(op: Op, step: Problem, platform: Platform) -> str | None:
  if free_choice.is_always_served(op, step, platform):
    return None
  machine, needs = machines.machine_of(platform), needs_of(op, step, platform)
  if reason := op.xla_does_better(step, machine):
    return reason
  if machine.is_gpu and not gpu_launch.fits_in_shared_memory(needs, machine):
    return gpu_launch.NO_ROOM
  return speed.why_slower(op, step, needs, machine, tables_in_use.tables_for(machine))


def gathers(call: OpCall, sharded_axes: Sequence[Collection[int]]) -> bool:
  """Whether the call certainly gathers an operand, if each is sharded along these axes."""
  if call.op.is_everywhere or not any(sharded_axes):
    return False
  grouping = _grouping(call)
  first = set(sharded_axes[0]) - set(call.op.stock_keeps_sharded(call, grouping))
  return any(axis >= grouping.batch_rank for axes in (first, *sharded_axes[1:]) for axis in axes)


def _grouping(call: OpCall) -> AxisGrouping:
  op, shapes = call.op, [operand.shape for operand in call.operands]
  return (
    op.grouping(*shapes, **call.params)
    if op.grouping
    else AxisGrouping(len(shapes[0]) - op.core_rank)
  )


def _check_arrays(call: OpCall) -> None:
  if not all(_jax.is_constant_shape(array.shape) for array in (*call.operands, *call.results)):
    raise Unsupported("symbolic shape")
  for operand in call.operands:
    if operand.dtype.name not in call.op.dtypes or operand.dtype != call.operands[0].dtype:
      raise Unsupported(f"no kernel for {operand.dtype.name}")
    if operand.size == 0:
      raise Unsupported("empty operand")


def _check_sharding(call: OpCall, grouping: AxisGrouping) -> None:
  """Raises `Unsupported` if a kernel could cost more communication than stock JAX."""
  op = call.op
  if op.stock_is_plain_hlo and call.partitions > 1 and not _jax.CAN_PARTITION:
    raise Unsupported("several devices need shard_map or a newer JAX")
  if op.stock_keeps_sharded(call, grouping):
    raise Unsupported("the last axis may be sharded")
  if not op.is_everywhere:
    return
  rank, result = grouping.batch_rank, call.results[0]
  cores = [*(order[rank:] for order in grouping.orders), range(rank, result.ndim)]
  if _jax.may_be_sharded_along([*call.operands, result], cores, call.partitions):
    raise Unsupported("an axis other than the batch may be sharded")


def _stock_may_communicate(call: OpCall, grouping: AxisGrouping) -> bool:
  """Whether the batch may be sharded, and stock JAX would then need a collective."""
  x, rank = call.operands[0], grouping.batch_rank
  if not call.op.stock_communicates(call) or not _jax.CAN_PARTITION:
    return False
  has_batch = math.prod(x.shape[:rank]) > 1
  return has_batch and _jax.may_be_sharded_along([x], [range(rank)], call.partitions)


def _problem(call: OpCall, grouping: AxisGrouping, flags: Mapping[str, bool]) -> Problem:
  shapes, rank = [operand.shape for operand in call.operands], grouping.batch_rank
  for i, order in enumerate(grouping.orders):
    shapes[i] = tuple(shapes[i][axis] for axis in order)
  if any(shape[:rank] != shapes[0][:rank] for shape in shapes):
    raise Unsupported("the operands' batch shapes differ")
  return Problem(
    call.op.name,
    batch_shape=shapes[0][:rank],
    shapes=grouping.cores or [shape[rank:] for shape in shapes],
    dtype=call.operands[0].dtype,
    flags=flags,
    results=[result.shape[rank:] for result in call.results],
    result_dtypes=[result.dtype for result in call.results],
    partitions=call.partitions,
  )


def _with_launch_shape(call: OpCall, step: Problem, platform: Platform) -> Problem:
  op, machine = call.op, machines.machine_of(platform)
  workload = op.workload(step, machine)
  row, size = workload.last_row
  shape = launch_shapes.launch_for(row, step.dtype.name, size, tables_in_use.tables_for(machine))
  force_second = switches.is_forced("second_body", call.marks)
  step = bodies.chosen(op, step, shape, platform, force_second=force_second)
  attributes = gpu_launch.attributes(
    workload, needs_of(op, step, platform), machine, shape.thread_bytes, shape.block_threads
  )
  return dataclasses.replace(step, flags={**step.flags, **attributes})


def translate_params(call: OpCall) -> dict[str, bool]:
  """The flags that the primitive's parameters stand for; raises `Unsupported` if none do."""
  shapes = [operand.shape for operand in call.operands]
  try:
    inspect.signature(call.op.flags).bind(*shapes, **call.params)
  except TypeError as error:
    failure.reraise_interruption(error)
    raise Unsupported(f"unfamiliar parameters: {error}") from None
  return {name: bool(value) for name, value in call.op.flags(*shapes, **call.params).items()}
