"""Geometric means, as Markdown."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.speed import Results, Row
from jax_linalg._tools.printing import figure


def mean_speed_up(rows: Sequence[Row], over: str = "stock") -> float:
  return statistics.geometric_mean(row.speed_up(over) for row in rows)


def markdown(results: Results, instruction_set: str) -> str:
  """The table and its notes."""
  dtypes = list(dict.fromkeys(row.dtype for _, rows in results for row in rows))
  header = ["Call", *dtypes, "Times stock", "Times MKL", "Times the floor's time"]
  table = [header, ["---", *["--:"] * (len(header) - 1)]]
  for label, rows in _groups(results):
    by_dtype = ([row for row in rows if row.dtype == dtype] for dtype in dtypes)
    mean = mean_speed_up(rows)
    table.append(
      [
        label + (" \\*" if any(row.reason_for_stock for row in rows) else ""),
        *(figure(mean_speed_up(some)) if some else "" for some in by_dtype),
        f"**{figure(mean)}**",
        figure(mean_speed_up(rows, "MKL")) if "MKL" in rows[0].nanoseconds else "",
        figure(1 / mean_speed_up(rows, "floor")),
      ]
    )

  notes = [f"Geometric means of the plugin's speed, with its {instruction_set} kernels."]
  if any("MKL" in rows[0].nanoseconds for _, rows in results):
    notes.append("MKL's times include packing and unpacking, and its LU does not pivot.")
  if any(row.reason_for_stock for _, rows in results for row in rows):
    notes.append("\\* Stock JAX served some of the sizes.")
  return "\n".join([*aligned(table), "", *notes])


def _groups(results: Results) -> Iterator[tuple[str, list[Row]]]:
  for benchmark, rows in results:
    yield benchmark.label, rows
    tiny = [row for row in rows if (row.dtype, row.n) == ("float32", 3)]
    if benchmark.shows_3x3 and tiny:
      yield f"{benchmark.label}, 3×3", tiny


def aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
  first_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
  for first, *cells in table:
    yield f"| {' | '.join([first.ljust(first_width), *map(str.rjust, cells, widths)])} |"
