"""Chooses the regions of a program, and puts one node in the place of each."""

import itertools
from collections.abc import Iterator, Sequence

from jax_linalg._jax.graphs import Graph, Node, is_manual
from jax_linalg._plugin import switches
from jax_linalg._regions import cost, interpreter, on_gpu
from jax_linalg._regions.axes import Axes, AxisClass
from jax_linalg._regions.batch import Batch
from jax_linalg._regions.builder import TooLarge
from jax_linalg._regions.encoding import Program, encode
from jax_linalg._regions.masked_loops import find_local_votes
from jax_linalg._regions.region import Ending, region_node
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.seeds import seeds_in
from jax_linalg._regions.stretches import Stages, in_order
from jax_linalg._regions.translation import Stretch

Classes = tuple[AxisClass, ...]


def form_regions(graph: Graph, is_whole: bool) -> None:
  """Rewrites a graph. Regions form only where each device has the whole of every array."""
  axes = Axes(graph)
  find_local_votes(graph, axes)
  _Finder(axes).rewrite(graph, is_whole)


class _Finder:
  def __init__(self, axes: Axes) -> None:
    self._axes = axes
    self._batches: dict[Classes, Batch] = {}

  def rewrite(self, graph: Graph, is_whole: bool) -> None:
    tried: set[Classes] = set()
    while is_whole and (choices := self._next_choices(graph, tried)):
      savings = {batch: self._saving(graph, batch) for batch in map(self._batch, choices)}
      best = max(savings, key=savings.__getitem__)
      tried.update(batch.classes for batch in savings if batch is best or savings[batch] <= 0)
      if savings[best] > 0:
        self._form(graph, best)
    for node in graph.nodes:  # What did not join a region whole may hold some.
      for body in () if node.is_placed else node.bodies:
        self.rewrite(body, is_whole or (node.name == "shard_map" and is_manual(node)))

  def _batch(self, classes: Classes) -> Batch:
    return self._batches.setdefault(classes, Batch(self._axes, classes))

  def _next_choices(self, graph: Graph, tried: set[Classes]) -> list[Classes]:
    """The batches that could serve the largest seed. Lanes span nested batches, or one of them."""
    seeds = [seed for node in graph.nodes for seed in seeds_in(node, self._axes)]
    for seed in sorted(seeds, key=lambda seed: (not seed.classes, -seed.size)):
      own = self._subsets(seed.classes) if seed.classes else [(), *zip(seed.beside)]
      if choices := [choice for choice in own if choice not in tried]:
        return choices
    return []

  def _subsets(self, classes: Classes) -> Iterator[Classes]:
    """An axis is never left to run within an example while a much shorter one fills the lanes."""
    sizes = [self._axes.sizes[one] for one in classes]
    yield from (
      (one,) for one, size in zip(classes, sizes, strict=True) if size >= min(max(sizes), 16)
    )
    if 1 < len(classes) <= interpreter.MOST_BATCH_AXES:
      yield classes

  def _saving(self, graph: Graph, batch: Batch) -> float:
    stretches, _ = Stages(batch, graph).split(())
    savings = map(_saving_of, stretches.values())
    total = sum(max(saving, 0) for saving in savings)
    return total + sum(len(stretch.nodes) for stretch in stretches.values() if _is_forced(stretch))

  def _form(self, graph: Graph, batch: Batch) -> None:
    cuts: set[Node] = set()
    refused: set[Node] = set()
    programs: dict[tuple[object, ...], Program] = {}
    while True:
      stages = Stages(batch, graph, cuts, refused)
      stretches, outside = self._worthwhile(stages)
      try:
        for stretch in stretches.values():
          if (key := (*stretch.nodes, *stretch.outputs)) not in programs:
            programs[key] = encode(stretch, _pack_cycles(stretch))
        break
      except TooLarge:
        if cut := _middle(stretch, cuts):
          cuts.add(cut)
        else:
          refused.update(_working(stretch) or stretch.nodes)
    if not stretches:
      return
    regions = {}
    for stage, stretch in stretches.items():
      program = programs[(*stretch.nodes, *stretch.outputs)]
      regions[stage] = region_node(stretch, program, _endings(stretch, stages, outside))
    graph.nodes, graph.is_rewritten = in_order(outside, regions), True
    self._axes.reasons.update(dict.fromkeys(regions.values(), "it is a region of another batch"))

  def _worthwhile(self, stages: Stages) -> tuple[dict[int, Stretch], list[Node]]:
    dropped: set[int] = set()
    while True:
      stretches, outside = stages.split(dropped)
      losing = {
        stage
        for stage, stretch in stretches.items()
        if not (_is_forced(stretch) or _saving_of(stretch) > 0)
      }
      if not losing:
        return stretches, outside
      dropped |= losing


def _is_forced(stretch: Stretch) -> bool:
  nodes = (node for outer in stretch.nodes for node in outer.walk())
  return any(switches.is_forced("region", node.marks) for node in nodes)


def _saving_of(stretch: Stretch) -> float:
  return on_gpu.saving(stretch) if stretch.is_on_gpu else cost.saving(stretch)


def _pack_cycles(stretch: Stretch) -> float:
  return 0 if stretch.is_on_gpu else cost.nominal_pack_cycles(stretch)


def _working(stretch: Stretch) -> list[Node]:
  axes = stretch.batch.axes
  computing = (node for node in stretch.nodes if axes.rules[node].kind is not Kind.RENAMES)
  return [node for node in computing if node not in axes.constant_nodes]


def _middle(stretch: Stretch, cuts: set[Node]) -> Node | None:
  """Where to cut a stretch, so that each side computes about half of its arrays."""
  batch, working = stretch.batch, _working(stretch)
  sizes = (sum(map(batch.size_of, node.outputs)) for node in working)
  before = [0, *itertools.accumulate(sizes)]
  candidates = [i for i in range(1, len(working)) if working[i] not in cuts]
  return (
    working[min(candidates, key=lambda i: abs(2 * before[i] - before[-1]))] if candidates else None
  )


def _endings(stretch: Stretch, stages: Stages, outside: Sequence[Node]) -> list[Ending]:
  """The nodes that read a region's results, looking through those that only rearrange them."""
  batch, reached, endings = stretch.batch, set(stretch.outputs) - stretch.partial_sums, []
  for node in outside:
    if reached.isdisjoint(node.inputs):
      continue
    rule = batch.axes.rules.get(node)
    if rule and rule.kind is Kind.RENAMES and not batch.objection(node):
      reached.update(node.outputs)
    else:
      endings.append(Ending(*stages.objection_to(node)))
  return endings
