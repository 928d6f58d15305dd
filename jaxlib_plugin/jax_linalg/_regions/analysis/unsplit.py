"""Finds the nodes that XLA keeps whole on every device, although their axes have a split class.

A sharding does not spread through a *barrier*: a constant or a broadcast number, of which each
reader gets a copy, or an argument that is not split. What is tied to the rest of its class only by
barriers stays whole. A region would split it, and a later reduction would need a new collective.
"""

import collections
import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from jax_linalg._jax.graphs import LOOPS, Graph, Node, Value, walk
from jax_linalg._jax.loops import Loop, handovers, unchanged_operands
from jax_linalg._regions.analysis.axes import Axes, AxisClass

# A value's axis of some class.
ValueAxis = tuple[Value, AxisClass]


def unsplit_nodes(graph: Graph, axes: Axes, said_to_be_split: Collection[ValueAxis]) -> set[Node]:
  """With those that have such a node in their bodies."""
  nodes, classes = list(walk(graph.nodes)), {one for _, one in said_to_be_split}
  barriers = _barriers(graph, axes, {value for value, _ in said_to_be_split})

  def classes_of(values: Iterable[Value]) -> set[AxisClass]:
    return classes.intersection(one for x in values for one in axes.of(x))

  def open_axes(values: Iterable[Value], one: AxisClass) -> list[ValueAxis]:
    return [(x, one) for x in values if x not in barriers and one in axes.of(x)]

  groups = (open_axes(values, one) for x in nodes for values, one in _ties(x, axes, classes))
  split = _reached_from(said_to_be_split, groups)
  unsplit: set[Node] = set()
  read_whole: set[Value] = set()
  for node in reversed(nodes):
    touched = classes_of(node.values)
    if barriers.issuperset(node.outputs) and classes_of(node.outputs) == touched:
      is_unsplit = not read_whole.isdisjoint(node.outputs)  # Its copies go with their readers.
    else:
      own_axes = (open_axes(node.values, one) for one in touched)
      is_unsplit = not all(found and split.issuperset(found) for found in own_axes)
    if is_unsplit:
      read_whole.update(x for x in node.inputs if classes_of([x]))
    if is_unsplit or any(not unsplit.isdisjoint(body.nodes) for body in node.bodies):
      unsplit.add(node)
  return unsplit


def _barriers(graph: Graph, axes: Axes, split: Collection[Value]) -> set[Value]:
  barriers = {x for x in graph.inputs if x not in split}
  for node in walk(graph.nodes):
    barriers.update(x for x in node.inputs if x.is_constant)
    is_broadcast_number = node.name == "broadcast_in_dim" and not node.inputs[0].shape
    if node.bodies:
      passed = [*unchanged_operands(node), *_unchanged_carries(node)]
      barriers.update(target for source, target in passed if source in barriers)
    elif is_broadcast_number or axes.constants.gives_constants(node):
      barriers.update(x for x in node.outputs if x not in split)
  return barriers


def _unchanged_carries(node: Node) -> Iterator[tuple[Value, Value]]:
  """XLA reads the initial value in place of a carried one that no step changes."""
  if node.name not in LOOPS:
    return
  loop = Loop.of(node)
  for carry in loop.carried:
    if carry.updated is carry.current:
      yield from ((carry.initial, carry.current), (carry.initial, carry.final))
      if loop.test:
        yield carry.initial, loop.tested(carry)


def _ties(
  node: Node, axes: Axes, classes: Collection[AxisClass]
) -> Iterator[tuple[Sequence[Value], AxisClass]]:
  """The sets of values among which the node lets the sharding of a class spread."""
  if node.bodies and node.name != "shard_map":
    yield from itertools.product(handovers(node), classes)
    if node.name == "while" and node.bodies[0].outputs[0].shape:  # Its tests mask every update.
      yield from (((*node.bodies[0].outputs, *node.outputs), one) for one in classes)
  elif node in axes.labels:
    with_label: dict[tuple[Hashable, AxisClass], list[Value]] = collections.defaultdict(list)
    for value, labels in zip(node.values, axes.labels[node], strict=False):
      for one, label in zip(axes.of(value), labels, strict=False):
        if label is not None and one is not None and one in classes:
          with_label[label, one].append(value)
    yield from ((values, one) for (_, one), values in with_label.items())


def _reached_from(
  starts: Iterable[ValueAxis], groups: Iterable[Sequence[ValueAxis]]
) -> set[ValueAxis]:
  neighbours: dict[ValueAxis, list[ValueAxis]] = collections.defaultdict(list)
  for one, other in (pair for group in groups for pair in itertools.pairwise(group)):
    neighbours[one].append(other)
    neighbours[other].append(one)
  pending = list(starts)
  reached = set(pending)
  while pending:
    new = [x for x in neighbours[pending.pop()] if x not in reached]
    reached.update(new)
    pending += new
  return reached
