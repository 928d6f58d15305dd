"""Measures one point of a table: a series at one size."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

import jax_linalg
from jax_linalg import _jax
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import bodies, decision, equations, launch_shapes, machines, tables_in_use
from jax_linalg._routing.needs import needs_of
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools.in_context import TimedLoop, seconds_per_step
from jax_linalg._tools.tuning.series import Series
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import OPS, OpCall, Problem, Unsupported

# A full batch has about this much in its first operand, and at most this many packs.
_CPU_BYTES, _CPU_PACKS = 1 << 18, 64
_GPU_BYTES, _GPU_PACKS = 1 << 25, 1 << 18
_DISTINCT_MATRICES = 64
_LEVEL = 0.05  # Times that differ by less than this share are taken as equal.

# On a GPU, stock JAX may loop over the batch, and would take minutes for a full one.
_PROBE_BATCH = 256
_LONGEST_STEP_SECONDS = 0.05

Turn = Callable[[], contextlib.AbstractContextManager[Any]]


class Experiment:
  """Times one op at one size and dtype, against stock JAX. The op must be forced.

  Raises `Unsupported` if the kernel cannot serve that size.

  Args:
    turn: waits until nobody else is timing the device.
  """

  def __init__(self, series: Series, size: int, platform: Platform, turn: Turn):
    self._series, self._size, self._turn = series, size, turn
    self._platform = platform
    self._machine = machines.local_machine(platform)
    self.op = OPS[series.case.op]
    sample = series.case.operands(series.inputs(size, 1))
    self.problem = _problem_of(series, sample, platform)
    self.needs = needs_of(self.op, self.problem, platform)
    self.workload = self.op.workload(self.problem, self._machine)
    self.lanes = self._machine.lanes(self.problem.scalar_bytes)
    self.longest_seconds = 0.0  # Of any one call so far.

    room, most = (_GPU_BYTES, _GPU_PACKS) if self._machine.is_gpu else (_CPU_BYTES, _CPU_PACKS)
    self._full_batch = self.lanes * min(max(room // (sample[0].nbytes * self.lanes), 1), most)
    self._operands = functools.cache(self._make_operands)

  def best_launch(self) -> Launch:
    """The fastest for a full batch, among the launch in use and its neighbours, in each body."""
    tables = tables_in_use.tables_for(self._machine)
    row, size = self.workload.last_row
    usual = launch_shapes.launch_for(row, self.problem.dtype.name, size, tables)
    workload = dataclasses.replace(self.workload, count=self._full_batch)
    candidates: dict[tuple[str, int, int], Launch] = {}
    for launch in _neighbours(usual._replace(size=size)):
      step = bodies.chosen(self.op, self.problem, launch, self._platform)
      needs = needs_of(self.op, step, self._platform)
      team = gpu_launch.team_threads(workload, needs, launch.thread_bytes)
      if (
        (second := self.op.second_body) and second.kernel == step.op and second.ignores_team_threads
      ):
        team = 0
      candidates.setdefault((step.op, team, launch.block_threads), launch)

    launches = list(candidates.values())
    times = self._time(*(self._kernel(self._full_batch, launch) for launch in launches))
    is_improved = min(times) < (1 - _LEVEL) * times[0]
    return launches[times.index(min(times)) if is_improved else 0]

  def crossover(self, launch: Launch | None) -> Crossover:
    """Fits a line to each side's times for the fewest matrices and for a full batch."""
    few, full, stock_full = self._least_batch(), self._full_batch, self._full_batch_for_stock()
    loops = self._kernel(few, launch), self._stock(few), self._kernel(full, launch)
    kernel_few, stock_few, kernel_all, stock_all = self._time(*loops, self._stock(stock_full))
    matrix = stock_all / stock_full
    next_pack = kernel_all / (full / self.lanes) / matrix

    def level_at(batch: int, kernel: float, stock: float) -> float:
      """The `first_pack` that these times imply."""
      lag = 0 if 0 < kernel - stock < _LEVEL * stock else (kernel - stock) / matrix
      return batch + lag - (math.ceil(batch / self.lanes) - 1) * next_pack

    # A lone large matrix is done without a pack, so its time may understate that of a partly filled
    # pack. A full pack's time is an upper bound. If the two give different routes, time a batch
    # between them.
    first_pack = level_at(few, kernel_few, stock_few)
    at_most = few + next_pack - stock_few / matrix
    always_wins = first_pack <= few and next_pack <= self.lanes
    if not always_wins and max(math.ceil(first_pack), few) < min(at_most, self.lanes):
      batch = min(max(math.ceil((first_pack + at_most) / 2), few + 1), self.lanes)
      times = self._time(self._kernel(batch, launch), self._stock(batch))
      first_pack = min(max(level_at(batch, *times), first_pack), at_most)
    return Crossover(self.workload.last_row[1], rounded(first_pack), rounded(next_pack))

  def is_ever_served(self) -> bool:
    """Whether the op's description leaves the choice to the tables, at least for a full batch."""
    return self._is_up_to_tables(self._full_batch)

  def _least_batch(self) -> int:
    return next(batch for batch in itertools.count(1) if self._is_up_to_tables(batch))

  def _is_up_to_tables(self, batch: int) -> bool:
    problem = dataclasses.replace(self.problem, batch_shape=(batch,))
    return not self.op.xla_does_better(problem, self._machine)

  def _full_batch_for_stock(self) -> int:
    if not self._machine.is_gpu or self._full_batch <= _PROBE_BATCH:
      return self._full_batch
    (seconds,) = self._time(self._stock(_PROBE_BATCH))
    if seconds > _LONGEST_STEP_SECONDS / 2:  # Its overheads are negligible already.
      return _PROBE_BATCH
    return min(int(_PROBE_BATCH * _LONGEST_STEP_SECONDS / seconds), self._full_batch)

  def _kernel(self, batch: int, launch: Launch | None) -> TimedLoop:
    launches = {self.workload.last_row[0]: {self.problem.dtype.name: [launch]}} if launch else {}
    with tables_in_use.on_trial(Table(self._machine, "a trial", launches=launches)):
      return self._loop(batch)

  def _stock(self, batch: int) -> TimedLoop:
    with jax_linalg.disabled():
      return self._loop(batch)

  def _loop(self, batch: int) -> TimedLoop:
    if self._machine.is_gpu:
      steps = 16 if batch == 1 else 2
    else:  # About half a millisecond, which hides the dispatch.
      nanoseconds = 1000 + batch * (50 + self.needs.work / 4)
      steps = math.ceil(min(500_000 / nanoseconds, 200))
    return TimedLoop(self._series.case.call, self._operands(batch), steps)

  def _make_operands(self, batch: int) -> Sequence[jax.Array]:
    distinct = self._series.inputs(self._size, min(batch, _DISTINCT_MATRICES))
    operands = [np.resize(x, (batch, *x.shape[1:])) for x in self._series.case.operands(distinct)]
    return jax.block_until_ready(jax.device_put(operands))

  def _time(self, *loops: TimedLoop) -> list[float]:
    with self._turn():
      times = seconds_per_step(*loops)
    self.longest_seconds = max(self.longest_seconds, *times)
    return times


