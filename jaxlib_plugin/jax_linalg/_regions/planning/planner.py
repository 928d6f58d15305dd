"""Gives each node of a graph the batch that is to hold it, or none. It compiles nothing."""

import collections
import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Sequence

from jax_linalg._jax.graphs import Graph, Node, is_manual
from jax_linalg._regions.analysis.axes import Axes, AxisClass
from jax_linalg._regions.analysis.batch import FULL_PACK, Batch
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.analysis.splitting import Splitter, needs_a_region
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.costs.judges import Judge
from jax_linalg._regions.planning.links import Links, is_floating
from jax_linalg._regions.planning.nominations import Classes, nominations
from jax_linalg._regions.planning.selection import select

# Holding a loop whole is preferred if it gains nearly as much as regions in its body would.
_NEARLY = 0.99
# Those are not even planned if holding it fills a pack, and saves this share of its time.
_CLEAR_SHARE = 0.7


@dataclasses.dataclass
class Plan:
  """Attributes:
  nodes: those of the graph, with each one that had to be split replaced by its pieces.
  batches: that of each node which is to be held. Those that gain most come first.
  origins: for each piece of a split node that a region must hold, that node.
  gain: in one run of the graph, with that of the regions in the bodies of other nodes.
  """

  nodes: list[Node]
  batches: dict[Node, Batch] = dataclasses.field(default_factory=dict)
  origins: dict[Node, Node] = dataclasses.field(default_factory=dict)
  gain: float = 0


@dataclasses.dataclass(frozen=True)
class Place:
  """What surrounds a graph.

  Attributes:
    shardings: None if it is unknown how its arrays are split among devices.
    passes: how often it runs.
  """

  shardings: Shardings | None
  passes: float = 1

  def within(self, node: Node) -> "Place":
    if node.is_placed:
      return Place(None)
    if node.name == "shard_map":
      return Place(Shardings() if is_manual(node) else None, self.passes)
    return Place(self.shardings, self.passes * passes_of(node))


