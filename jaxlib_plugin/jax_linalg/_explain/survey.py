"""Goes through a lowered program, and adds up what the plugin runs and what it leaves to XLA."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jax_linalg._explain import places, wording
from jax_linalg._explain.diagnosis import Diagnosis, has_only_long_axes
from jax_linalg._explain.estimates import Estimates
from jax_linalg._explain.findings import ExplainedLoop, Obstacle, Overview
from jax_linalg._jax import expansions
from jax_linalg._jax.graphs import LOOPS, Graph, Node
from jax_linalg._jax.reading import read_graph
from jax_linalg._lowering.recorder import Record, Recording
from jax_linalg._plugin import failure, switches
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.call import TARGET, Region
from jax_linalg._regions.costs.judges import CpuJudge
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.planning.decisions import Decisions
from jax_linalg._regions.planning.endings import name_of
from jax_linalg._regions.planning.links import is_floating
from jax_linalg._regions.planning.planner import Place
from jax_linalg._regions.targets import target_of
from jax_linalg._routing import equations
from jax_linalg.ops import OpCall


class _Cause(NamedTuple):
  """Why XLA runs a node. `is_general` says that the reason is not about the culprit's own kind."""

  culprit: Node
  reason: str
  is_general: bool = False
  keeps_a_loop: bool = False


@dataclasses.dataclass
class _Tally:
  """The time that is put down to one obstacle, and the cause that adds most to it."""

  cause: _Cause
  time: float = 0
  most: float = 0


