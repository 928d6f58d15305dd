"""Times the whole programs of examples/ that need no library, with and without the plugin."""

import contextlib
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

import jax_linalg
from examples import programs
from examples.workloads import WORKLOADS
from jax_linalg._tools import timing
from jax_linalg._tools.printing import LiveTable, figure

# The arguments for a batch of one, where they are not (1,).
_SMALLEST = {"adi_heat": (4,)}

Times = Mapping[str, Mapping[str, float]]


def measure(
  make: Callable[..., Any],
  size: Sequence[int],
  in_double: bool,
  seconds: float,
  peers: Mapping[str, timing.Contender] | None = None,
) -> dict[str, float]:
  """Each contender's seconds for a run, and until its first result."""
  with jax.enable_x64(in_double):
    f, args = make(*size)
    contenders, first = dict(peers or {}), {}
    for who, switch in ("stock", jax_linalg.disabled()), ("plugin", contextlib.nullcontext()):
      start = time.perf_counter()
      with switch:
        contenders[who] = timing.compiled(f, args)
      contenders[who]()
      first[f"{who} first"] = time.perf_counter() - start
    return timing.race(contenders, seconds) | first


def table_of_times(*more: str) -> LiveTable:
  titles = ("stock ms", "plugin ms", "speed-up", "stock first s", "plugin first s", *more)
  return LiveTable(("program", "<18"), *((title, ">14") for title in titles))


def cells_of(times: Mapping[str, float]) -> list[str]:
  stock, plugin = times["stock"], times["plugin"]
  firsts = times["stock first"], times["plugin first"]
  return [figure(x) for x in (stock * 1e3, plugin * 1e3, stock / plugin, *firsts)]


def chosen(makers: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
  """The programs whose names contain one of `names`, or all if there is none."""
  return {
    name: make for name, make in makers.items() if any(part in name for part in names or [""])
  }


def run(names: Sequence[str], seconds: float, plot_file: Path | None) -> None:
  table = table_of_times("batch of one")
  times: dict[str, dict[str, float]] = {}
  for name, make in chosen(WORKLOADS | programs.PROGRAMS, names).items():
    in_double = name in programs.DOUBLE_PRECISION
    times[name] = measure(make, (), in_double, seconds)
    alone = measure(make, _SMALLEST.get(name, (1,)), in_double, seconds / 4)
    table.row(name, *cells_of(times[name]), figure(alone["stock"] / alone["plugin"]))
  if times.keys() >= WORKLOADS.keys():
    gains = (times[name]["stock"] / times[name]["plugin"] for name in WORKLOADS)
    print(f"\nThe geometric mean of the workloads is {figure(statistics.geometric_mean(gains))}.")
  if plot_file:
    _draw(times, plot_file)


def _draw(times: Times, path: Path) -> None:
  from matplotlib.figure import Figure  # Importing matplotlib takes a second.

  names = sorted(times, key=lambda name: times[name]["stock"] / times[name]["plugin"])
  picture = Figure(figsize=(8, 5), layout="constrained")
  axes = picture.add_subplot(xscale="log", xlabel="milliseconds per run (lower is better)")
  for row, name in enumerate(names):
    stock, plugin = times[name]["stock"] * 1e3, times[name]["plugin"] * 1e3
    axes.plot([plugin, stock], [row, row], color="lightgray", zorder=0)
    axes.annotate(f"{stock / plugin:.1f}×  ", (plugin, row), ha="right", va="center")
  for who, label, color in ("stock", "stock JAX", "#d55e00"), ("plugin", "jax-linalg", "#0072b2"):
    axes.scatter([times[name][who] * 1e3 for name in names], names, label=label, color=color)
  axes.margins(x=0.12)
  axes.xaxis.set_major_formatter("{x:g}")
  axes.spines[["top", "right"]].set_visible(False)
  picture.legend(loc="outside upper center", ncols=2, frameon=False)
  picture.savefig(path, dpi=110)
