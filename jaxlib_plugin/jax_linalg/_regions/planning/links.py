"""Which nodes of a graph pass arrays to which, when views are looked through.

A *floating* node is a view, a counter or a small constant. It costs a region nothing, so planning
does not place it: each region that reads it gets a copy, and so does XLA if it reads it.
"""

import collections
from collections.abc import Iterable, Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.rules import Kind


def is_floating(node: Node, axes: Axes) -> bool:
  if (rule := axes.rules.get(node)) is None or node.bodies:
    return False
  if rule.kind is Kind.VIEWS or not node.inputs:
    return True
  return axes.constants.gives_constants(node) and all(
    value.is_small or axes.constants.fill_of(value) is not None for value in node.outputs
  )


class Links:
  """Attributes:
  producers: the node that gives each value, unless that floats.
  readers: for each source, the nodes that read it or a view of it. None is the end of the graph.
  """

  def __init__(self, nodes: Sequence[Node], outputs: Iterable[Value], axes: Axes) -> None:
    self.producers: dict[Value, Node] = {}
    self.readers: dict[Value, list[tuple[Node | None, Value]]] = collections.defaultdict(list)
    self._sources: dict[Value, Value | None] = {}
    for node in nodes:
      if not is_floating(node, axes):
        self.producers.update(dict.fromkeys(node.outputs, node))
        self._add_reader(node, node.inputs)
      else:
        is_view = axes.rules[node].kind is Kind.VIEWS and bool(node.inputs)
        self._sources.update(
          dict.fromkeys(node.outputs, self.source_of(node.inputs[0]) if is_view else None)
        )
    self._add_reader(None, outputs)

  def source_of(self, value: Value) -> Value | None:
    """The array in memory of which the value is a view, or None if it needs none."""
    return None if value.is_known else self._sources.get(value, value)

  def _add_reader(self, node: Node | None, values: Iterable[Value]) -> None:
    for value in values:
      if source := self.source_of(value):
        self.readers[source].append((node, value))
