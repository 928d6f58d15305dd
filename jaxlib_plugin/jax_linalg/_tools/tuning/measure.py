"""Measures one series, as far as it is worth following."""

import collections

import jax

import jax_linalg
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import free_choice, machines
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools.tuning.experiment import Experiment, Turn
from jax_linalg._tools.tuning.series import Series
from jax_linalg.gpu import launch as gpu_launch
from jax_linalg.ops import Machine, Unsupported

# A row ends where the kernel is this much slower than stock JAX at a large size, so that no wider
# vector would save it, or where one call takes this long.
_HOPELESS, _LARGE_SIZE = 1.5, 32
_SLOW_SECONDS = 0.1


@jax_linalg.forced()
@jax_linalg.disabled("region")  # A region could take in the call, together with its neighbours.
def measure(series: Series, platform: Platform, turn: Turn) -> Table:
  """A table with the rows that the series measures. It may have none."""
  machine = machines.local_machine(platform)
  crossovers = collections.defaultdict[str, list[Crossover]](list)
  launches = collections.defaultdict[str, list[Launch]](list)
  ended = set()
  for size in sorted(series.sizes(machine)):
    try:
      experiment = Experiment(series, size, platform, turn)
    except Unsupported:
      continue
    row, _ = experiment.workload.last_row
    if row in ended or not _belongs_to(series, experiment, machine):
      continue
    launch = experiment.best_launch() if machine.is_gpu else None
    if launch:
      launches[row].append(launch)
    if not _speed_decides(experiment, platform):
      continue
    try:
      crossover = experiment.crossover(launch)
    except NotImplementedError:  # Stock JAX lacks a part of it on this platform.
      continue
    crossovers[row].append(crossover)
    is_hopeless = size >= _LARGE_SIZE and crossover.next_pack > _HOPELESS * experiment.lanes
    if is_hopeless or (experiment.longest_seconds > _SLOW_SECONDS and not machine.is_gpu):
      ended.add(row)
  return Table(
    machine,
    f"measured against jax {jax.__version__}",
    {row: {series.dtype: points} for row, points in crossovers.items()},
    {row: {series.dtype: points} for row, points in launches.items()},
  )


def _belongs_to(series: Series, experiment: Experiment, machine: Machine) -> bool:
  """Whether the experiment is one that the tables describe, and no other series measures."""
  if machine.is_gpu and not gpu_launch.fits_in_shared_memory(experiment.needs, machine):
    return False
  has_distinct_row = series.form == "square" or len(experiment.workload.rows) > 1
  return has_distinct_row and experiment.problem.dtype == series.dtype


def _speed_decides(experiment: Experiment, platform: Platform) -> bool:
  op, problem = experiment.op, experiment.problem
  if not experiment.is_ever_served() or (op.stock_lacks_on_gpu and platform.vendor != "cpu"):
    return False
  return free_choice.speed_decides(op, problem, platform)
