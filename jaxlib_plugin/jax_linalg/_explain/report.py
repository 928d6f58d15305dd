"""Prints an explanation: the answer first, and then the details."""

import collections
import dataclasses
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from jax_linalg._explain.findings import (
  ExplainedCall,
  ExplainedLoop,
  ExplainedRegion,
  Obstacle,
  Overview,
)
from jax_linalg._explain.table import format_table
from jax_linalg._explain.wording import at, clause_for, count_of

_T = TypeVar("_T")

WIDTH = 100
_HEIGHT = 40
_MOST_ENTRIES_IF_CUT = 6
_LEAST_SHARE_THAT_HOLDS_BACK = 0.05
_LEAST_SHARE_TO_LIST = 0.01


def full_report(
  calls: Sequence[ExplainedCall], regions: Sequence[ExplainedRegion], overview: Overview
) -> str:
  return _Report(calls, regions, overview, None).text()


def short_report(
  calls: Sequence[ExplainedCall], regions: Sequence[ExplainedRegion], overview: Overview
) -> str:
  """The longest that fits on a screen."""
  weighty = [x for x in overview.obstacles if x.share >= _LEAST_SHARE_TO_LIST]
  overview = dataclasses.replace(overview, obstacles=weighty)
  for most in None, *range(_MOST_ENTRIES_IF_CUT, 0, -1):
    text = _Report(calls, regions, overview, most).text()
    if sum(math.ceil(len(line) / WIDTH) or 1 for line in text.splitlines()) <= _HEIGHT:
      break
  return text


class _Report:
  """Each list shows its `most` weightiest entries, or all if that is None."""

  def __init__(
    self,
    calls: Sequence[ExplainedCall],
    regions: Sequence[ExplainedRegion],
    overview: Overview,
    most: int | None,
  ) -> None:
    self._calls, self._regions, self._overview, self._most = calls, regions, overview, most
    self._most_within = most and math.ceil(most / 2)  # For the lines below one entry.

  def text(self) -> str:
    sections = [self._answer(), self._other_obstacles(), self._table(), self._region_lines()]
    paragraphs = ["\n".join(lines) for lines in sections]
    if self._most:
      paragraphs.append("Some details are left out. Print `.in_full()` of this result to see all.")
    return "\n\n".join(filter(None, paragraphs))

  def _answer(self) -> Iterator[str]:
    yield from wrapped(self._how_much())
    for note in self._overview.notes:
      yield from wrapped(note)
    if self._overview.share is None:
      return
    loops = self._overview.loops
    if loops:
      yield f"{count_of(len(loops), 'loop')} {'stays' if len(loops) == 1 else 'stay'} with XLA:"
    elif self._regions:
      yield "No loop stays with XLA."
    for loop in loops[: self._most]:
      yield from wrapped(_about_loop(loop), indent=2)
    yield from _rest(loops, self._most, "loop", indent=2)
    if worst := self._worst():
      yield from wrapped(_about_worst(worst))
      yield from wrapped(worst.advice)
    elif self._overview.share:
      yield "Nothing that is left to XLA holds the program back much."

  def _how_much(self) -> str:
    share = self._overview.share
    alone = sum(bool(call.kernel or call.parts) and not call.region for call in self._calls)
    counts = {"region": len(self._regions), "kernel call": alone}
    how = " and ".join(count_of(count, noun) for noun, count in counts.items() if count)
    if not how:
      return "jax-linalg runs none of this program, so it will be as fast as with stock JAX."
    if share is None:
      return f"jax-linalg runs {how} in this program."
    return f"jax-linalg runs {_percent(share)} of this program's estimated work, in {how}."

  def _worst(self) -> Obstacle | None:
    worst = next(iter(self._overview.obstacles), None)
    return worst if worst and worst.share >= _LEAST_SHARE_THAT_HOLDS_BACK else None

  def _other_obstacles(self) -> Iterator[str]:
    others = [x for x in self._overview.obstacles if x is not self._worst()]
    if others:
      yield "XLA also keeps these steps:" if self._worst() else "XLA keeps these steps:"
    for obstacle in others[: self._most]:
      yield from wrapped(_about_obstacle(obstacle), indent=2)
    yield from _rest(others, self._most, "step", indent=2)

  def _table(self) -> Iterator[str]:
    if not self._calls:
      yield "The program has no linear algebra calls."
      return
    groups = collections.defaultdict(list)
    for call in self._calls:
      groups[_row(call), call.reason, call.parts].append(call)
    shown = _weightiest(list(groups.values()), self._most, _weight_of_calls)
    last = "communication" if any(call.gathers for call in self._calls) else ""
    header, *rows = format_table(
      ("op", "operands", "served by", last), [_row(calls[0]) for calls in shown]
    ).splitlines()
    yield header
    for row, calls in zip(rows, shown, strict=True):
      yield row
      if calls[0].reason:
        yield from wrapped(_why_stock(calls[0]), indent=2)
      places = list(_places(calls))
      yield from places[: self._most_within]
    if hidden := len(self._calls) - sum(map(len, shown)):
      yield f"... and {count_of(hidden, 'more call')}."

  def _region_lines(self) -> Iterator[str]:
    for region in _weightiest(self._regions, self._most, lambda region: region.share):
      name = at(f"Region {region.number}", region.source)
      yield f"{name} runs {region.summary}, {_form_of(region)}."
      yield from (f"  {ending}" for ending in region.endings[: self._most_within])
    yield from _rest(self._regions, self._most, "region", indent=0)


