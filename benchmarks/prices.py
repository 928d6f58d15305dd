"""Fits the shipped prices of the regions' cost model, and judges them on other programs.

The programs are the random ones that `tune region` times, and those of examples/. Each is timed on
one core in three ways: without regions, with interpreted regions and with generated ones.
"""

import dataclasses
import itertools
import json
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import jax

from benchmarks.programs import chosen
from examples import programs
from examples.workloads import WORKLOADS
from jax_linalg._regions.costs.counts import Prices
from jax_linalg._routing import table_files
from jax_linalg._tools.printing import figure
from jax_linalg._tools.tuning import prices
from jax_linalg._tools.tuning.prices import Timed
from jax_linalg.ops import Machine

Ways = Mapping[str, Timed]

_SHIPPED = Path("jaxlib_plugin/jax_linalg/_routing/shipped")
_ONE_IN_SO_MANY_IS_HELD_OUT = 4


def measure(count: int, names: Sequence[str], seconds: float | None) -> Iterator[tuple[str, Ways]]:
  """So many random programs, and then the examples whose names hold one of `names`, or all."""
  seconds = seconds or prices.SECONDS_FOR_A_PROGRAM
  for seed in range(count):
    yield f"random program {seed}", prices.timings_of_corpus(seed, seconds)
  for name, make in chosen(WORKLOADS | programs.PROGRAMS, names).items():
    with jax.enable_x64(name in programs.DOUBLE_PRECISION):
      f, operands = make()
      timings = prices.timings_of(f, operands, seconds)
    yield name, timings


def _timings(measurements: Iterable[tuple[str, Ways]], file: Path | None) -> dict[str, Ways]:
  """The file keeps them, so that the fit can be repeated without timing again."""
  if file and file.exists():
    stored = json.loads(file.read_text())
    return {name: {way: Timed(*x) for way, x in ways.items()} for name, ways in stored.items()}
  timings = {}
  for name, ways in measurements:
    print(name, *(f"{way} {figure(x.nanoseconds / 1e6)} ms" for way, x in ways.items()), flush=True)
    timings[name] = ways
  if file:
    file.write_text(json.dumps(timings, default=float))
  return timings


def _judge(held_out: Sequence[Ways], fitted: Prices) -> None:
  print(f"\nOn {len(held_out)} programs that the fit did not see:")
  for way in held_out[0]:
    ratios = (prices.predicted(ways[way], fitted) / ways[way].nanoseconds for ways in held_out)
    deciles = statistics.quantiles((math.exp(abs(math.log(x))) for x in ratios), n=10)
    median, worse = figure(deciles[4]), figure(deciles[8])
    print(f"  {way}: half are predicted within a factor of {median}, and 90% within {worse}")
  gains = [
    ways["without"].nanoseconds / ways["generated"].nanoseconds
    for ways in held_out
    if prices.predicted(ways["generated"], fitted) < prices.predicted(ways["without"], fitted)
  ]
  wins = sum(gain > 1 for gain in gains)
  print(f"  regions are predicted to win in {len(gains)}, and do win in {wins} of those")


def run(
  machine: Machine, measurements: Iterable[tuple[str, Ways]], file: Path | None, is_to_write: bool
) -> None:
  timings = list(_timings(measurements, file).values())
  shipped = table_files.shipped_for(machine)
  held_out = timings[::_ONE_IN_SO_MANY_IS_HELD_OUT]
  seen = (ways.values() for i, ways in enumerate(timings) if i % _ONE_IN_SO_MANY_IS_HELD_OUT)
  fitted = prices.fit(itertools.chain.from_iterable(seen), shipped.prices)
  print("\nPrices in nanoseconds, as shipped and as fitted:")
  for kind, price in fitted.items():
    print(f"  {kind:32}{shipped.prices[kind]:10}{price:10}")
  _judge(held_out, fitted)
  if is_to_write:
    path = _SHIPPED / f"{table_files.shipped_name(machine)}.json"
    table_files.write(path, {"cpu": dataclasses.replace(shipped, prices=fitted)})
    print(f"\nThe prices are in {path}.")
