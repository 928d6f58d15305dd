"""Takes out of a loop the work that no step changes."""

from collections.abc import Sequence

from jax_linalg._jax.graphs import Graph, Node, Value, copy_nodes
from jax_linalg._jax.loops import Loop, Passed
from jax_linalg._jax.reading import first_entry, identity, repeated
from jax_linalg._regions.analysis.axes import Axes


class Invariants:
  def __init__(self, axes: Axes) -> None:
    self._axes = axes

  def take_out(self, loop: Loop, like: Node) -> tuple[list[Node], Loop]:
    """The nodes that come before the loop, and what is left of it."""
    before: list[Node] = []
    outer_of = {inner: outer for outer, inner in loop.constants}
    carried, scanned = [], []
    for carry in loop.carried:
      if carry.updated is carry.current and loop.test is None:
        outer_of[carry.current] = carry.initial
        before.append(identity(carry.initial, carry.final, like))
      else:
        carried.append(carry)
    for outer, inner in loop.scanned:
      if outer in self._axes.constants.repeating:
        outer_of[inner] = inner.fresh()
        before += first_entry(outer, outer_of[inner], like)
      else:
        scanned.append(Passed(outer, inner))

    nodes = self._hoist(loop.nodes, outer_of, before, may_not_run=loop.test is not None)
    stacked = []
    for outer, inner in loop.stacked:
      if inner in outer_of or inner.is_literal:
        before.append(repeated(outer_of.get(inner, inner), outer, like))
      else:
        stacked.append(Passed(outer, inner))
    given = [*(x.updated for x in carried), *(x.inner for x in stacked)]
    constants = _constants_read(nodes, given, outer_of)
    loop = loop.replace(
      constants=constants, carried=carried, scanned=scanned, stacked=stacked, nodes=nodes
    )
    return before, self._with_lighter_test(loop, before) if loop.test else loop

  def _with_lighter_test(self, loop: Loop, before: list[Node]) -> Loop:
    assert loop.test
    outer_of = {inner: outer for outer, inner in loop.test_constants}
    nodes = self._hoist(loop.test.nodes, outer_of, before, may_not_run=False)
    constants = _constants_read(nodes, loop.test.outputs, outer_of)
    inputs = [*(x.inner for x in constants), *loop.test.inputs[len(loop.test_constants) :]]
    test = Graph(inputs, loop.test.outputs, nodes, loop.test.jaxpr, is_rewritten=True)
    return loop.replace(test=test, test_constants=constants)

  def _hoist(
    self, nodes: Sequence[Node], outer_of: dict[Value, Value], before: list[Node], may_not_run: bool
  ) -> list[Node]:
    """Appends to `before` copies of the invariant nodes, and returns the others."""
    remaining = []
    for node in nodes:
      is_invariant = all(value in outer_of or value.is_literal for value in node.inputs)
      if is_invariant and all(
        inner in self._axes.rules and not (may_not_run and inner.name == "while")  # It may not end.
        for inner in node.walk()
      ):
        before += (x.replace(inlined_calls=0) for x in copy_nodes([node], outer_of))
        for value in node.outputs:  # So that what is known of its axes holds for the copy.
          self._axes.tie(outer_of[value], value)
      else:
        remaining.append(node)
    return remaining


def _constants_read(
  nodes: Sequence[Node], outputs: Sequence[Value], outer_of: dict[Value, Value]
) -> list[Passed]:
  read = dict.fromkeys((*outputs, *(x for node in nodes for x in node.inputs)))
  return [Passed(outer_of[inner], inner) for inner in read if inner in outer_of]
