"""What was measured on one machine: where kernels overtake stock JAX, and how to launch them."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from jax_linalg.ops import Machine

ANY_DTYPE = "any"
MALFORMED = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)
_BLOCK_THREADS = (32, 64, 128)


class Crossover(NamedTuple):
  """At one size, on one thread: the kernel's time, in matrices that stock JAX does meanwhile.

  Attributes:
    first_pack: the batch at which stock JAX is level with one pack, overheads included. It is below
      one if stock JAX loses by its overhead alone.
    next_pack: what each further pack adds. On a GPU a pack is one matrix.
  """

  size: float
  first_pack: float
  next_pack: float


class Launch(NamedTuple):
  """Up to this size, a GPU gives a matrix one thread for each `thread_bytes` of its scratch.

  `body` is 1 for the op's usual kernel, and 2 for its second body.
  """

  size: float
  thread_bytes: int
  block_threads: int
  body: int


_Point = TypeVar("_Point", Crossover, Launch)
# By the name of a row (see `ops.problem.Workload`) and by dtype, in order of size.
Rows = Mapping[str, Mapping[str, Sequence[_Point]]]


@dataclasses.dataclass(frozen=True)
class Table:
  machine: Machine
  source: str  # How it came about, in words.
  crossovers: Rows[Crossover] = dataclasses.field(default_factory=dict)
  launches: Rows[Launch] = dataclasses.field(default_factory=dict)
  # In nanoseconds, for each kind of work that the cost model of regions counts.
  prices: Mapping[str, float] = dataclasses.field(default_factory=dict)

  def overlaid_with(self, newer: "Table") -> "Table":
    """The newer table, with this one's points for each row and dtype that it lacks."""
    return dataclasses.replace(
      newer,
      crossovers=_overlay(self.crossovers, newer.crossovers),
      launches=_overlay(self.launches, newer.launches),
      prices={**self.prices, **newer.prices},
    )

  @classmethod
  def from_json(cls, data: Any) -> "Table":
    """Raises one of `MALFORMED` unless it is sound."""
    table = cls(
      Machine(**data["machine"]),
      str(data["source"]),
      _read_rows(Crossover, data["crossovers"]),
      _read_rows(_read_launch, data["launches"]),
      {kind: float(price) for kind, price in data.get("prices", {}).items()},  # Since version 2.
    )
    times = [*(x.next_pack for x in _all_points(table.crossovers)), *table.prices.values()]
    if not all(0 <= time < math.inf for time in times):
      raise ValueError("a negative time")
    if not all(map(_is_possible, _all_points(table.launches))):
      raise ValueError("an impossible launch")
    return table


def points_of(rows: Rows[_Point], row: str, dtype: str) -> Sequence[_Point]:
  by_dtype = rows.get(row, {})
  return by_dtype.get(dtype) or by_dtype.get(ANY_DTYPE, ())


def _overlay(older: Rows[_Point], newer: Rows[_Point]) -> Rows[_Point]:
  return {row: {**older.get(row, {}), **newer.get(row, {})} for row in sorted({*older, *newer})}


def _all_points(rows: Rows[_Point]) -> list[_Point]:
  return [point for by_dtype in rows.values() for points in by_dtype.values() for point in points]


def _read_launch(size: float, thread_bytes: int, block_threads: int, body: int = 1) -> Launch:
  """Version 1 of the format may leave out the body."""
  return Launch(size, thread_bytes, block_threads, body)


def _read_rows(read_point: Callable[..., _Point], data: Any) -> Rows[_Point]:
  return {
    row: {dtype: _read_points(read_point, points) for dtype, points in by_dtype.items()}
    for row, by_dtype in data.items()
  }


def _read_points(read_point: Callable[..., _Point], data: Any) -> list[_Point]:
  points = [read_point(*numbers) for numbers in data]
  if not all(math.isfinite(number) for point in points for number in point):
    raise ValueError("a number is not finite")
  sizes = [point.size for point in points]
  if sizes != sorted(set(sizes)):
    raise ValueError("the sizes are out of order")
  return points


def _is_possible(launch: Launch) -> bool:
  is_whole = type(launch.thread_bytes) is type(launch.block_threads) is int
  is_known = launch.block_threads in _BLOCK_THREADS and launch.body in (1, 2)
  return is_whole and is_known and launch.thread_bytes > 0
