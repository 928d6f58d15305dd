"""Turns nodes that work along a long axis into one loop over that axis, called a *roll*.

Within a roll, that axis has size one. So a long array is never named entry by entry, and a chain of
steps on it stays in registers.
"""

import collections
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jax_linalg._jax.graphs import LARGEST_KNOWN_CONSTANT, Graph, Node, Value, new_value
from jax_linalg._regions.analysis.axes import LONGEST_VECTOR
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.control import ROLL
from jax_linalg._regions.rules.indexing import writes_in_place
from jax_linalg._regions.rules.products import is_stacking, product_sizes

_MOST_OPERATIONS = 400  # A node that has more is rolled, even along a short axis.
_SHORTEST_ROLL = 4
_MOST_ACCUMULATED = 1024  # Entries of a result that a roll reduces.
_MOST_MULTIPLIED_IN_A_STEP = 128  # A larger product is quicker in tiles, and joins no roll.
_LONGEST_TILED_SIDE = 48


class Place(NamedTuple):
  """Nodes with the same place form one roll. At each level, nodes outside rolls come first."""

  level: int
  length: int = 0  # Zero for no roll.


def roll_long_axes(nodes: Sequence[Node], outputs: Iterable[Value], batch: Batch) -> list[Node]:
  """Nodes that give the same outputs, among which each roll is one."""
  plan = _Plan(batch)
  for node in nodes:
    plan.place(node)
  if not plan.labels:
    return list(nodes)
  readers: dict[Value, list[Node | None]] = collections.defaultdict(list)
  for value, reader in (*((v, None) for v in outputs), *((v, n) for n in nodes for v in n.inputs)):
    readers[value].append(reader)
  plan.delay(nodes, readers)

  members: dict[Place, list[Node]] = collections.defaultdict(list)
  for node in nodes:
    members[plan.places[node]].append(node)
  rolled = []
  for place, group in sorted(members.items()):
    rolled += [_roll_of(group, place.length, plan, readers)] if place.length else group
  return rolled


class _Plan:
  """Attributes:
  labels: for each node in a roll, that of the axis along which it is rolled.
  """

  def __init__(self, batch: Batch) -> None:
    self.batch = batch
    self.places: dict[Node, Place] = {}
    self.labels: dict[Node, Hashable] = {}
    self._whole_at: dict[Value, int] = {}  # The first level at which all of a value exists.
    self._steps: dict[
      Value, tuple[Place, int]
    ] = {}  # The roll that gives it, and along which axis.

  def axis_with_label(self, node: Node, position: int, label: Hashable) -> int | None:
    """That of one of the node's values. An axis that is only broadcast does not count."""
    shape = self.batch.shape_of(node.values[position])
    labelled = enumerate(self.batch.axes.labels[node][position])
    return next((axis for axis, found in labelled if found == label and shape[axis] > 1), None)

  def place(self, node: Node) -> None:
    whole_at = max((self._whole_at.get(value, 0) for value in node.inputs), default=0)
    place = Place(whole_at)
    if whole_at or max((value.size for value in node.values), default=0) >= _SHORTEST_ROLL:
      lengths = self._rollable_axes(node)
      if lengths and (label := self._label_to_join(node, lengths) or self._wanted(node, lengths)):
        (self.labels[node],) = label
        place = Place(self._earliest_level(node, *label), lengths[label[0]])
    self.places[node] = place
    for position, value in enumerate(node.outputs, len(node.inputs)):
      self._whole_at[value] = place.level + bool(place.length)
      if (
        place.length
        and (axis := self.axis_with_label(node, position, self.labels[node])) is not None
      ):
        self._steps[value] = place, axis

  def _rollable_axes(self, node: Node) -> dict[Hashable, int]:
    """The length of each label along which the node could be taken step by step."""
    if node.bodies or writes_in_place(node) or node in self.batch.axes.local_votes:
      return {}
    labels = self.batch.axes.labels[node]
    lengths: dict[Hashable, int] = {}
    for value, of_value in zip(node.values, labels, strict=True):
      sizes = zip(self.batch.shape_of(value), of_value, strict=False)
      lengths.update((label, size) for size, label in sizes if size > 1 and label is not None)
    if self._reloads_a_large_matrix(node):
      return {label: size for label, size in lengths.items() if label in labels[0]}
    if self.batch.size_of(node.outputs[0]) > _MOST_ACCUMULATED:
      return {label: size for label, size in lengths.items() if label in labels[-1]}
    return lengths

  def _reloads_a_large_matrix(self, node: Node) -> bool:
    """Whether a kernel would lose by taking its right-hand sides one by one."""
    is_kernel = self.batch.axes.rules[node].kind is Kind.CALLS_KERNEL
    return is_kernel and math.prod(node.inputs[0].shape[-2:]) > _MOST_MULTIPLIED_IN_A_STEP

  def _takes_steps(self, node: Node, position: int, label: Hashable) -> bool:
    """Whether the node can read an operand step by step, within the roll that gives it."""
    steps = self._steps.get(node.inputs[position])
    return steps is not None and steps[1] == self.axis_with_label(node, position, label)

  def _earliest_level(self, node: Node, label: Hashable) -> int:
    levels = (
      self._whole_at.get(value, 0) - self._takes_steps(node, position, label)
      for position, value in enumerate(node.inputs)
    )
    return max(levels, default=0)

  def _label_to_join(self, node: Node, lengths: dict[Hashable, int]) -> tuple[Hashable] | None:
    """That by which the node can join the roll of one of its operands."""
    for position, value in enumerate(node.inputs):
      if value in self._steps:
        place, axis = self._steps[value]
        label = self.batch.axes.labels[node][position][axis]
        is_in_time = label in lengths and self._earliest_level(node, label) == place.level
        if is_in_time and self._multiplications(node) <= _MOST_MULTIPLIED_IN_A_STEP * place.length:
          return (label,)
    return None

  def _multiplications(self, node: Node) -> int:
    if self.batch.axes.rules[node].kind is not Kind.MULTIPLIES:
      return 0
    shapes = map(self.batch.shape_of, node.inputs)
    return math.prod(product_sizes(node.params["dimension_numbers"], *shapes))

  def _wanted(self, node: Node, lengths: dict[Hashable, int]) -> tuple[Hashable] | None:
    """The label of the longest axis, if the node is large enough to start a roll."""
    batch, constants = self.batch, self.batch.axes.constants
    rule, label = batch.axes.rules[node], max(lengths, key=lengths.__getitem__)
    entries = max(map(batch.size_of, node.values[rule.kind is Kind.INDEXES :]))
    if rule.kind is Kind.VIEWS:
      return None
    if entries > min(MOST_ENTRIES_IN_CELLS, LARGEST_KNOWN_CONSTANT):
      # Each step of a stack of products is then a whole product, which can be tiled.
      stacking = [x for x in lengths if rule.kind is Kind.MULTIPLIES and is_stacking(x)]
      return (max(stacking, key=lengths.__getitem__, default=label),)
    if constants.gives_constants(node) and batch.is_shared(node.outputs[0]):
      return None
    is_long = lengths[label] > LONGEST_VECTOR
    if rule.kind is Kind.MULTIPLIES:
      # A roll along its depth would load and store all the sums in each step, unlike a tile.
      most = 8**2 if lengths[label] <= _LONGEST_TILED_SIDE else _MOST_MULTIPLIED_IN_A_STEP
      return (label,) if is_long and self._multiplications(node) <= most * lengths[label] else None
    if rule.kind is Kind.INDEXES and lengths[label] <= _LONGEST_TILED_SIDE:
      return None  # It is one instruction, and `merge_solves` looks for the rows that it permutes.
    deciding = node.inputs[rule.free_if_constant] if rule.free_if_constant else ()
    if not rule.operations or (deciding and all(value in constants for value in deciding)):
      return (label,) if is_long and entries > _MOST_OPERATIONS and not deciding else None
    is_heavy = entries * rule.operations > _MOST_OPERATIONS and rule.kind is not Kind.CALLS_KERNEL
    return (label,) if is_long or (is_heavy and lengths[label] >= _SHORTEST_ROLL) else None

  def delay(self, nodes: Sequence[Node], readers: dict[Value, list[Node | None]]) -> None:
    """Moves a node to a later roll if only that reads its results, which then need no memory."""
    for node in reversed(nodes):
      users = {reader for value in node.outputs for reader in readers[value]}
      if node in self.labels and users and all(user in self.labels for user in users):
        places = {self.places[user] for user in users if user}
        if len(places) == 1 and all(
          self._takes_steps(user, position, self.labels[user])
          for user in filter(None, users)
          for position, value in enumerate(user.inputs)
          if value in node.outputs
        ):
          (self.places[node],) = places


