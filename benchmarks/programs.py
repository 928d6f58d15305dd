"""Times the whole programs of examples/workloads.py, with and without the plugin."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from examples.workloads import WORKLOADS
from jax_linalg._tools import timing
from jax_linalg._tools.printing import LiveTable, figure

_MEAN_TARGET = 8
_TARGETS = {"kalman": 5, "kalman_grad": 5, "propagators": 5}
# The arguments for a batch of one, where they are not (1,).
_SMALLEST = {"adi_heat": (4,)}

Times = Mapping[str, Mapping[str, float]]


def _measure(name: str, size: Sequence[int], seconds: float) -> dict[str, float]:
  with jax.enable_x64(False):  # The programs are written for JAX's default.
    f, args = WORKLOADS[name](*size)
    return timing.race(timing.stock_and_plugin(f, args), seconds)


def run(seconds: float, plot_file: Path | None) -> None:
  titles = ("stock ms", "plugin ms", "speed-up", "target", "batch of one")
  table = LiveTable(("program", "<16"), *((title, ">12") for title in titles))
  times: dict[str, dict[str, float]] = {}
  for name in WORKLOADS:
    stock, plugin = (times.setdefault(name, _measure(name, (), seconds))).values()
    alone = _measure(name, _SMALLEST.get(name, (1,)), seconds / 4)
    table.row(
      name,
      *map(figure, (stock * 1e3, plugin * 1e3, stock / plugin)),
      _TARGETS.get(name, ""),
      figure(alone["stock"] / alone["plugin"]),
    )
  mean = statistics.geometric_mean(t["stock"] / t["plugin"] for t in times.values())
  table.row("geometric mean", "", "", figure(mean), _MEAN_TARGET, "")
  if plot_file:
    _draw(times, plot_file)


def _draw(times: Times, path: Path) -> None:
  from matplotlib.figure import Figure  # Importing matplotlib takes a second.

  names = sorted(times, key=lambda name: times[name]["stock"] / times[name]["plugin"])
  picture = Figure(figsize=(8, 3.8), layout="constrained")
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
