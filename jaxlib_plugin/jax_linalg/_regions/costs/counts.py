"""How much there is of each kind of work."""

from collections.abc import Iterable, Mapping

Counts = dict[str, float]
Prices = Mapping[str, float]  # In nanoseconds, for one of each kind.

# An array beyond this size no longer stays in a core's cache from one step to the next.
CACHED_BYTES = 1 << 20
SHORTEST_STRIDED_AXIS = 64  # A smaller matrix is transposed within the nearest cache.


def total_of(parts: Iterable[tuple[Counts, float]]) -> Counts:
  """The sum of some counts, each taken so many times."""
  total: Counts = {}
  for counts, times in parts:
    for kind, count in counts.items():
      total[kind] = total.get(kind, 0) + count * times
  return total


def time_of(counts: Counts, prices: Prices) -> float:
  return sum(count * prices[kind] for kind, count in counts.items())
