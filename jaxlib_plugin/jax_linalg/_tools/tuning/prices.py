"""Fits the prices of the regions' cost model to programs that are timed on one core."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.optimize

import jax_linalg
from jax_linalg._plugin.platforms import Platform
from jax_linalg._regions import rewrite
from jax_linalg._regions.costs.counts import Counts, Prices, time_of
from jax_linalg._regions.costs.whole import counts_of_graph
from jax_linalg._routing import machines, table_files
from jax_linalg._routing.table import Table
from jax_linalg._tools import timing
from jax_linalg._tools.tuning import corpus
from jax_linalg._tools.tuning.experiment import rounded

_PROGRAMS = 100
SECONDS_FOR_A_PROGRAM = 0.1
_DISPATCH = 6000  # The nanoseconds that JAX takes to call any program.
_PULL_TO_OLD_PRICES = 1  # It holds a price that the timings say little about.
_WEIGHT_OF_A_RASH_ERROR = 2


class Timed(NamedTuple):
  counts: Counts
  nanoseconds: float
  has_regions: bool


def timings_of(f: Callable[..., Any], operands: Sequence[Any], seconds: float) -> dict[str, Timed]:
  """The program without regions, and with all that can form, both generated and interpreted."""
  with rewrite.recording() as rewrites, jax_linalg.forced("region"):
    contenders = {"generated": timing.compiled(f, operands)}
    with jax_linalg.disabled("machine_code"):
      contenders["interpreted"] = timing.compiled(f, operands)
  with jax_linalg.disabled("region"):
    contenders["without"] = timing.compiled(f, operands)
  generated, interpreted = rewrites
  graphs = generated.after, interpreted.after, generated.before
  times = timing.race(contenders, seconds)
  return {
    way: Timed(counts_of_graph(graph, generated.target), 1e9 * times[way], way != "without")
    for way, graph in zip(times, graphs, strict=True)
  }


def timings_of_corpus(seed: int, seconds: float = SECONDS_FOR_A_PROGRAM) -> dict[str, Timed]:
  with jax.enable_x64(seed % 5 == 0):
    timings = timings_of(*corpus.program(seed), seconds)
  jax.clear_caches()
  return timings


def predicted(timed: Timed, prices: Prices) -> float:
  return _DISPATCH + time_of(timed.counts, prices)


def fit(timings: Iterable[Timed], old: Prices) -> dict[str, float]:
  """The prices that make the ratios of predicted to measured times nearest to one.

  An error that would favour a region counts for more, so what is hard to predict stays with XLA.
  """
  all_counts, times, has_regions = zip(*timings, strict=True)
  counts = np.array([[x.get(kind, 0) for kind in old] for x in all_counts])
  start = np.log(list(old.values()))

  def errors(log_prices: np.ndarray) -> np.ndarray:
    ratios = (_DISPATCH + counts @ np.exp(log_prices)) / times
    weights = np.where((ratios < 1) == has_regions, _WEIGHT_OF_A_RASH_ERROR, 1)
    return np.concatenate([weights * np.log(ratios), _PULL_TO_OLD_PRICES * (log_prices - start)])

  best = scipy.optimize.least_squares(errors, start)
  return {kind: rounded(price) for kind, price in zip(old, np.exp(best.x), strict=True)}


def measure(platform: Platform) -> Table:
  machine = machines.local_machine(platform)
  timings = [timed for seed in range(_PROGRAMS) for timed in timings_of_corpus(seed).values()]
  prices: Mapping[str, float] = fit(timings, table_files.shipped_for(machine).prices)
  return Table(machine, f"measured against jax {jax.__version__}", prices=prices)
