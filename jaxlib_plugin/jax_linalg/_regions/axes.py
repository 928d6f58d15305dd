"""Sorts the axes of a program into classes that run together, as sharding propagation does.

Sizes prove nothing: a batch of 4 may meet matrices of order 4.
"""

import collections
from collections.abc import Hashable

from jax_linalg._jax.graphs import Graph, Node, Value
from jax_linalg._plugin import switches
from jax_linalg._regions import kernel_calls
from jax_linalg._regions.rules import Kind, Rule, rule_for
from jax_linalg._regions.rules.rule import Labels

AxisClass = int

# A shorter axis is as likely to be that of a vector, and costs little within an example.
LONGEST_VECTOR = 32


def reason_never_joins(node: Node, rule: Rule | None) -> str | None:
  """Why no region can hold the node, whatever its batch is. Bodies are not looked at."""
  if node.has_effects:
    return "it has an effect"
  if reason := switches.reason_off("region", node.marks):
    return reason
  if node.is_placed or not all(name.startswith("jax_linalg") for name in node.marks):
    return "it has attributes for XLA"
  if description := kernel_calls.description_of(node):
    if description.why_off:
      return description.why_off
    if description.is_forced and not switches.is_forced("region", node.marks):
      return "it is forced to take a kernel of its own"
  return rule.reason_against(node) if rule else "it is not supported in regions"


class Axes:
  """The classes of all axes in a graph and its bodies. An axis of size one is in none."""

  def __init__(self, graph: Graph) -> None:
    self.platform = graph.platform
    self.rules: dict[Node, Rule] = {}
    self.labels: dict[Node, Labels] = {}
    self.reasons: dict[Node, str] = {}  # For the nodes that have neither.
    self.constants: set[Value] = set()  # Those that are known before the program runs.
    self.constant_nodes: set[Node] = set()
    self.local_votes: set[Node] = set()  # Each `any` for which one pack's examples will do.
    self.sizes: list[int] = []
    self._parents: list[AxisClass] = []
    self._first_axis: dict[Value, AxisClass] = {}
    self._classes: dict[Value, tuple[AxisClass | None, ...]] = {}
    for outer in graph.nodes:
      for node in outer.walk():
        self._add(node)
    for node in self.labels:
      if node.bodies:
        self._join_companions(node)

  def of(self, value: Value) -> tuple[AxisClass | None, ...]:
    if value not in self._classes:
      self._classes[value] = tuple(
        self._root(self._number(value, axis)) if size > 1 else None
        for axis, size in enumerate(value.shape)
      )
    return self._classes[value]

  def _add(self, node: Node) -> None:
    rule = rule_for(node)
    if reason := reason_never_joins(node, rule):
      self.reasons[node] = reason
      return
    assert rule is not None
    self.rules[node], self.labels[node] = rule, rule.labels(node)
    self.constants.update(value for value in node.inputs if value.is_known)
    if rule.kind in (Kind.RENAMES, Kind.COMPUTES) and self.constants.issuperset(node.inputs):
      self.constant_nodes.add(node)
      self.constants.update(node.outputs)
    together: dict[Hashable, list[AxisClass]] = collections.defaultdict(list)
    for value, labels in self.labels[node]:
      for axis, (size, label) in enumerate(zip(value.shape, labels, strict=False)):
        if label is not None and size > 1:
          together[label, size].append(self._number(value, axis))
    for first, *others in together.values():
      for other in others:
        self._parents[self._root(other)] = self._root(first)

  def _join_companions(self, loop: Node) -> None:
    """Joins batch axes that pass through one loop but never meet, such as that of a counter.

    A wrong guess can only keep a region from forming: each node is still checked on its own.
    """
    arrays = [
      [self._root(self._number(value, axis)) for axis, size in enumerate(value.shape) if size > 1]
      for value in (*loop.inputs, *loop.outputs)
    ]
    by_size: dict[int, set[AxisClass]] = collections.defaultdict(set)
    for one in (one for own in arrays for one in own if self.sizes[one] > LONGEST_VECTOR):
      by_size[self.sizes[one]].add(one)
    for classes in by_size.values():
      if all(sum(one in classes for one in own) < 2 for own in arrays):
        for one in classes:
          self._parents[one] = min(classes)

  def _number(self, value: Value, axis: int) -> AxisClass:
    if value not in self._first_axis:
      first = self._first_axis[value] = len(self.sizes)
      self._parents += range(first, first + len(value.shape))
      self.sizes += value.shape
    return self._first_axis[value] + axis

  def _root(self, axis: AxisClass) -> AxisClass:
    parents = self._parents
    while parents[axis] != axis:
      parents[axis] = parents[parents[axis]]
      axis = parents[axis]
    return axis
