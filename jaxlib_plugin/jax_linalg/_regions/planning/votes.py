"""Finds the loops that ask a question of the whole batch, and that a region can hold all the same.

A *vote* is an `any` over the batch. Libraries write a `while` for many examples as "go on while
`any(wants)`", and carry a flag that masks each example's updates. Such a vote is *local*, so that a
pack may leave once none of its own examples wants to go on, if it is proved that

1. a pass changes nothing that is read later for an example whose flag is clear, nor sets the flag;
2. the flag is set only while the example wants to go on, at first and after each pass.

A vote within the body *dies* if it asks for a carried flag that is never set again once it is
clear, as "is this some example's first step?" does. XLA can then run the loop until that vote
fails, and a region the rest.
"""

import contextlib
from collections.abc import Sequence

from jax_linalg._jax.graphs import Graph, Node
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.axes import Axes, DyingVote
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.ir.program import BOOL, TooLarge
from jax_linalg._regions.ir.views import Operand
from jax_linalg._regions.planning.symbolic import Evaluation, are_equal


def find_votes(graph: Graph, axes: Axes) -> None:
  """Adds to `axes` the local and the dying votes of a graph and its bodies."""
  for node in graph.nodes:
    for body in node.bodies:
      find_votes(body, axes)
    if node.name == "while" and node in axes.rules and node.bodies[0].outputs[0].size == 1:
      with contextlib.suppress(TooLarge):
        if (vote := _deciding_vote(node.bodies[0], axes)) and _Proofs(
          graph, node, vote, axes
        ).is_local():
          axes.local_votes.add(vote)
        for vote in (x for x in node.bodies[1].nodes if _is_vote(x, axes)):
          if (flag := _Proofs(graph, node, vote, axes).flag_that_dies()) is not None:
            axes.dying_votes[node] = DyingVote(vote, flag)


def _is_vote(node: Node, axes: Axes) -> bool:
  if node.name != "reduce_or" or node not in axes.rules:
    return False
  return node.inputs[0].dtype == BOOL and node.inputs[0].size > 1 and not node.outputs[0].shape


def _deciding_vote(test: Graph, axes: Axes) -> Node | None:
  """The node `any(wants)`, if the loop goes on while that and other conditions hold."""
  if (vote := next((node for node in test.nodes if _is_vote(node, axes)), None)) is None:
    return None
  reached = set(vote.outputs)
  for node in test.nodes:
    if not reached.isdisjoint(node.inputs):
      is_scalar_truth = node.outputs[0].dtype == BOOL and not node.outputs[0].shape
      if node.name not in ("and", "copy", "convert_element_type") or not is_scalar_truth:
        return None
      reached.update(node.outputs)
  return vote if test.outputs[0] in reached else None


class _Proofs:
  """Their example is one entry of what is voted on."""

  def __init__(self, graph: Graph, node: Node, vote: Node, axes: Axes) -> None:
    self._graph, self._loop = graph, Loop.of(node)
    self._test, self._body = node.bodies
    (self._wants,) = vote.inputs
    self._batch = Batch(axes, list({x for x in axes.of(self._wants) if x is not None}), Shardings())
    carried = enumerate(x.current for x in self._loop.carried)
    self._flags = [i for i, x in carried if x.dtype == BOOL and axes.of(x) == axes.of(self._wants)]

  def is_local(self) -> bool:
    return any(
      self._starts_right(x) and self._stays_right(x) and self._is_idle_without(x)
      for x in self._flags
    )

  def flag_that_dies(self) -> int | None:
    """The number of the carried value."""
    for flag in self._flags:
      evaluation, state = self._any_state(flag, is_set=False)
      results = evaluation.values_in(
        self._body, [self._wants, self._body.outputs[flag]], self._with_constants(evaluation, state)
      )
      if all(are_equal(x, state[flag]) for x in results):
        return flag
    return None

  def _is_idle_without(self, flag: int) -> bool:
    read = {*self._graph.outputs, *(value for node in self._graph.nodes for value in node.inputs)}
    evaluation, before = self._any_state(flag, is_set=False)
    after = evaluation.values_in(
      self._body, self._body.outputs, self._with_constants(evaluation, before)
    )
    return all(
      are_equal(before[i], after[i])
      for i, x in enumerate(self._loop.carried)
      if x.final in read or i == flag
    )

  def _starts_right(self, flag: int) -> bool:
    evaluation = self._new_evaluation()
    return self._is_wish(
      evaluation, evaluation.values_in(self._graph, [x.initial for x in self._loop.carried]), flag
    )

  def _stays_right(self, flag: int) -> bool:
    evaluation, before = self._any_state(flag, is_set=True)
    after = evaluation.values_in(
      self._body, self._body.outputs, self._with_constants(evaluation, before)
    )
    return self._is_wish(evaluation, after, flag)

  def _is_wish(self, evaluation: Evaluation, state: Sequence[Operand], flag: int) -> bool:
    constants = evaluation.values_in(self._graph, [x.outer for x in self._loop.test_constants])
    (wants,) = evaluation.values_in(self._test, [self._wants], [*constants, *state])
    return are_equal(wants, state[flag])

  def _new_evaluation(self) -> Evaluation:
    return Evaluation(self._batch, {node.name for node in self._test.nodes})

  def _any_state(self, flag: int, is_set: bool) -> tuple[Evaluation, list[Operand]]:
    evaluation = self._new_evaluation()
    state = [evaluation.anything(x.current) for x in self._loop.carried]
    state[flag] = evaluation.truth(is_set, self._wants)
    return evaluation, state

  def _with_constants(self, evaluation: Evaluation, state: Sequence[Operand]) -> list[Operand]:
    return [*evaluation.values_in(self._graph, [x.outer for x in self._loop.constants]), *state]
