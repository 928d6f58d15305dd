"""Cuts a list of nodes into the stretches that keep the examples of one batch apart.

A stretch starts at seeds. It takes in what follows from them, and then what only it needs. It must
not both feed a node outside and depend on it, so each value has a *stage*: how often the paths to
it have left a stretch. Each stage has one.
"""

import collections
import math
from collections.abc import Collection, Sequence

from jax_linalg._jax.graphs import LOOPS, Graph, Node, Value
from jax_linalg._regions.batch import Batch
from jax_linalg._regions.rules import Kind, control
from jax_linalg._regions.seeds import seeds_in
from jax_linalg._regions.translation import Stretch

_OUTSIDE = -1


class Stages:
  """The stretches of a batch, and the nodes that stay outside them.

  Args:
    cuts: nodes that are not to share a stretch with any earlier seed, nor to be drawn into one.
    refused: nodes that are to stay outside.
  """

  def __init__(
    self, batch: Batch, graph: Graph, cuts: Collection[Node] = (), refused: Collection[Node] = ()
  ) -> None:
    self._batch, self._nodes, self._outputs = batch, graph.nodes, graph.outputs
    self._cuts, self._refused = cuts, refused
    self._members = {node for node in graph.nodes if node not in refused and self._can_join(node)}
    self._stage_of: dict[Node, int] = {}  # For the seeds, and for what follows from them.
    self._find_stages()

  def objection_to(self, node: Node) -> tuple[Node, str]:
    """Why a node that reads the result of a stretch is not part of it."""
    if objection := self._batch.objection(node):
      return objection
    if node in self._cuts or node in self._refused:
      return node, "the region would need too much scratch memory"
    if node not in self._members:
      return node, "it does not keep the region's batch"
    return node, "it needs a value that is computed after the region"

  def split(self, dropped: Collection[int]) -> tuple[dict[int, Stretch], list[Node]]:
    """The stretch of each stage that is not dropped, and the other nodes. Some may be in both."""
    users: dict[Value, set[int]] = collections.defaultdict(set)
    for value in self._outputs:
      users[value].add(_OUTSIDE)
    held: dict[int, list[Node]] = collections.defaultdict(list)
    exported: dict[int, list[Value]] = collections.defaultdict(list)
    for node in reversed(self._nodes):
      wanted_by = set().union(*(users[value] for value in node.outputs))
      own = self._stage_of.get(node)
      places = self._places(node, None if own in dropped else own, wanted_by)
      for place in places:
        held[place].append(node)
        for value in node.inputs:
          users[value].add(place)
      if len(places) == 1:
        exported[min(places)] += [value for value in node.outputs if users[value] - places]
    outside = held.pop(_OUTSIDE, [])[::-1]
    stretches = {
      stage: Stretch(self._batch, nodes[::-1], exported[stage][::-1])
      for stage, nodes in held.items()
    }
    return stretches, outside

  def _places(self, node: Node, own: int | None, wanted_by: set[int]) -> set[int]:
    """The stretches that compute the node, given its own and those that read its results."""
    if not wanted_by:
      return {_OUTSIDE} if node.has_effects else set()
    axes, is_member = self._batch.axes, node in self._members
    is_constant = node in axes.constant_nodes and not self._batch.objection(node)
    if node in self._cuts or ((is_member or is_constant) and self._leaving(node)):
      return {_OUTSIDE if own is None else own}
    is_free = is_constant or (is_member and axes.rules[node].kind is Kind.RENAMES)
    if own is not None:
      spreads = sum(v.size for v in node.outputs) > sum(v.size for v in node.inputs)
      return wanted_by if is_free and spreads else {own}
    return wanted_by if is_free or (is_member and len(wanted_by) == 1) else {_OUTSIDE}

  def _can_join(self, node: Node) -> bool:
    batch = self._batch
    if not any(map(batch.spans, (*node.outputs, *node.inputs))) or batch.objection(node):
      return False
    if node.name == "cond" and not all(body.nodes for body in node.bodies):
      return False  # XLA passes operands through such a branch for nothing.
    if not batch.classes and node.name in LOOPS:
      return self._is_seed(node)  # XLA may compile any other into one function.
    return bool(node.bodies) or bool(self._leaving(node)) or all(map(batch.spans, node.outputs))

  def _leaving(self, node: Node) -> set[Value]:
    """The results that no node of the same stretch can read: sums over the batch, and series."""
    series = filter(self._batch.is_too_long_to_hold, control.scanned_values(node))
    return self._batch.partial_sums(node).union(series).intersection(node.outputs)

  def _is_seed(self, node: Node) -> bool:
    return any(seed.serves(self._batch.classes) for seed in seeds_in(node, self._batch.axes))

  def _find_stages(self) -> None:
    # For a value, the first stage whose stretch may read it, and that of the stretch it comes from.
    earliest: dict[Value, int] = {}
    source: dict[Value, int] = {}
    floor = latest = of_effects = 0
    for node in self._nodes:
      if node in self._cuts:
        floor = latest + 1
      stage = max((earliest.get(value, 0) for value in node.inputs), default=0)
      follows = any(source.get(value) == stage for value in node.inputs)
      if node in self._members and (self._is_seed(node) or (follows and stage >= floor)):
        stage = self._stage_of[node] = max(stage, floor)
        latest = max(latest, stage)
        leaving = self._leaving(node)
        for value in node.outputs:
          if value in leaving:
            earliest[value] = stage + 1
          else:
            earliest[value] = source[value] = stage
        continue
      stage += follows
      if node.has_effects:
        stage = of_effects = max(stage, of_effects)
      earliest.update(dict.fromkeys(node.outputs, stage))


def in_order(outside: Sequence[Node], regions: dict[int, Node]) -> list[Node]:
  """Puts the node of each stage's region among the others. Effects keep their order."""
  after = {value: stage + 1 for stage, node in regions.items() for value in node.outputs}
  keys = {node: (stage, math.inf) for stage, node in regions.items()}
  of_effects = 0
  for place, node in enumerate(outside):
    stage = max((after.get(value, 0) for value in node.inputs), default=0)
    if node.has_effects:
      stage = of_effects = max(stage, of_effects)
    after.update(dict.fromkeys(node.outputs, stage))
    keys[node] = (stage, place)
  return sorted(keys, key=keys.__getitem__)
