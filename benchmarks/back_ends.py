"""Times example programs on stock JAX, on kernels alone, and on each back end of regions."""

from collections.abc import Sequence

from benchmarks import catalogue, trials
from jax_linalg._tools.printing import LiveTable, figure

_LEGEND = """
no regions   the plugin's kernels, with XLA between them
interpreted  without machine code. The cost model knows that, and may form other regions.
generated    the plugin as it comes
"""
_TITLES = ("ms", "speed-up", "first s", "difference", "regions")


def run(parts: Sequence[str], seconds: float, shrink: int) -> int:
  """Returns 1 if a program did not run."""
  names = catalogue.select(parts)
  print(_LEGEND)
  table = LiveTable(("program", "<35"), ("way", "<11"), *((title, ">10") for title in _TITLES))
  ways, finished = ["no regions", "interpreted", "plugin"], 0
  for name, outcomes in trials.outcomes_of(names, ways, seconds, shrink):
    finished += 1
    for way, outcome in outcomes.items():
      gain = outcomes["stock"].seconds / outcome.seconds
      table.row(
        name if way == "stock" else "",
        "generated" if way == "plugin" else way,
        *map(figure, (outcome.seconds * 1e3, gain, outcome.first_seconds)),
        f"{outcome.difference:.0e}",
        outcome.regions,
      )
  return int(finished < len(names))
