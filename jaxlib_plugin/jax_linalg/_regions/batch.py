"""A choice of the axes along which examples lie, and which nodes keep those examples apart."""

import math
from collections.abc import Hashable, Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions import kernel_calls
from jax_linalg._regions.axes import Axes, AxisClass
from jax_linalg._regions.rules import Kind, Rule, control

# The entries that one example may have of an array that is computed, and of one that only passes.
_LARGEST_COMPUTED = 1 << 14
_LARGEST_PASSING = 1 << 22
# Without a batch, each entry wastes the other lanes of its vector.
_LARGEST_ALONE = kernel_calls.LARGEST
LARGEST_ARRAY = 1 << 30  # An instruction's offsets are 32-bit, and count real numbers.
READS_IN_PART = ("gather", "dynamic_slice")
# These may copy their operand once for each update.
_SCATTERS_ONE_BY_ONE = ("scatter-max", "scatter-min", "scatter-mul")
_MOST_COPIED_BY_SCATTER = 1 << 10

Objection = tuple[Node, str]  # The node at fault, which may lie in a body, and why.


class Batch:
  """One example for each combination of indices along `classes`, and so one if there are none.

  A sum over the batch is held as each example's share of it. Within a loop, such a *partial sum*
  may pass through whatever is linear in it. The shares are added when it leaves the region.
  """

  def __init__(self, axes: Axes, classes: Sequence[AxisClass]) -> None:
    self.axes = axes
    self.classes = tuple(classes)
    self.sizes = tuple(axes.sizes[one] for one in classes)
    self.count = math.prod(self.sizes)
    self._objections: dict[Node, Objection | None] = {}
    self._partial_sums: dict[Node, set[Value]] = {}

  def shape_of(self, value: Value) -> tuple[int, ...]:
    """That of one example, in which each batch axis has size one."""
    pairs = zip(value.shape, self.axes.of(value), strict=True)
    return tuple(1 if own in self.classes else size for size, own in pairs)

  def size_of(self, value: Value) -> int:
    return math.prod(self.shape_of(value))

  def is_shared(self, value: Value) -> bool:
    return not any(own in self.classes for own in self.axes.of(value))

  def spans(self, value: Value) -> bool:
    """Whether the value has every axis of the batch."""
    own = self.axes.of(value)
    return all(one in own for one in self.classes)

  def is_too_long_to_hold(self, value: Value) -> bool:
    """An outermost `scan` may still take or give such a *series*, step by step."""
    return self.size_of(value) > (_LARGEST_PASSING if self.classes else _LARGEST_ALONE)

  def objection(self, node: Node) -> Objection | None:
    """Why a region of this batch cannot hold the node, with its bodies."""
    if node not in self._objections:
      sums = self._partial_sums.setdefault(node, set())
      self._objections[node] = self._check(node, sums, control.scanned_values(node))
    return self._objections[node]

  def partial_sums(self, node: Node) -> set[Value]:
    """Those among the results of a node without objection, and within its bodies."""
    return self._partial_sums[node]

  def _check(self, node: Node, sums: set[Value], series: Sequence[Value] = ()) -> Objection | None:
    if reason := self.axes.reasons.get(node) or self._reason_too_large(node, series):
      return node, reason
    if node.bodies:
      return self._check_bodies(node, sums)
    summed = [] if node in self.axes.local_votes else self._summed_classes(node)
    if summed is None or 0 < len(summed) < len(self.classes):
      return node, "it mixes the examples of the batch"
    partial = [i for i, value in enumerate(node.inputs) if value in sums]
    if partial and (
      linear_operands(self.axes.rules[node], node, partial) is None
      or not all(map(self.is_shared, node.outputs))
    ):
      return node, "it needs a finished sum over the batch"
    if summed or partial:
      if any(value.dtype.kind not in "fc" for value in node.outputs):
        return node, "it sums integers over the batch"
      sums.update(node.outputs)
    return None

  def _check_bodies(self, node: Node, sums: set[Value]) -> Objection | None:
    for value, labels in self.axes.labels[node]:
      own = self.axes.of(value)
      runs_along = any(a in self.classes and b is None for a, b in zip(own, labels, strict=False))
      if runs_along or any(own.count(one) > 1 for one in self.classes):
        return node, "it runs along the batch"
    for value in node.constants_of_bodies():
      if not (value.is_literal or (value.is_known and self.is_shared(value))):
        return node, "its body has an array of its own"
    known = -1
    while known != len(sums):  # A sum that is carried reaches the start of the body again.
      sums.update(target for source, target in control.flows(node) if source in sums)
      known = len(sums)
      for inner in (inner for body in node.bodies for inner in body.nodes):
        if objection := self._check(inner, sums):
          return objection
      sums.update(target for source, target in control.flows(node) if source in sums)
    return None

  def _summed_classes(self, node: Node) -> list[AxisClass] | None:
    """Those that the node sums over, or None if it mixes examples in another way."""
    label_of: dict[AxisClass, Hashable] = {}
    for value, labels in self.axes.labels[node]:
      own = self.axes.of(value)
      for one in self.classes:
        if one in own:
          label = labels[own.index(one)]
          if label is None or own.count(one) > 1 or label_of.setdefault(one, label) != label:
            return None
    return [one for one in label_of if one not in self.axes.of(node.outputs[0])]

  def _reason_too_large(self, node: Node, series: Sequence[Value]) -> str | None:
    kind = self.axes.rules[node].kind
    if kind is Kind.CALLS_KERNEL and (reason := kernel_calls.reason_too_large(node, self.shape_of)):
      return reason
    if node.name in _SCATTERS_ONE_BY_ONE:
      operand, _, updates = map(self.size_of, node.inputs)
      if operand * updates > _MOST_COPIED_BY_SCATTER:
        return "one example's share of it is too large"
    computes = kind not in (Kind.RENAMES, Kind.CONTROLS)
    for value in (*node.inputs, *node.outputs):
      if value in series:
        limit = LARGEST_ARRAY
      elif value in node.inputs[:1] and node.name in READS_IN_PART:
        limit = _LARGEST_PASSING
      elif not self.classes:
        limit = _LARGEST_PASSING if node.bodies and value in node.inputs else _LARGEST_ALONE
      else:
        limit = _LARGEST_COMPUTED if computes else _LARGEST_PASSING
      if value.size >= LARGEST_ARRAY or (value.size > limit and self.size_of(value) > limit):
        return "one example's share of it is too large"
    return None


def linear_operands(rule: Rule, node: Node, wanted: Sequence[int]) -> range | None:
  """The set of operands in which the node is linear that includes the wanted ones."""
  # Shares that are divided by zero add up to NaN, where their sum gives infinity. Only a gradient
  # is as useless either way.
  if _may_divide_by_zero(rule, node) and not node.is_in_backward_pass:
    return None
  sets = (range(len(node.inputs))[own] for own in rule.linear_in)
  return next((own for own in sets if all(i in own for i in wanted)), None)


def _may_divide_by_zero(rule: Rule, node: Node) -> bool:
  if node.name == "div":
    return not (node.inputs[1].is_known and node.inputs[1].known().all())
  return rule.kind is Kind.CALLS_KERNEL
