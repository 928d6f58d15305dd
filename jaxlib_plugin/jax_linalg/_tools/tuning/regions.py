"""Measures where regions win on a GPU: a filter as one launch, against the same without them."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

import jax_linalg
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import machines, tables_in_use
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools.cases import REGION
from jax_linalg._tools.in_context import TimedLoop, seconds_per_step
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.tuning.experiment import Turn, rounded
from jax_linalg.ops import Machine

ROW = REGION.name
_ORDERS = (2, 4, 6, 8, 12, 16, 24)
_FULL_BATCH_ENTRIES = 1 << 21
_THREAD_BYTES = (80, 320, 1280)
_BLOCK_THREADS = 64
_STEPS = 2


def measure(dtype: str, platform: Platform, turn: Turn) -> Table:
  machine = machines.local_machine(platform)

  def time(*loops: TimedLoop) -> list[float]:
    with turn():
      return seconds_per_step(*loops)

  crossovers, launches = [], []
  for order in _ORDERS:
    full = _FULL_BATCH_ENTRIES // order**2
    one, many = (_operands(Inputs(dtype, batch, order)) for batch in (1, full))
    region = functools.partial(_in_region, machine, dtype)
    candidates = [Launch(order, size, _BLOCK_THREADS, body=1) for size in _THREAD_BYTES]
    stock_all, *times = time(_without(many), *(region(launch, many) for launch in candidates))
    launch = candidates[times.index(min(times))]
    stock_one, region_one = time(_without(one), region(launch, one))
    example = stock_all / full
    first_pack, next_pack = 1 + (region_one - stock_one) / example, min(times) / stock_all
    crossovers.append(Crossover(order, rounded(first_pack), rounded(next_pack)))
    launches.append(launch)
  source = f"measured against jax {jax.__version__}"
  return Table(machine, source, {ROW: {dtype: crossovers}}, {ROW: {dtype: launches}})


def _operands(inputs: Inputs) -> Sequence[jax.Array]:
  operands: list[np.ndarray] = list(REGION.operands(inputs))
  on_device: Sequence[jax.Array] = jax.block_until_ready(jax.device_put(operands))
  return on_device


def _in_region(
  machine: Machine, dtype: str, launch: Launch, operands: Sequence[jax.Array]
) -> TimedLoop:
  trial = Table(machine, "a trial", launches={ROW: {dtype: [launch]}})
  with jax_linalg.forced("region"), tables_in_use.on_trial(trial):
    return TimedLoop(REGION.call, operands, _STEPS)


def _without(operands: Sequence[jax.Array]) -> TimedLoop:
  """Each op takes the route that a program gets."""
  with jax_linalg.disabled("region"):
    return TimedLoop(REGION.call, operands, _STEPS)
