"""Draws the time per matrix against its size, with a panel for each call."""

import math
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.speed import Results, Row
from benchmarks.summary import mean_speed_up

_COLUMNS = 4
_STYLES: dict[str, dict[str, Any]] = {
  "stock": {"label": "stock JAX", "color": "#d55e00", "marker": "s"},
  "MKL": {"label": "MKL compact, with packing (LU: no pivots)", "color": "#009e73", "marker": "^"},
  "plugin": {"label": "jax-linalg", "color": "#0072b2", "marker": "o", "linewidth": 2.2},
  "floor": {"label": "x + 1 on the same bytes", "color": "gray", "linestyle": ":"},
}


def draw(results: Results, machine: str, path: Path) -> None:
  """Shows the first dtype of each call."""
  columns = min(_COLUMNS, len(results))
  lines = math.ceil(len(results) / columns)
  figure = Figure(figsize=(max(9, 3 * columns), 2.5 * lines + 1), layout="constrained")
  legend = {}
  for index, (benchmark, rows) in enumerate(results, 1):
    axes = figure.add_subplot(lines, columns, index)
    _panel(axes, benchmark.label, [row for row in rows if row.dtype == rows[0].dtype])
    legend.update({line.get_label(): line for line in axes.lines})
  figure.suptitle(f"{results[0][1][0].dtype} on {machine}")
  figure.supylabel("nanoseconds per matrix (lower is better)", fontsize="medium")
  figure.legend(handles=legend.values(), loc="outside lower center", ncols=4, frameon=False)
  path.parent.mkdir(parents=True, exist_ok=True)
  figure.savefig(path, dpi=110)


def _panel(axes: Axes, label: str, rows: list[Row]) -> None:
  sizes = [row.n for row in rows]
  for name, style in _STYLES.items():
    if name in rows[0].nanoseconds:
      axes.loglog(sizes, [row.nanoseconds[name] for row in rows], markersize=3.5, **style)
  axes.set_title(f"{label}: {mean_speed_up(rows):.1f}× stock", fontsize="medium")
  axes.set_xticks(sizes, map(str, sizes))
  axes.set_xlabel("n", labelpad=0)
  axes.yaxis.set_major_formatter("{x:,.10g}")
  axes.minorticks_off()
  axes.tick_params(labelsize="small")
  axes.grid(alpha=0.25)
  axes.spines[["top", "right"]].set_visible(False)
