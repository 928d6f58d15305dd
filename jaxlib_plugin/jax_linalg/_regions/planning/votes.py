"""Finds the loops that test the whole batch, and yet may end for each pack on its own.

Libraries write a `while` for many examples as "go on while `any(wants)`", and carry a flag that
masks each example's updates. That `any` is called a *vote*. A pack may leave such a loop once none
of its examples wants to go on, if it is proved that

1. a pass changes nothing that is read later for an example whose flag is clear, nor sets the flag;
2. the flag is set only while the example wants to go on, at first and after each pass.

The proofs translate parts of the loop and compare cells: equal cells hold equal values.
"""

import contextlib
from collections.abc import Sequence

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value, live_nodes
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.ir.program import BOOL, TooLarge
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, cells_of
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.translation.translator import Translator


def find_local_votes(graph: Graph, axes: Axes) -> None:
  """Adds to `axes.local_votes` the vote of each such loop in a graph and its bodies."""
  for node in graph.nodes:
    for body in node.bodies:
      find_local_votes(body, axes)
    if node.name == "while" and node in axes.rules and (vote := _vote_of(node.bodies[0], axes)):
      with contextlib.suppress(TooLarge):
        if _Proof(graph, node, vote, axes).holds():
          axes.local_votes.add(vote)


def _vote_of(test: Graph, axes: Axes) -> Node | None:
  """The node `any(wants)`, if the loop goes on while that and other conditions hold."""
  for vote in test.nodes:
    if vote.name != "reduce_or" or vote not in axes.rules:
      continue
    (wants,), (result,) = vote.inputs, vote.outputs
    if wants.dtype != BOOL or wants.size == 1 or result.shape:
      continue
    reached = {result}
    for node in test.nodes:
      if not reached.isdisjoint(node.inputs):
        is_scalar_truth = node.outputs[0].dtype == BOOL and not node.outputs[0].shape
        if node.name not in ("and", "copy", "convert_element_type") or not is_scalar_truth:
          return None
        reached.update(node.outputs)
    return vote if test.outputs[0] in reached else None
  return None


class _Proof:
  """Its example is one entry of `wants`."""

  def __init__(self, graph: Graph, node: Node, vote: Node, axes: Axes) -> None:
    self._graph, self._loop, self._axes = graph, Loop.of(node), axes
    self._test, self._body = node.bodies
    (self._wants,) = vote.inputs
    self._batch = Batch(axes, list({x for x in axes.of(self._wants) if x is not None}), Shardings())
    self._names = {"select_n", "and", *(node.name for node in self._test.nodes)}

  def holds(self) -> bool:
    carried = self._loop.carried
    if self._batch.size_of(self._wants) > 1 or not all(self._fits(x.current) for x in carried):
      return False
    return any(
      self._is_idle_without(flag) and self._starts_right(flag) and self._stays_right(flag)
      for flag, carry in enumerate(carried)
      if carry.current.dtype == BOOL and self._axes.of(carry.current) == self._axes.of(self._wants)
    )

  def _is_idle_without(self, flag: int) -> bool:
    read = {*self._graph.outputs, *(value for node in self._graph.nodes for value in node.inputs)}
    _, before, after = self._pass(flag, is_set=False)
    return all(
      np.array_equal(before[i].entries, after[i].entries)
      for i, carry in enumerate(self._loop.carried)
      if carry.final in read or i == flag
    )

  def _starts_right(self, flag: int) -> bool:
    translator = Translator(self._batch)
    state = self._evaluate(translator, self._graph, [x.initial for x in self._loop.carried])
    return self._flag_is_wish(translator, state, flag)

  def _stays_right(self, flag: int) -> bool:
    translator, _, after = self._pass(flag, is_set=True)
    return self._flag_is_wish(translator, after, flag)

  def _flag_is_wish(self, translator: Translator, state: Sequence[Symbols], flag: int) -> bool:
    self._pass_in(translator, self._loop.test_constants)
    for carry, x in zip(self._loop.carried, state, strict=True):
      translator.hold(self._loop.tested(carry), x)
    (wants,) = self._evaluate(translator, self._test, [self._wants])
    return np.array_equal(wants.entries, state[flag].entries)

  def _pass(self, flag: int, is_set: bool) -> tuple[Translator, list[Symbols], list[Symbols]]:
    """The state before and after a pass, for an example with this flag and any other state."""
    translator, carried = Translator(self._batch), self._loop.carried
    self._pass_in(translator, self._loop.constants)
    translator.hold(carried[flag].current, Symbols.of_constant(translator.builder, np.array(is_set)))
    before = [cells_of(translator.read(x.current)) for x in carried]
    for carry, x in zip(carried, before, strict=True):
      translator.hold(carry.current, x)
    return translator, before, self._evaluate(translator, self._body, self._body.outputs)

  def _pass_in(self, translator: Translator, constants: Sequence[tuple[Value, Value]]) -> None:
    small = [(outer, inner) for outer, inner in constants if self._fits(outer)]
    for (_, inner), x in zip(small, self._evaluate(translator, self._graph, [x for x, _ in small]), strict=True):
      translator.hold(inner, x)

  def _evaluate(self, translator: Translator, graph: Graph, values: Sequence[Value]) -> list[Symbols]:
    """The results of the nodes that are left out get new cells, which stand for any values."""
    for node in live_nodes(list(filter(self._matters, graph.nodes)), values):
      if not translator.holds(node.outputs[0]):
        translator.translate(node)
    return [cells_of(translator.read(value)) for value in values]

  def _fits(self, value: Value) -> bool:
    return self._batch.size_of(value) <= MOST_ENTRIES_IN_CELLS

  def _matters(self, node: Node) -> bool:
    rule = self._axes.rules.get(node)
    if not rule or node.bodies or not all(map(self._fits, node.values)):
      return False
    is_simple = rule.kind in (Kind.VIEWS, Kind.REARRANGES) or node.name in self._names
    return is_simple and not self._batch.objection(node) and not self._batch.is_sum(node.outputs[0])