def _neighbours(launch: Launch) -> list[Launch]:
  """The launch itself, and then others to try."""
  size, thread_bytes, block, body = launch
  shapes = [(each, block) for each in (thread_bytes, 2 * thread_bytes, max(thread_bytes // 2, 1))]
  shapes.append((thread_bytes, 128 if block == 64 else 64))
  other_body = 1 if body == 2 else 2
  return [Launch(size, *shape, each) for each in (body, other_body) for shape in shapes]


def rounded(x: float) -> float:
  return float(f"{x:.3g}")


def _problem_of(series: Series, operands: Sequence[np.ndarray], platform: Platform) -> Problem:
  """What the sample asks of its kernel, for a batch of two."""
  shapes = [jax.ShapeDtypeStruct((2, *x.shape[1:]), x.dtype) for x in operands]
  for call in _calls_in(_jax.live_jaxpr(series.case.call, *shapes)):
    if call.op.name == series.case.op:
      return decision.kernel_route(call, platform).steps[0]
  raise Unsupported("the sample does not call its op")


def _calls_in(jaxpr: _jax.Jaxpr) -> Iterator[OpCall]:
  for equation in jaxpr.eqns:
    operands, results = _jax.avals_of(equation)
    marks = _jax.marks_of(equation)
    if call := equations.call_of(equation.primitive, equation.params, operands, results, marks, ""):
      yield call
    for inner in _jax.lowered_subjaxprs(equation):
      yield from _calls_in(inner)
