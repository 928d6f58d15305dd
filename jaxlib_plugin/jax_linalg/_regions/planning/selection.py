"""Among the nodes that one batch could hold, selects those that are worth holding.

It starts from all of them. Then it drops each group of nodes that gains less than it costs to move
the group's arrays in and out. The groups are those that large arrays tie together, so that regions
end where little passes. Last, it takes back the nodes whose absence would cut a region in two.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.costs.judges import Judge
from jax_linalg._regions.planning.links import Links
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import writes_in_place

_THRESHOLD_STEP = 8


def select(
  gains: Mapping[Node, float], batch: Batch, links: Links, judge: Judge
) -> tuple[list[Node], float]:
  """The nodes to hold, and what that gains in all."""
  selection = _Selection(gains, batch, links, judge)
  for group in selection.groups(lambda source: True, among=[x for x in gains if gains[x] < 0]):
    selection.drop_if_better(group)
  times = sorted(selection.crossings.values(), reverse=True)
  threshold = math.inf
  for time in [math.inf, *times]:
    if time <= threshold / _THRESHOLD_STEP:
      threshold = time
      for group in selection.groups(lambda source: selection.crossings[source] >= threshold):  # noqa: B023
        selection.drop_if_better(group)
  selection.take_back_bridges(judge.time_of_call())
  total = 0.0
  for group in selection.groups(lambda source: True):
    if not selection.drop_if_better(group, judge.time_of_call()):
      total += selection.worth_of(group) - judge.time_of_call()
  return list(selection.held), total


class _Selection:
  """Attributes:
  crossings: for each source that a node gives or reads, the time to move it in or out.
  """

  def __init__(self, gains: Mapping[Node, float], batch: Batch, links: Links, judge: Judge) -> None:
    self.held = dict(gains)
    self._gains, self._batch = gains, batch
    self.crossings: dict[Value, float] = {}
    self._sources: dict[Node, list[Value]] = {}
    self._ends: dict[Value, list[Node]] = {}  # The nodes among `gains` that give or read a source.
    self._end_counts: dict[Value, int] = {}  # Likewise, but with all others.
    self._held_ends: dict[Value, int] = {}
    entries: dict[Value, int] = {}
    for node in gains:
      touched = [(links.source_of(x), _entries_moved(node, x, batch)) for x in node.inputs]
      touched += [(x, _entries_moved(node, x, batch)) for x in node.outputs if links.readers[x]]
      self._sources[node] = [source for source, _ in touched if source]
      for source, count in touched:
        if source:
          self._ends.setdefault(source, []).append(node)
          entries[source] = entries.get(source, 0) + count
    for source, ends in self._ends.items():
      self.crossings[source] = judge.crossing(
        source, min(entries[source], batch.size_of(source)), batch
      )
      self._end_counts[source] = 1 + len(links.readers[source])
      self._held_ends[source] = len(ends)

  def groups(
    self, ties: Callable[[Value], bool], among: Collection[Node] | None = None
  ) -> Iterator[list[Node]]:
    """The held nodes, sorted into the sets that some sources tie together."""
    left, followed = dict.fromkeys(self.held if among is None else among), set()
    while left:
      group = [left.popitem()[0]]
      for node in group:  # It grows meanwhile.
        for source in self._sources[node]:
          if source not in followed and ties(source):
            followed.add(source)
            group += (x for x in self._ends[source] if left.pop(x, False) is None)
      yield group

  def worth_of(self, group: Collection[Node]) -> float:
    """What the total would lose without these nodes."""
    worth = sum(self.held[node] for node in group)
    for source, count in self._mentions(group).items():
      before, ends = self._held_ends[source], self._end_counts[source]
      worth += self.crossings[source] * ((before > count) - (before < ends))
    return worth

  def drop_if_better(self, group: Collection[Node], overhead: float = 0) -> bool:
    if self.worth_of(group) >= overhead:
      return False
    for source, count in self._mentions(group).items():
      self._held_ends[source] -= count
    for node in group:
      del self.held[node]
    return True

  def take_back_bridges(self, time_of_call: float) -> None:
    """A *bridge* is a dropped node that lies between held ones. All return, or none does."""
    if not (bridges := self._bridges()):
      return
    time_without = self._time_of_cuts(time_of_call)
    self.held.update((node, self._gains[node]) for node in bridges)
    for source, count in self._mentions(bridges).items():
      self._held_ends[source] += count
    self.drop_if_better(bridges, self._time_of_cuts(time_of_call) - time_without)

  def _bridges(self) -> list[Node]:
    after_held: set[Value] = set()
    for node in self._gains:
      if node in self.held or not after_held.isdisjoint(self._sources[node]):
        after_held.update(x for x in node.outputs if not self._batch.is_sum(x))
    before_held: set[Value] = set()
    bridges = []
    for node in reversed(list(self._gains)):
      is_bridge = any(x in after_held and x in before_held for x in node.outputs)
      if is_bridge and node not in self.held:
        bridges.append(node)
      if is_bridge or node in self.held:
        before_held.update(self._sources[node])
    return bridges

  def _time_of_cuts(self, time_of_call: float) -> float:
    """Held nodes fall into stages, and what one stage gives to a later one must leave and enter."""
    ready: dict[Value, int] = {}  # The first stage that can read each value.
    given_in: dict[Value, int] = {}
    cut: dict[Value, float] = {}
    for node in self._gains:
      stage = max((ready.get(source, 0) for source in self._sources[node]), default=0)
      if node in self.held:
        earlier = (x for x in self._sources[node] if given_in.get(x, stage) < stage)
        cut.update((x, 2 * self.crossings[x]) for x in earlier)
        given_in.update(dict.fromkeys(node.outputs, stage))
        ready.update((x, stage + self._batch.is_sum(x)) for x in node.outputs)
      else:
        follows_held = any(given_in.get(x) == stage for x in self._sources[node])
        ready.update(dict.fromkeys(node.outputs, stage + follows_held))
    return sum(cut.values()) + time_of_call * max(given_in.values(), default=0)

  def _mentions(self, group: Collection[Node]) -> dict[Value, int]:
    counts: dict[Value, int] = {}
    for node in group:
      for source in self._sources[node]:
        counts[source] = counts.get(source, 0) + 1
    return counts


def _entries_moved(node: Node, value: Value, batch: Batch) -> int:
  """The entries moved for an operand or a result. Indexing a table counts as work instead."""
  is_indexed = batch.axes.rules[node].kind is Kind.INDEXES
  if is_indexed and value is node.inputs[0] and not writes_in_place(node):
    return 0
  return 0 if (is_indexed or node.bodies) and batch.is_shared(value) else batch.size_of(value)
