"""Puts one node in the place of each stretch that is worth a region."""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Sequence

from jax_linalg._jax import meshes
from jax_linalg._jax.graphs import Graph, Node
from jax_linalg._jax.programs import Lowering
from jax_linalg._lowering import recorder
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.shardings import Shardings, shardings_of
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.call import Region
from jax_linalg._regions.compile import Compiled, compile_stretch
from jax_linalg._regions.costs.gpu import GpuJudge
from jax_linalg._regions.costs.judges import CpuJudge, Judge
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.ir.program import TooLarge
from jax_linalg._regions.planning import memory
from jax_linalg._regions.planning.budget import Budget
from jax_linalg._regions.planning.decisions import Decisions
from jax_linalg._regions.planning.endings import endings
from jax_linalg._regions.planning.links import is_floating
from jax_linalg._regions.planning.planner import Place, Plan, Planner
from jax_linalg._regions.planning.stretches import Owner, Slot, Stretches, in_order
from jax_linalg._regions.planning.votes import find_votes
from jax_linalg._regions.targets import Target

_LEAST_SHARE = 0.001  # Of the whole program's time. A batch that gains less is not worth compiling.


def with_regions(graph: Graph, lowering: Lowering, target: Target) -> Graph:
  axes = Axes(graph.nodes, target)
  find_votes(graph, axes)
  work = XlaWork(axes)
  work.add(graph.nodes, graph.outputs)
  judge = GpuJudge(axes, work) if target.has_teams else CpuJudge(axes, work, target.prices)
  least_gain = max(judge.least_gain, _LEAST_SHARE * sum(map(judge.time_in_xla, graph.nodes)))
  shardings: Shardings | None = Shardings()
  if lowering.device_count != 1:
    shardings = shardings_of(graph, axes, list(meshes.annotations(graph, lowering)))
  decisions = Decisions(graph, Place(shardings), axes, judge)
  finder = _Finder(axes, judge, Planner(axes, judge, least_gain), decisions)
  rewritten = finder.rewritten(graph, decisions.place)
  recorder.note_planning(decisions)
  return rewritten


class _Failure(enum.Enum):
  NO_GAIN = enum.auto()
  TOO_LARGE = enum.auto()


class _Finder:
  def __init__(self, axes: Axes, judge: Judge, planner: Planner, decisions: Decisions) -> None:
    self._axes, self._judge, self._planner = axes, judge, planner
    self._decisions = decisions
    self._budget = Budget(judge.work)
    self._verdicts: dict[tuple[object, ...], Compiled | _Failure] = {}

  def rewritten(self, graph: Graph, place: Place) -> Graph:
    plan = self._planner.plan(graph, place)
    while True:
      regions, outside = self._regions_of(plan, graph)
      if not (lost := [node for node in outside if node in plan.origins]):
        break
      # A node was split for a region that did not form. Another batch may yet hold it.
      self._planner.refused.update((plan.origins[node], plan.batches[node]) for node in lost)
      plan = self._planner.plan(graph, place, afresh=True)
    held = [x for node in regions.values() for x in node.params["region"].stretch.nodes]
    if regions and not self._judge.is_worth_the_risk(held, outside):
      regions = {}
    ordered = in_order(outside, regions) if regions else graph.nodes
    self._decisions.nodes[graph] = ordered
    nodes = [
      node.replace(bodies=[self.rewritten(body, place.within(node)) for body in node.bodies])
      if node.bodies
      else node
      for node in ordered
    ]
    return dataclasses.replace(graph, nodes=nodes, is_rewritten=graph.is_rewritten or bool(regions))

  def _regions_of(self, plan: Plan, graph: Graph) -> tuple[dict[Slot, Node], Sequence[Node]]:
    """The node of each region, and the nodes that stay outside."""
    if not plan.batches:
      return {}, plan.nodes
    by_gain = list(dict.fromkeys(plan.batches.values()))
    owner_of = {batch: Owner((len(by_gain) - i,), batch) for i, batch in enumerate(by_gain)}
    owners = {node: owner_of[batch] for node, batch in plan.batches.items()}
    while True:
      stretches, outside = self._worthwhile(
        Stretches(plan.nodes, graph.outputs, owners, self._axes)
      )
      too_large = [x for x in stretches.values() if self._verdict(x) is _Failure.TOO_LARGE]
      if not too_large:
        break
      for stretch in too_large:
        self._decisions.too_large.update(stretch.nodes)
        _halve(stretch, owners)
    regions = {}
    for slot, stretch in stretches.items():
      compiled = self._verdict(stretch)
      assert isinstance(compiled, Compiled)
      why_it_ends = functools.partial(
        endings, stretch, stretches.values(), plan.nodes, self._decisions.too_large
      )
      regions[slot] = Region(stretch, compiled, why_it_ends).as_node()
    return regions, outside

  def _worthwhile(self, candidates: Stretches) -> tuple[dict[Slot, Stretch], list[Node]]:
    dropped: set[Slot] = set()
    while True:
      stretches, outside = candidates.without(dropped)
      losing = {slot for slot, x in stretches.items() if self._verdict(x) is _Failure.NO_GAIN}
      if not losing:
        return stretches, outside
      dropped |= losing

  def _verdict(self, stretch: Stretch) -> Compiled | _Failure:
    if (key := (stretch.batch, *stretch.nodes, *stretch.outputs)) not in self._verdicts:
      self._verdicts[key] = self._try_to_compile(stretch)
    return self._verdicts[key]

  def _try_to_compile(self, stretch: Stretch) -> Compiled | _Failure:
    batch, judge = stretch.batch, self._judge
    if batch.shardings.mesh and not all(
      meshes.has_type_for(x, batch.layout_of(x)) for x in stretch.outputs
    ):
      return _Failure.NO_GAIN
    working = (node for node in stretch.nodes if not is_floating(node, self._axes))
    if sum(judge.gain(node, batch) for node in working) <= judge.time_of_call():
      return _Failure.NO_GAIN
    return self._compile_and_judge(stretch, self._budget.for_stretch(stretch))

  def _compile_and_judge(self, stretch: Stretch, budget: float) -> Compiled | _Failure:
    try:
      compiled = compile_stretch(stretch, budget)
    except TooLarge:
      return _Failure.TOO_LARGE
    if memory.takes_too_much(stretch, compiled, self._judge.work.fusions.stored):
      return _Failure.TOO_LARGE
    if stretch.is_forced or self._judge.accepts(stretch, compiled):
      self._budget.spend(stretch, compiled)
      return compiled
    # On a GPU, the interpreter's teams may win where one thread for each example does not.
    in_teams = self._compile_and_judge(stretch, budget=0) if compiled.layout else None
    return in_teams if isinstance(in_teams, Compiled) else _Failure.NO_GAIN


def _halve(stretch: Stretch, owners: dict[Node, Owner]) -> None:
  """Gives each half of the stretch's arrays an owner of its own. A single node loses its owner."""
  nodes = [node for node in stretch.nodes if node in owners]
  if len(nodes) == 1:
    del owners[nodes[0]]
    return
  before = list(itertools.accumulate(sum(map(stretch.batch.size_of, x.outputs)) for x in nodes))
  middle = min(range(1, len(nodes)), key=lambda i: abs(2 * before[i - 1] - before[-1]))
  for i, node in enumerate(nodes):
    owners[node] = owners[node].half(i >= middle)
