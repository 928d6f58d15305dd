"""Sorts the axes of a program into classes that run together, as sharding propagation does.

Sizes prove nothing: a batch of 4 may meet matrices of order 4.
"""

import collections
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._jax.loops import Loop, handovers
from jax_linalg._regions.analysis.admission import Admission, Refused
from jax_linalg._regions.analysis.constants import Constants
from jax_linalg._regions.rules import Labels, Rule
from jax_linalg._regions.targets import Target

AxisClass = int

# An axis up to this length is as likely to be that of a vector as that of a batch or a series.
LONGEST_VECTOR = 32


class DyingVote(NamedTuple):
  vote: Node
  flag: int  # The number of the carried value that it asks for.


class Axes:
  """What is known of each node and value, whatever the batch. An axis of size one has no class.

  Attributes:
    rules: that of each node which some region might hold.
    labels: those of each such node.
    reasons: for every other node, why none can.
    local_votes: each `any` over a batch for which the examples of one pack will do.
    dying_votes: by the loop that has it. `planning/votes.py` explains both kinds.
    sizes: that of each class.
  """

  def __init__(self, nodes: Iterable[Node], target: Target) -> None:
    self.target = target
    self.constants = Constants()
    self.admission = Admission(target, self.constants)
    self.rules: dict[Node, Rule] = {}
    self.labels: dict[Node, Labels] = {}
    self.reasons: dict[Node, str] = {}
    self.local_votes: set[Node] = set()
    self.dying_votes: dict[Node, DyingVote] = {}
    self.sizes: list[int] = []
    self._parents: list[AxisClass] = []
    self._first_axis: dict[Value, AxisClass] = {}
    self._classes: dict[Value, tuple[AxisClass | None, ...]] = {}
    self._told: set[AxisClass | None] = set()  # Others keep these numbers, so they must last.
    loops: list[Node] = []
    self._add_all(nodes, loops)
    for loop in loops:
      self._join_companions(loop)

  def of(self, value: Value) -> tuple[AxisClass | None, ...]:
    if (classes := self._classes.get(value)) is None:
      classes = self._classes[value] = tuple(
        self._root(self._number(value, axis)) if size > 1 else None
        for axis, size in enumerate(value.shape)
      )
      self._told.update(classes)
    return classes

  def add(self, nodes: Iterable[Node]) -> None:
    """Takes in nodes that are made from known ones. They must not join two classes."""
    self._add_all(nodes, [])

  def tie(self, new: Value, old: Value) -> None:
    """Gives the last axes of a new value the classes of the last axes of a known one."""
    for axis in range(1, min(len(new.shape), len(old.shape)) + 1):
      if new.shape[-axis] == old.shape[-axis] > 1:
        self._join(*(self._number(value, len(value.shape) - axis) for value in (new, old)))

  def add_copy(self, copy: Node, node: Node) -> None:
    """Takes in a node that does what a known one does, to a part of its arrays."""
    self.rules[copy] = self.rules[node]
    self.labels[copy] = (
      self.rules[node].labels(copy) if len(copy.inputs) > len(node.inputs) else self.labels[node]
    )
    if node in self.admission.kernels:
      self.admission.kernels[copy] = self.admission.kernels[node]

  def _add_all(self, nodes: Iterable[Node], loops: list[Node]) -> None:
    for node in nodes:
      if node not in self.rules and node not in self.reasons:
        self._add(node)
        for body in node.bodies:
          self._add_all(body.nodes, loops)
        if node.bodies and node.name != "shard_map":
          self._tie_bodies(node)
          loops.append(node)

  def _add(self, node: Node) -> None:
    self.constants.add(node)
    try:
      rule = self.rules[node] = self.admission.rule_for(node)
    except Refused as refusal:
      self.reasons[node] = str(refusal)
      return
    self.labels[node] = rule.labels(node)
    first_with: dict[Hashable, AxisClass] = {}
    for value, labels in zip(node.values, self.labels[node], strict=False):
      for axis, (size, label) in enumerate(zip(value.shape, labels, strict=False)):
        if label is not None and size > 1:
          number = self._number(value, axis)
          self._join(first_with.setdefault((label, size), number), number)
    if node.name == "scatter-add":  # Splitting may make an `add` of it.
      self.tie(node.outputs[0], node.inputs[0])

  def _tie_bodies(self, node: Node) -> None:
    for source, target in handovers(node):
      self.tie(source, target)
    if node.name == "scan":  # Splitting may make one series a copy of another with the same steps.
      series_of: dict[Value, Value] = {}
      for outer, inner in Loop.of(node).stacked:
        self.tie(outer, series_of.setdefault(inner, outer))
    if node.name == "while":  # A batch of conditions has the leading axes of all that is carried.
      (condition,) = node.bodies[0].outputs
      for axis, size in enumerate(condition.shape):
        for value in node.outputs if size > 1 else ():
          if value.shape[axis : axis + 1] == (size,):
            self._join(self._number(value, axis), self._number(condition, axis))

  def _join_companions(self, loop: Node) -> None:
    """Joins batch axes that pass through one loop but never meet, such as that of a counter.

    A wrong guess can only keep a region from forming: each node is still checked on its own.
    """

    def classes_in(value: Value) -> list[AxisClass]:
      return [self._root(self._number(value, i)) for i, size in enumerate(value.shape) if size > 1]

    by_size: dict[int, set[AxisClass]] = collections.defaultdict(set)
    for value in (value for body in loop.bodies for value in body.outputs):
      for axis in classes_in(value):
        if self.sizes[axis] > LONGEST_VECTOR:
          by_size[self.sizes[axis]].add(axis)
    arrays = list(map(classes_in, loop.values)) if by_size else []
    for classes in by_size.values():
      if all(sum(axis in classes for axis in array) < 2 for array in arrays):
        for axis in classes:
          self._join(axis, min(classes))

  def _number(self, value: Value, axis: int) -> AxisClass:
    if value not in self._first_axis:
      first = self._first_axis[value] = len(self.sizes)
      self._parents += range(first, first + len(value.shape))
      self.sizes += value.shape
    return self._first_axis[value] + axis

  def _join(self, one: AxisClass, other: AxisClass) -> None:
    """The older class keeps its number."""
    if one != other:
      one, other = self._root(one), self._root(other)
      assert one == other or max(one, other) not in self._told, "two known classes are joined"
      self._parents[max(one, other)] = min(one, other)

  def _root(self, axis: AxisClass) -> AxisClass:
    parents = self._parents
    while parents[axis] != axis:
      parents[axis] = parents[parents[axis]]
      axis = parents[axis]
    return axis
