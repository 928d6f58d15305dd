"""What `explain` returns, and how that prints."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jax_linalg._explain.table import format_table


def _detail(default: Any) -> Any:
  return dataclasses.field(default=default, compare=False)


@dataclasses.dataclass(frozen=True)
class ExplainedCall:
  """One linear algebra call. Either `kernel` or `reason` is None."""

  op: str
  shapes: tuple[tuple[int, ...], ...]  # Of its operands.
  dtype: str
  kernel: str | None  # The XLA target that serves it, or several with commas between.
  reason: str | None  # Why stock JAX serves it.
  gathers: bool = False  # Whether a matrix or transform axis is known to be sharded.
  source: str | None = _detail(None)  # Its file and line, unless it is the function explained.
  loops: tuple[str, ...] = _detail(())  # Those around it, outermost first.
  parts: tuple[str, ...] = _detail(())  # The kernels within stock JAX's lowering of it.
  region: int | None = _detail(None)  # The number of the region that holds it, from 1.


class Explanation(list[ExplainedCall]):
  """A list of calls that prints as a table, with one row for those that are equal."""

  def __init__(self, calls: Iterable[ExplainedCall] = (), notes: Sequence[str] = ()) -> None:
    super().__init__(calls)
    self._notes = notes

  def __repr__(self) -> str:
    if not self:
      return "\n".join(["No linear algebra calls.", *self._notes])
    groups = collections.defaultdict(list)
    for call in self:
      groups[_row(call)].append(call)
    last = "communication" if any(call.gathers for call in self) else ""
    header, *rows = format_table(("op", "operands", "served by", last), list(groups)).splitlines()
    lines = [header]
    for row, calls in zip(rows, groups.values(), strict=True):
      lines += [row, *_places(calls)]
    return "\n".join([*lines, *self._notes])


def _row(call: ExplainedCall) -> tuple[str, ...]:
  server = call.kernel or f"stock JAX: {call.reason}"
  if call.region:
    server += f" (region {call.region})"
  if call.parts:
    server += f"; parts by {', '.join(call.parts)}"
  return (
    call.op,
    ", ".join(f"{call.dtype}{list(shape)}" for shape in call.shapes),
    server,
    "all-gather of a sharded matrix axis" if call.gathers else "",
  )


def _places(calls: Sequence[ExplainedCall]) -> Iterator[str]:
  counts = collections.Counter((call.source, call.loops) for call in calls)
  for (source, loops), count in counts.items():
    if source or loops or len(calls) > 1:
      calls_there = "1 call" if count == 1 else f"{count} calls"
      place = f"{calls_there} at {source}" if source else calls_there
      yield "  " + ", in ".join([place, *reversed(loops)])
