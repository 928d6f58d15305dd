"""Measures one series, as far as it is worth following."""

import collections

import jax

import jax_linalg
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import free_choice, machines
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools.tuning.cell import Cell, Turn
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
  """A table of the rows that the series is for, if there are any."""
  machine = machines.local_machine(platform)
  crossovers = collections.defaultdict[str, list[Crossover]](list)
  launches = collections.defaultdict[str, list[Launch]](list)
  ended = set()
  for size in sorted(series.sizes(machine)):
    try:
      cell = Cell(series, size, platform, turn)
    except Unsupported:
      continue
    row, _ = cell.workload.last_row
    if row in ended or not _belongs_to(series, cell, machine):
      continue
    launch = cell.best_launch() if machine.is_gpu else None
    if launch:
      launches[row].append(launch)
    if not _speed_decides(cell, platform):
      continue
    try:
      crossover = cell.crossover(launch)
    except NotImplementedError:  # Stock JAX lacks a part of it on this platform.
      continue
    crossovers[row].append(crossover)
    is_hopeless = size >= _LARGE_SIZE and crossover.next_pack > _HOPELESS * cell.lanes
    if is_hopeless or (cell.longest_seconds > _SLOW_SECONDS and not machine.is_gpu):
      ended.add(row)
  return Table(
    machine,
    f"measured against jax {jax.__version__}",
    {row: {series.dtype: points} for row, points in crossovers.items()},
    {row: {series.dtype: points} for row, points in launches.items()},
  )


def _belongs_to(series: Series, cell: Cell, machine: Machine) -> bool:
  """Whether the cell is one that the tables describe, and no other series measures."""
  if machine.is_gpu and not gpu_launch.fits_in_shared_memory(cell.needs, machine):
    return False
  has_own_row = series.form == "square" or len(cell.workload.rows) > 1
  return has_own_row and cell.problem.dtype == series.dtype


def _speed_decides(cell: Cell, platform: Platform) -> bool:
  op, problem = cell.op, cell.problem
  if not cell.is_ever_served() or (op.stock_lacks_on_gpu and platform.vendor != "cpu"):
    return False
  return free_choice.speed_decides(op, problem, platform)
