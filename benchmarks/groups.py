"""Times a group of example programs with and without the plugin, and compares their results."""

import statistics
from collections.abc import Sequence

from benchmarks import catalogue, trials
from jax_linalg._tools.printing import LiveTable, figure

_LEGEND = """
first s     seconds to trace, compile and run once
difference  the largest from stock, relative to the largest entry of its array. It is large where
            a rounding error changes a decision, such as a resampling or the size of a step.
"""
_TITLES = (
  "stock ms",
  "plugin ms",
  "speed-up",
  "stock first s",
  "plugin first s",
  "difference",
  "regions",
)


def _cells(stock: trials.Outcome, ours: trials.Outcome) -> list[str]:
  times = stock.seconds * 1e3, ours.seconds * 1e3, stock.seconds / ours.seconds
  figures = map(figure, (*times, stock.first_seconds, ours.first_seconds))
  return [*figures, f"{ours.difference:.0e}", str(ours.regions)]


def run(group: str, parts: Sequence[str], seconds: float, shrink: int) -> int:
  """Returns 1 if a program did not run."""
  names = catalogue.select(parts, group)
  print(_LEGEND)
  table = LiveTable(("program", "<26"), *((title, f">{len(title)}") for title in _TITLES))
  gains, notes = {}, []
  for name, outcomes in trials.outcomes_of(names, ["plugin"], seconds, shrink):
    label, stock, ours = catalogue.EXAMPLES[name].name, outcomes["stock"], outcomes["plugin"]
    gains[label] = stock.seconds / ours.seconds
    table.row(label, *_cells(stock, ours))
    if mapped := outcomes.get("shard_map"):
      table.row("  under shard_map", *_cells(stock, mapped))
      ratio = figure(ours.seconds / mapped.seconds)
      notes.append(f"Under plain jit, {label} takes {ratio} times as long as under shard_map.")
  if gains:
    mean, median = statistics.geometric_mean(gains.values()), statistics.median(gains.values())
    worst = min(gains, key=gains.__getitem__)
    print(
      f"\nSpeed-ups of {len(gains)} programs: geometric mean {figure(mean)},"
      f" median {figure(median)}, worst {figure(gains[worst])} ({worst}).",
      *notes,
      sep="\n",
    )
  return int(len(gains) < len(names))
