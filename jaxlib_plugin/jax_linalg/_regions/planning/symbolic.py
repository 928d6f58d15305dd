"""Evaluates a graph on symbols, to prove that two values are always equal.

It borrows the translator, which folds constants and gives equal work the same cells. So equal cells
hold equal values. The result of a node that is not followed gets new cells, which stand for any
value.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, Operand, View, cells_of
from jax_linalg._regions.rules import Kind, Use
from jax_linalg._regions.rules.indexing import changes_nothing, writes_in_place
from jax_linalg._regions.translation.translator import Translator

_MOST_FOLLOWED_ENTRIES = 256
_MOST_STEPS_BACK = 24


def are_equal(x: Operand, y: Operand) -> bool:
  if isinstance(x, View) and isinstance(y, View) and x.is_same_as(y):
    return True
  return x.size <= MOST_ENTRIES_IN_CELLS and np.array_equal(
    cells_of(x).entries, cells_of(y).entries
  )


class Evaluation:
  """Args:
  followed: the primitives to follow on floating-point numbers too, besides those that move entries.
  """

  def __init__(self, batch: Batch, followed: Collection[str]) -> None:
    self._batch, self._followed = batch, {"select_n", *followed}
    self._translator = Translator(batch)

  def anything(self, like: Value) -> Operand:
    value = like.fresh()
    self._batch.axes.tie(value, like)
    return self._translator.read(value)

  def truth(self, holds: bool, like: Value) -> Symbols:
    return Symbols.of_constant(self._translator.builder, np.array(holds)).broadcast_to(
      self._batch.shape_of(like)
    )

  def values_in(
    self, graph: Graph, values: Sequence[Value], operands: Sequence[Operand] | None = None
  ) -> list[Operand]:
    """Without operands, the inputs may be anything, and only the last steps are followed."""
    for value, x in zip(graph.inputs, operands or (), strict=False):
      self._translator.hold(value, x)
    for node in self._nodes_behind(graph, values, math.inf if operands else _MOST_STEPS_BACK):
      if node.bodies:
        self._follow_loop(node)
      elif writes_in_place(node):
        self._follow_write(node)
      else:
        self._translator.translate(node)
    return list(map(self._translator.read, values))

  def _nodes_behind(self, graph: Graph, values: Sequence[Value], most_steps: float) -> list[Node]:
    steps, nodes = dict.fromkeys(values, 0.0), []
    for node in reversed(graph.nodes):
      step = min((steps[x] for x in node.outputs if x in steps), default=math.inf) + 1
      if (
        step < most_steps
        and self._is_followed(node)
        and not (node.bodies and most_steps < math.inf)
      ):
        steps.update((x, min(step, steps.get(x, step))) for x in node.inputs)
        nodes.append(node)
    return nodes[::-1]

  def _is_followed(self, node: Node) -> bool:
    batch, rule = self._batch, self._batch.axes.rules.get(node)
    if rule is None or node.bodies:
      return node.name == "while" and not node.has_effects
    if node in batch.axes.local_votes or batch.objection(node) or batch.is_sum(node.outputs[0]):
      return False
    is_small = all(
      batch.size_of(x) <= _MOST_FOLLOWED_ENTRIES for x in node.values[rule.kind is Kind.INDEXES :]
    )
    is_simple = rule.kind in (Kind.REARRANGES, Kind.INDEXES) or node.outputs[0].dtype.kind in "bi"
    return (
      rule.kind is Kind.VIEWS
      or writes_in_place(node)
      or (is_small and (is_simple or node.name in self._followed))
    )

  def _follow_write(self, node: Node) -> None:
    x, *others = map(self._translator.read, node.inputs)
    is_idle = changes_nothing(Use(node, self._translator), x, *map(cells_of, others))
    self._translator.hold(node.outputs[0], x if is_idle else self.anything(node.outputs[0]))

  def _follow_loop(self, node: Node) -> None:
    """It supposes that no carried value changes, and gives that up for each one that then does."""
    loop, body = Loop.of(node), node.bodies[-1]
    constants = [self._translator.read(x.outer) for x in loop.constants]
    kept = {i: self._translator.read(x.initial) for i, x in enumerate(loop.carried)}
    while True:
      state = [kept.get(i) or self.anything(x.current) for i, x in enumerate(loop.carried)]
      updated = self.values_in(body, body.outputs, [*constants, *state])
      if not (changed := [i for i in kept if not are_equal(kept[i], updated[i])]):
        break
      kept = {i: x for i, x in kept.items() if i not in changed}
    for i, carry in enumerate(loop.carried):
      self._translator.hold(carry.final, kept.get(i) or self.anything(carry.final))