def wrapped(text: str, indent: int = 0) -> list[str]:
  """A path is never broken, so that a terminal can still follow it."""
  return textwrap.wrap(
    text,
    WIDTH,
    initial_indent=" " * indent,
    subsequent_indent=" " * 2 * indent,
    break_long_words=False,
    break_on_hyphens=False,
  )


def _weightiest(entries: Sequence[_T], most: int | None, weight: Callable[[_T], float]) -> list[_T]:
  """In their own order."""
  places = sorted(range(len(entries)), key=lambda i: -weight(entries[i]))[:most]
  return [entries[i] for i in sorted(places)]


def _rest(entries: Sequence[object], most: int | None, noun: str, indent: int) -> Iterator[str]:
  if most and len(entries) > most:
    yield f"{' ' * indent}... and {count_of(len(entries) - most, f'more {noun}')}."


def _percent(share: float) -> str:
  if share < 0.01:
    return "less than 1%"
  if share > 0.99:
    return "all" if math.isclose(share, 1) else "over 99%"
  return f"about {share:.0%}"


def _capitalised(sentence: str) -> str:
  return sentence[0].upper() + sentence[1:]


def _about_loop(loop: ExplainedLoop) -> str:
  sentence = f"{_capitalised(at(loop.name, loop.source))} stays because {loop.reason}."
  if not loop.regions:
    return sentence
  return f"{sentence} XLA calls {count_of(len(loop.regions), 'region')} in each of its steps."


def _about_worst(obstacle: Obstacle) -> str:
  return (
    f"What holds the program back most is {at(obstacle.step, obstacle.source)}: {obstacle.reason}."
    f" With the plugin, this costs {_percent(obstacle.share)} of the estimated time."
  )


def _about_obstacle(obstacle: Obstacle) -> str:
  step, share = _capitalised(at(obstacle.step, obstacle.source)), _percent(obstacle.share)
  return f"{step} costs {share} of the time, and stays because {obstacle.reason}."


def _form_of(region: ExplainedRegion) -> str:
  if region.why_interpreted:
    return f"and is interpreted because {region.why_interpreted}"
  return (
    "as machine code"
    if region.runs_as == "machine code"
    else "partly as machine code and partly interpreted"
  )


def _weight_of_calls(calls: Sequence[ExplainedCall]) -> float:
  return len(calls) * math.prod(size for size in calls[0].shapes[0] if isinstance(size, int))


def _row(call: ExplainedCall) -> tuple[str, ...]:
  operands = zip(call.dtypes, call.shapes, strict=True)
  return (
    call.op,
    ", ".join(f"{dtype}{list(shape)}" for dtype, shape in operands),
    f"region {call.region}" if call.region else call.kernel or "stock JAX",
    "all-gather of a sharded matrix axis" if call.gathers else "",
  )


def _why_stock(call: ExplainedCall) -> str:
  assert call.reason
  clause = clause_for(call.reason)
  if len(set(call.dtypes)) > 1 and call.reason.removeprefix("no kernel for ") in call.dtypes:
    clause = "our kernels need operands of one dtype"
  sentence = f"Stock JAX runs it because {clause.replace('stock JAX is', 'it is', 1)}."
  if not call.parts:
    return sentence
  return f"{sentence} Parts of it go to {', '.join(call.parts)}."


def _places(calls: Sequence[ExplainedCall]) -> Iterator[str]:
  counts = collections.Counter((call.source, call.loops) for call in calls)
  for (source, loops), count in counts.items():
    if source or loops or len(calls) > 1:
      yield "  " + ", in ".join([at(count_of(count, "call"), source), *reversed(loops)])
