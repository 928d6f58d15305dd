"""Measures where regions win on a GPU: sample programs as one launch, against the same without.

It also checks each sample's results, so that a card on which regions go wrong never gets them.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

import jax_linalg
from jax_linalg._plugin.platforms import Platform
from jax_linalg._routing import machines, tables_in_use
from jax_linalg._routing.table import Crossover, Launch, Table
from jax_linalg._tools import program, timing
from jax_linalg._tools.in_context import TimedLoop, seconds_per_step
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.tuning.experiment import Turn, rounded

_INTERPRETED_ORDERS, _GENERATED_ORDERS, _PATH_LENGTHS = (4, 12, 24), (2, 4, 8), (2, 16)
_FULL_BATCH_ENTRIES = 1 << 21
_THREAD_BYTES = (80, 320, 1280)
_BLOCK_THREADS = 64
_STEPS = 2
_SERIES_SHAPE = (1000, 40)
# By the bytes of a real number. In single precision, stock's products on a GPU keep only 10 bits.
_TOLERANCES = {4: 1e-2, 8: 1e-9}


@dataclasses.dataclass(frozen=True)
class _Sample:
  """A program, with operands for a batch of one and for one that fills the card."""

  call: Callable[..., Any]
  one: Sequence[jax.Array]
  many: Sequence[jax.Array]


def measure(dtype: str, platform: Platform, turn: Turn) -> Table:
  # These need a recent JAX.
  from jax_linalg._regions import rewrite
  from jax_linalg._regions.costs.gpu import table_entry
  from jax_linalg._regions.targets import TABLE_ROW

  machine = machines.local_machine(platform)
  points: dict[str, list[Crossover]] = {TABLE_ROW: []}
  launches = []
  for order in _INTERPRETED_ORDERS:
    sample, loops = _filters(dtype, order), {}
    for launch in (Launch(order, size, _BLOCK_THREADS, body=1) for size in _THREAD_BYTES):
      trial = Table(machine, "a trial", launches={TABLE_ROW: {dtype: [launch]}})
      with jax_linalg.disabled("machine_code"), tables_in_use.on_trial(trial):
        loops[launch] = _in_regions(sample.call, sample.many)
    with turn():
      best = min(zip(seconds_per_step(*loops.values()), loops, strict=True))[1]
    with jax_linalg.disabled("machine_code"):  # One example gets the widest team in any launch.
      one = _in_regions(sample.call, sample.one)
    points[TABLE_ROW].append(_crossover(order, sample, one, loops[best], turn))
    launches.append(best)

  samples = [_filters(dtype, order) for order in _GENERATED_ORDERS]
  if np.dtype(dtype).kind == "f":
    samples += [_paths(dtype, length) for length in _PATH_LENGTHS]
    _check_series(dtype, turn)
  for sample in samples:
    with rewrite.recording() as rewrites:
      many = _in_regions(sample.call, sample.many)
    generated = (x.stretch for made in rewrites for x in made.regions if x.compiled.layout)
    entries = (table_entry(stretch, is_generated=True) for stretch in generated)
    # Without llvmlite there are none.
    if largest := max(filter(None, entries), key=lambda entry: entry.size, default=None):
      one = _in_regions(sample.call, sample.one)
      point = _crossover(rounded(largest.size), sample, one, many, turn)
      points.setdefault(largest.row, []).append(point)
  crossovers = {row: {dtype: row_points} for row, row_points in points.items()}
  source = f"measured against jax {jax.__version__}"
  return Table(machine, source, crossovers, {TABLE_ROW: {dtype: launches}})


def _filters(dtype: str, order: int) -> _Sample:
  batches = 1, _FULL_BATCH_ENTRIES // order**2
  one, many = (program.operands(Inputs(dtype, batch, order)) for batch in batches)
  return _Sample(program.covariances, jax.device_put(one), jax.device_put(many))


def _paths(dtype: str, length: int) -> _Sample:
  starts = np.random.default_rng(0).normal(size=(_FULL_BATCH_ENTRIES // length, length))
  many = starts.astype(dtype)
  return _Sample(program.noisy_paths, jax.device_put([many[:1]]), jax.device_put([many]))


def _in_regions(call: Callable[..., Any], operands: Sequence[jax.Array]) -> TimedLoop:
  with jax_linalg.forced("region"):
    return TimedLoop(call, operands, _STEPS)


def _crossover(
  size: float, sample: _Sample, one: TimedLoop, many: TimedLoop, turn: Turn
) -> Crossover:
  """`one` and `many` are the sample in regions. Without them, each op takes its usual route."""
  with jax_linalg.disabled("region"):
    stock = [TimedLoop(sample.call, operands, _STEPS) for operands in (sample.one, sample.many)]
  with turn():
    for ours, theirs in zip((one, many), stock, strict=True):
      _check(np.asarray(ours.run()), np.asarray(theirs.run()))
    stock_one, stock_all, region_one, region_all = seconds_per_step(*stock, one, many)
  example = stock_all / len(sample.many[0])
  first_pack, next_pack = 1 + (region_one - stock_one) / example, region_all / stock_all
  return Crossover(size, rounded(first_pack), rounded(next_pack))


def _check_series(dtype: str, turn: Turn) -> None:
  """The timed samples never reach memory in the ways that this one does."""
  series = np.random.default_rng(0).normal(size=_SERIES_SHAPE).astype(dtype)
  with jax_linalg.forced("region"):
    ours = timing.compiled(program.slopes_of_a_filter, [series])
  with jax_linalg.disabled("region"):
    theirs = timing.compiled(program.slopes_of_a_filter, [series])
  with turn():
    _check(np.asarray(ours()), np.asarray(theirs()))


def _check(ours: np.ndarray, stocks: np.ndarray) -> None:
  """The worst example counts. One may be near zero, so its error is relative to the usual size."""
  errors, sizes = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (ours - stocks, stocks))
  error = errors.max() / sizes.mean()
  if not error <= _TOLERANCES[ours.real.itemsize]:
    raise RuntimeError(f"a region's result is off by {error:.1e} on this card, so they stay off")
