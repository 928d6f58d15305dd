"""Finds the loops that test the whole batch, and yet may end for each pack on its own.

Libraries write a `while` for many examples as "go on while `any(wants)`", and carry a flag that
masks each example's updates. A pack may leave such a loop once none of its examples wants to go on,
if it is proved that

1. a pass changes nothing that is read later for an example whose flag is clear, nor sets the flag;
2. the flag is set only while the example wants to go on, at first and after each pass.

The proofs translate parts of the loop and compare cells: equal cells hold equal values.
"""

import contextlib
from collections.abc import Sequence

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value, live_nodes
from jax_linalg._regions.axes import Axes
from jax_linalg._regions.batch import Batch
from jax_linalg._regions.builder import TooLarge
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.symbols import BOOL, Symbols
from jax_linalg._regions.translation import Stretch, Translator


def find_local_votes(graph: Graph, axes: Axes) -> None:
  """Adds to `axes.local_votes` the `any` of each such loop in a graph and its bodies."""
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

  def __init__(self, graph: Graph, loop: Node, vote: Node, axes: Axes) -> None:
    self._graph, self._loop, self._axes = graph, loop, axes
    self._test, self._body = loop.bodies
    (self._wants,) = vote.inputs
    self._batch = Batch(axes, list({own for own in axes.of(self._wants) if own is not None}))
    self._test_constants = loop.inputs[: loop.params["cond_nconsts"]]
    self._state = self._body.inputs[loop.params["body_nconsts"] :]
    self._body_constants = loop.inputs[len(self._test_constants) : -len(self._state)]
    self._names = {"select_n", "and", *(node.name for node in self._test.nodes)}

  def holds(self) -> bool:
    values = (*self._loop.inputs, *self._loop.outputs)
    if self._batch.size_of(self._wants) > 1 or any(map(self._batch.is_too_long_to_hold, values)):
      return False
    return any(
      self._is_idle_without(flag) and self._starts_right(flag) and self._stays_right(flag)
      for flag, value in enumerate(self._state)
      if value.dtype == BOOL and self._axes.of(value) == self._axes.of(self._wants)
    )

  def _is_idle_without(self, flag: int) -> bool:
    read = {*self._graph.outputs, *(value for node in self._graph.nodes for value in node.inputs)}
    _, before, after = self._pass(flag, is_set=False)
    return all(
      np.array_equal(before[i].entries, after[i].entries)
      for i, result in enumerate(self._loop.outputs)
      if result in read or i == flag
    )

  def _starts_right(self, flag: int) -> bool:
    translator = self._new_translator()
    state = self._evaluate(translator, self._graph, self._loop.inputs[-len(self._state) :])
    return self._flag_is_wish(translator, state, flag)

  def _stays_right(self, flag: int) -> bool:
    translator, _, after = self._pass(flag, is_set=True)
    return self._flag_is_wish(translator, after, flag)

  def _flag_is_wish(self, translator: Translator, state: Sequence[Symbols], flag: int) -> bool:
    constants = self._evaluate(translator, self._graph, self._test_constants)
    translator.bind(self._test.inputs, [*constants, *state])
    (wants,) = self._evaluate(translator, self._test, [self._wants])
    return np.array_equal(wants.entries, state[flag].entries)

  def _pass(self, flag: int, is_set: bool) -> tuple[Translator, list[Symbols], list[Symbols]]:
    """The state before and after a pass, for an example with this flag and any other state."""
    translator = self._new_translator()
    constants = self._evaluate(translator, self._graph, self._body_constants)
    before = list(map(translator.read, self._state))
    before[flag] = before[flag].constant(is_set).broadcast_to(before[flag].shape)
    translator.bind(self._body.inputs, [*constants, *before])
    return translator, before, self._evaluate(translator, self._body, self._body.outputs)

  def _new_translator(self) -> Translator:
    return Translator(Stretch(self._batch, [], []))

  def _evaluate(
    self, translator: Translator, graph: Graph, values: Sequence[Value]
  ) -> list[Symbols]:
    """The results of the nodes that are left out get new cells, which stand for any values."""
    for node in live_nodes(list(filter(self._matters, graph.nodes)), values):
      if translator.producer_of(node.outputs[0]) is None:
        translator.translate(node)
    return list(map(translator.read, values))

  def _matters(self, node: Node) -> bool:
    rule = self._axes.rules.get(node)
    if not rule or node.bodies or not (rule.kind is Kind.RENAMES or node.name in self._names):
      return False
    return not self._batch.objection(node) and not self._batch.partial_sums(node)