def _roll_of(
  group: Sequence[Node], length: int, plan: _Plan, readers: dict[Value, list[Node | None]]
) -> Node:
  """The body takes the step, and then the operands. Parameters give the axis of each, or None."""
  batch, step = plan.batch, new_value((), np.dtype(np.int32))
  operands: dict[tuple[Value, int | None], Value] = {}
  computed: dict[Value, tuple[Value, int | None, Node]] = {}

  def part_of(value: Value, axis: int | None) -> Value:
    part = value.fresh() if axis is None else value.cut_to_one(axis)
    batch.add_copy(part, value)
    return part

  def operand(value: Value, axis: int | None) -> Value:
    if value in computed:
      return computed[value][0]
    if (value, axis) not in operands:
      operands[value, axis] = part_of(value, axis)
      if axis is None:
        batch.axes.constants.pass_on(value, operands[value, axis])
    return operands[value, axis]

  copies = []
  for node in group:
    axes = [plan.axis_with_label(node, i, plan.labels[node]) for i in range(len(node.values))]
    inputs, params = list(map(operand, node.inputs, axes)), node.params
    outputs = list(map(part_of, node.outputs, axes[len(inputs) :]))
    computed.update(
      (x, (part, axis, node))
      for x, part, axis in zip(node.outputs, outputs, axes[len(inputs) :], strict=True)
    )
    if node.name.startswith("iota"):  # See `rules.shapes.counting_labels`.
      params = {**params, "rolled_axes": (*params.get("rolled_axes", ()), axes[-1])}
      inputs.append(step)
    copies.append(node.replace(inputs=inputs, outputs=outputs, params=params))
    batch.axes.add_copy(copies[-1], node)

  members = set(group)
  results = {value: x for value, x in computed.items() if not members.issuperset(readers[value])}
  body = Graph([step, *operands.values()], [part for part, _, _ in results.values()], copies, None)
  params = {
    "length": length,
    "operand_axes": [axis for _, axis in operands],
    "result_axes": [axis for _, axis, _ in results.values()],
    "producers": [node for _, _, node in results.values()],
  }
  inputs = [value for value, _ in operands]
  return group[0].replace(
    name=ROLL, params=params, inputs=inputs, outputs=list(results), bodies=[body]
  )