class Survey:
  """Times are those of the whole program.

  Args:
    recording: that of the program's lowering.
    jaxpr: the program as it was traced.
    platform: the one that it was lowered for.
    why_no_regions: a reason that holds for the whole program, if there is one.
  """

  def __init__(
    self, recording: Recording, jaxpr: Any, platform: str, why_no_regions: str | None
  ) -> None:
    self._platform, self._why_no_regions = platform, why_no_regions
    self._numbers = {x.equation.params["region"]: i for i, x in enumerate(recording.regions, 1)}
    self._records = {_signature(x.call): x for x in recording.records if x.region is None}
    self._served = {_signature(x.call) for x in recording.records if x.kernel and x.region is None}
    self._decisions: Decisions = recording.planning or _without_regions(jaxpr, platform)
    self._diagnosis = Diagnosis(self._decisions, self._numbers) if recording.planning else None
    self._estimates = Estimates(self._decisions.axes, self._decisions.judge.work)

    self._stock_time = 0.0
    self._time = 0.0  # With the plugin.
    self._stock_times_of_ours: dict[int | None, float] = collections.defaultdict(
      float
    )  # By region.
    self._tallies: dict[tuple[Any, ...], _Tally] = {}
    self._loops: list[tuple[float, ExplainedLoop]] = []
    for node in self._nodes_of(self._decisions.graph):
      self._visit(node, self._decisions.place, 1, None)

  def overview(self, notes: Sequence[str]) -> Overview:
    loops = [loop for _, loop in sorted(self._loops, key=lambda pair: -pair[0])]
    tallies = sorted(self._tallies.values(), key=lambda tally: -tally.time)
    share = sum(self._stock_times_of_ours.values()) / (self._stock_time or 1)
    return Overview(share, loops, list(map(self._obstacle, tallies)), notes)

  def shares_of_regions(self) -> Mapping[int, float]:
    total = self._stock_time or 1
    return {n: self._stock_times_of_ours[n] / total for n in self._numbers.values()}

  def _nodes_of(self, graph: Graph) -> list[Node]:
    """With its regions. One that was planned but never lowered is given as the nodes it held."""
    nodes: list[Node] = []
    for node in self._decisions.nodes.get(graph, graph.nodes):
      is_lost = node.name == TARGET and node.params["region"] not in self._numbers
      nodes += node.params["region"].stretch.nodes if is_lost else [node]
    return nodes

  def _regions_in(self, node: Node) -> list[Region]:
    if node.name == TARGET:
      return [node.params["region"]]
    inner = (x for body in node.bodies for x in self._nodes_of(body))
    return [region for x in inner for region in self._regions_in(x)]

  def _visit(self, node: Node, place: Place, runs: float, around: _Cause | None) -> None:
    """`around` is the step that keeps a loop around the node out of a region, if one does."""
    if node.name == TARGET:
      self._add_region(node.params["region"], runs, around)
    elif node.name in LOOPS:
      self._add_loop(node, place, runs, around)
    elif node.bodies:
      self._visit_bodies(node, place, runs, around)
    elif self._has_our_kernel(node):
      self._add_ours(
        None, runs * self._estimates.in_stock(node), runs * self._estimates.alone(node)
      )
    elif time := runs * self._estimates.in_stock(node):
      self._add_xlas(self._cause_of_step(node, place, around), time)

  def _visit_bodies(self, node: Node, place: Place, runs: float, around: _Cause | None) -> None:
    for body in node.bodies:
      for inner in self._nodes_of(body):
        self._visit(inner, place.within(node), runs * self._estimates.runs_of(inner, node), around)

  def _add_region(self, region: Region, runs: float, around: _Cause | None) -> None:
    steps = (step for node in region.stretch.nodes for step in self._estimates.steps_of(node, runs))
    stock_time = sum(time for _, time in steps)
    self._add_ours(self._numbers[region], stock_time, runs * self._estimates.of_region(region))
    if around:  # A region around the loop would be entered only once.
      self._blame(around, runs * self._estimates.of_entering(region))

  def _add_loop(self, loop: Node, place: Place, runs: float, around: _Cause | None) -> None:
    regions, before = self._regions_in(loop), self._time
    cause = self._cause_of_loop(loop, place, regions)
    around = cause if cause.keeps_a_loop else around
    self._add_xlas(around or cause, runs * self._estimates.in_stock(loop))
    self._visit_bodies(loop, place, runs, around)
    reason = cause.reason
    if cause.culprit.equation is not loop.equation:
      step = wording.at(_step_name(cause.culprit), places.source_of(cause.culprit.chain))
      reason = f"of {step}: {reason}"
    numbers = tuple(sorted(self._numbers[region] for region in regions))
    explained = ExplainedLoop(_step_name(loop), places.source_of(loop.chain), reason, numbers)
    self._loops.append((self._time - before, explained))

  def _add_ours(self, region: int | None, stock_time: float, time: float) -> None:
    self._stock_times_of_ours[region] += stock_time
    self._stock_time += stock_time
    self._time += time

  def _add_xlas(self, cause: _Cause, time: float) -> None:
    self._stock_time += time
    self._time += time
    self._blame(cause, time)

  def _blame(self, cause: _Cause, time: float) -> None:
    """All nodes with one general reason are one obstacle. So are the like nodes of one line."""
    key: tuple[Any, ...] = (cause.reason,)
    if not cause.is_general:
      key += (name_of(cause.culprit), places.source_of(cause.culprit.chain))
    tally = self._tallies.setdefault(key, _Tally(cause))
    tally.time += time
    if time > tally.most and cause.keeps_a_loop >= tally.cause.keeps_a_loop:
      tally.cause, tally.most = cause, time

  def _cause_of_loop(self, loop: Node, place: Place, regions: Sequence[Region]) -> _Cause:
    steps = list(self._estimates.steps_of(loop))
    large = [(time, x) for x, time in steps if self._estimates.has_large_matrices(x)]
    if 2 * sum(time for time, _ in large) > sum(time for _, time in steps):
      _, slowest = max(large, key=lambda pair: pair[0])
      return _Cause(slowest, wording.LARGE_MATRICES, is_general=True)
    cause = self._cause(loop, place, [region.stretch.batch.classes for region in regions])
    is_one_step = not cause.is_general and cause.reason != wording.PART_OF_A_LOOP
    return cause._replace(keeps_a_loop=is_one_step)

  def _cause_of_step(self, node: Node, place: Place, around: _Cause | None) -> _Cause:
    if around and around.culprit.equation is node.equation:
      return around
    call = self._call_of(node)
    record: Record | None = self._records.get(_signature(call)) if call else None
    is_off = bool(call and switches.reason_off(call.op.name, node.marks))
    if self._estimates.has_large_matrices(node) and not is_off:
      return _Cause(node, wording.LARGE_MATRICES, is_general=True)
    if record and record.reason and not record.call.op.is_everywhere:
      return _Cause(node, wording.clause_for(record.reason))
    cause = self._cause(node, place)
    return around if around and cause.is_general else cause

  def _cause(self, node: Node, place: Place, batches: Sequence[Any] = ()) -> _Cause:
    if reason := self._why_no_regions:
      return _Cause(node, f"no regions form, as {reason}", is_general=True)
    if reason := switches.reason_off("region", node.marks):
      return _Cause(node, f"regions are {reason}", is_general=True)
    if self._diagnosis is None:
      reason = wording.LONG_ARRAYS if has_only_long_axes(node) else wording.LITTLE_WORK
      return _Cause(node, reason, is_general=True)
    floats = is_floating(node, self._decisions.axes)  # It goes wherever its readers go.
    if not floats and (objection := self._diagnosis.objection(node, place, batches)):
      is_general = objection.reason == wording.UNKNOWN_SHARDING
      return _Cause(objection.culprit, wording.clause_for(objection.reason), is_general)
    return _Cause(node, self._diagnosis.why_no_gain(node), is_general=True)

  def _has_our_kernel(self, node: Node) -> bool:
    call = self._call_of(node)
    if call is None or switches.reason_off(call.op.name, node.marks):
      return False
    return _signature(call) in self._served

  def _call_of(self, node: Node) -> OpCall | None:
    operands, results = ([value.aval for value in side] for side in (node.inputs, node.outputs))
    return equations.call_of(node.primitive, node.params, operands, results, {}, self._platform)

  def _obstacle(self, tally: _Tally) -> Obstacle:
    culprit, reason, _, keeps_a_loop = tally.cause
    advice = wording.advice_for(reason, keeps_a_loop=keeps_a_loop)
    share = tally.time / (self._time or 1)
    return Obstacle(_step_name(culprit), places.source_of(culprit.chain), reason, advice, share)


def _without_regions(jaxpr: Any, platform: str) -> Decisions:
  """Stands in for the decisions on a program that the region pass has let through unread."""
  jaxpr = expansions.without_high_level_primitives(jaxpr)
  graph = read_graph(jaxpr, platform, is_split=False, screen=failure.reraise_interruption)
  axes = Axes(graph.nodes, target_of(platform))
  work = XlaWork(axes)
  work.add(graph.nodes, graph.outputs)
  return Decisions(graph, Place(None), axes, CpuJudge(axes, work, axes.target.prices))


def _signature(call: OpCall) -> tuple[Any, ...]:
  """What tells a node's record. Their equations may differ, since lowering traces some anew."""
  return call.op.name, *((operand.shape, operand.dtype) for operand in call.operands)


def _step_name(node: Node) -> str:
  return places.name_of_loop(node.equation) if node.name in LOOPS else f"`{name_of(node)}`"