class Planner:
  """Attributes:
  refused: the nodes that a batch has turned out not to hold.
  """

  def __init__(self, axes: Axes, judge: Judge, least_gain: float) -> None:
    self.refused: set[tuple[Node, Batch]] = set()
    self._axes, self._judge, self._least_gain = axes, judge, least_gain
    self._batches: dict[tuple[Classes, bool], Batch] = {}
    self._splitters: dict[Batch, Splitter] = {}
    self._plans: dict[Graph, Plan] = {}
    self._forgone: dict[
      tuple[Node, Batch], float
    ] = {}  # The gain of regions in a held node's bodies.
    self._nominations: dict[Node, Iterable[Classes]] = {}

  def plan(self, graph: Graph, place: Place, *, afresh: bool = False) -> Plan:
    if afresh or graph not in self._plans:
      plan = self._plans[graph] = Plan(list(graph.nodes))
      if place.shardings:
        pieces = self._assign_batches(plan, graph, place, plan.nodes)
        self._assign_batches(plan, graph, place, pieces)
        self._assign_one_example(plan, graph, place)
      plan.gain += sum(self._gain_within(x, place) for x in plan.nodes if x not in plan.batches)
    return self._plans[graph]

  def _gain_within(self, node: Node, place: Place) -> float:
    """That of the regions in the bodies of a node that is left to XLA."""
    gains = [self.plan(body, place.within(node)).gain for body in node.bodies]
    return passes_of(node) * (min(gains) if node.name == "cond" else sum(gains))

  def _open_nodes(self, plan: Plan, nodes: Iterable[Node]) -> list[Node]:
    """What XLA would take out of its loop stays outside regions, so that it still can."""
    return [
      node
      for node in nodes
      if node in self._axes.rules
      and node not in plan.batches
      and node not in self._judge.work.hoisted
      and not is_floating(node, self._axes)
    ]

  def _assign_batches(
    self, plan: Plan, graph: Graph, place: Place, nominating: Sequence[Node]
  ) -> list[Node]:
    """Takes the batch that gains most, then the next, and so on. It returns the new pieces."""
    weights: dict[Classes, dict[Node, float]] = collections.defaultdict(dict)
    for node in self._open_nodes(plan, nominating):
      if node not in self._nominations:
        self._nominations[node] = nominations(node, self._axes, self._judge)
      for classes in self._nominations[node]:
        weights[classes][node] = self._judge.most_gain(node)
    if not weights:
      return []
    links, touching = Links(plan.nodes, graph.outputs, self._axes), self._nodes_by_class(plan)
    chosen: dict[Node, Batch] = {}
    # A choice waits first by the most that it could gain, and then by what it does gain.
    order = itertools.count()
    queue: list[tuple[float, int, Classes, list[Node] | None]]
    queue = sorted((-sum(x.values()), next(order), classes, None) for classes, x in weights.items())
    while queue and -queue[0][0] * place.passes >= self._least_gain:
      loss, _, classes, held = heapq.heappop(queue)
      batch = self._batch(classes, place)
      bound = sum(weight for node, weight in weights[classes].items() if node not in chosen)
      if batch is None or bound * place.passes < self._least_gain:
        continue
      if held is None and bound < -loss * _NEARLY:
        heapq.heappush(queue, (-bound, next(order), classes, None))
        continue
      gain, is_first_look = -loss, held is None
      if held is None or any(node in chosen for node in held):
        nodes = [
          node for node in min(map(touching.__getitem__, classes), key=len) if node not in chosen
        ]
        held, gain = self._select(nodes, batch, links, place)
      if is_first_look:
        heapq.heappush(queue, (-gain, next(order), classes, held))
      elif gain * place.passes >= self._least_gain:
        chosen |= dict.fromkeys(held, batch)
        plan.gain += gain + sum(self._forgone[node, batch] for node in held)
    return self._split(plan, chosen)

  def _assign_one_example(self, plan: Plan, graph: Graph, place: Place) -> None:
    nodes = [
      x for x in self._open_nodes(plan, plan.nodes) if x.bodies or all(y.is_small for y in x.values)
    ]
    if sum(map(self._judge.most_gain, nodes)) * place.passes < self._least_gain:
      return
    if batch := self._batch((), place):
      held, gain = self._select(nodes, batch, Links(plan.nodes, graph.outputs, self._axes), place)
      if gain * place.passes >= self._least_gain:
        plan.gain += gain + sum(self._forgone[node, batch] for node in held)
        self._split(plan, dict.fromkeys(held, batch))

  def _nodes_by_class(self, plan: Plan) -> dict[AxisClass | None, list[Node]]:
    touching = collections.defaultdict(list)
    for node in self._open_nodes(plan, plan.nodes):
      for one in {one for value in node.values for one in self._axes.of(value)}:
        touching[one].append(node)
    return touching

  def _batch(self, classes: Classes, place: Place) -> Batch | None:
    assert place.shardings
    if not place.shardings.allows(classes):
      return None
    if (key := (classes, place.shardings.mesh is None)) not in self._batches:
      batch = self._batches[key] = Batch(self._axes, classes, place.shardings)
      self._splitters[batch] = Splitter(batch)
    return self._batches[key]

  def _select(
    self, nodes: Sequence[Node], batch: Batch, links: Links, place: Place
  ) -> tuple[list[Node], float]:
    gains = ((node, self._gain_of_holding(node, batch, place)) for node in nodes)
    return select(
      {node: gain for node, gain in gains if gain is not None}, batch, links, self._judge
    )

  def _gain_of_holding(self, node: Node, batch: Batch, place: Place) -> float | None:
    """Beyond what regions in its bodies would gain. None if the batch cannot hold it."""
    if (node, batch) in self.refused or not any(map(batch.spans, node.values)):
      return None
    judge, (pieces, main) = self._judge, self._splitters[batch].pieces_of(node)
    if not all(
      _can_hold(piece, batch) for piece in pieces if piece is main or needs_a_region(piece)
    ):
      return None
    if pieces != [node]:
      judge.work.add(pieces, node.outputs)
    if main is node or self._axes.admission.is_forced(node):
      gain = judge.gain(node, batch)
    else:
      gain = judge.gain(main, batch) + min(
        judge.time_in_xla(node) - sum(map(judge.time_in_xla, pieces)), 0
      )
      gain += sum(self._gain_within(piece, place) for piece in pieces if piece is not main)
    is_clearly_best = batch.count >= FULL_PACK and gain >= _CLEAR_SHARE * judge.time_in_xla(node)
    self._forgone[node, batch] = 0 if is_clearly_best else _NEARLY * self._gain_within(node, place)
    return gain - self._forgone[node, batch]

  def _split(self, plan: Plan, chosen: dict[Node, Batch]) -> list[Node]:
    """Enters the chosen nodes in the plan. It returns those of their pieces that are still open."""
    pieces_of, still_open = {}, []
    for node, batch in chosen.items():
      pieces_of[node], main = self._splitters[batch].pieces_of(node)
      for piece in self._open_nodes(plan, pieces_of[node]):
        if piece is not node and (piece is main or needs_a_region(piece)):
          plan.origins[piece], plan.batches[piece] = node, batch
        elif piece is node or self._is_worth_holding(piece, batch):
          plan.batches[piece] = batch
        else:
          still_open.append(piece)
    plan.nodes = [piece for node in plan.nodes for piece in pieces_of.get(node, [node])]
    return still_open

  def _is_worth_holding(self, piece: Node, batch: Batch) -> bool:
    """It may lose a little, since leaving it out would move its results, and may cut the region."""
    if not _can_hold(piece, batch):
      return False
    moving = sum(self._judge.crossing(x, batch.size_of(x), batch) for x in piece.outputs)
    return self._judge.gain(piece, batch) + moving >= 0


def _can_hold(node: Node, batch: Batch) -> bool:
  if batch.objection(node) or not any(map(batch.spans, node.values)):
    return False
  return bool(node.bodies) or all(batch.spans(x) or batch.is_sum(x) for x in node.outputs)
