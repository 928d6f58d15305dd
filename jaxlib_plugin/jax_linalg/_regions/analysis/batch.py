"""A choice of the axes along which examples lie, and which nodes keep those examples apart."""

import math
import operator
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._jax.meshes import Layout
from jax_linalg._regions.analysis.axes import Axes, AxisClass
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import (
  SCATTER_SUM,
  most_updates,
  updates_of,
  writes_in_place,
)

LARGEST_ARRAY = 1 << 29  # An instruction's offsets are 32-bit, and count real numbers.
FULL_PACK = 16  # So many examples fill the widest vectors.

MIXES = "it mixes the examples of the batch"
NEEDS_A_SUM = "it needs a sum over the whole batch"
_TOO_LARGE = "it works on too many entries of one example at once"


class Objection(NamedTuple):
  """Why a region cannot hold a node. The node at fault may lie in one of its bodies."""

  culprit: Node
  reason: str


class Batch:
  """One example for each combination of indices along `classes`, and so one if there are none.

  A node may add up the examples. A region then adds each example's share to a result in memory, so
  that *sum* is complete only when the region has ended, and no node of the region can read it.

  Attributes:
    sizes: those of the classes on one device.
  """

  def __init__(self, axes: Axes, classes: Sequence[AxisClass], shardings: Shardings) -> None:
    self.shardings = shardings
    self.axes = axes
    self.classes = tuple(classes)
    self.sizes = tuple(axes.sizes[one] // shardings.parts_of(one) for one in classes)
    self.count = math.prod(self.sizes)
    self._shapes: dict[Value, tuple[int, ...]] = {}
    self._objections: dict[Node, Objection | None] = {}
    self._sums: set[Value] = set()

  def shape_of(self, value: Value) -> tuple[int, ...]:
    """That of one example, in which each batch axis has size one."""
    if (shape := self._shapes.get(value)) is None:
      pairs = zip(value.shape, self.axes.of(value), strict=True)
      shape = self._shapes[value] = tuple([1 if one in self.classes else n for n, one in pairs])
    return shape

  def local_shape_of(self, value: Value) -> tuple[int, ...]:
    """That of the part of the value which one device has."""
    sizes = dict(zip(self.classes, self.sizes, strict=True))
    pairs = zip(value.shape, self.axes.of(value), strict=True)
    return tuple(size if one is None else sizes.get(one, size) for size, one in pairs)

  def layout_of(self, value: Value) -> Layout:
    """How the value is split among devices."""
    return self.shardings.layout_of(self.axes.of(value))

  def size_of(self, value: Value) -> int:
    return math.prod(self.shape_of(value))

  def is_shared(self, value: Value) -> bool:
    return self.shape_of(value) == value.shape

  def spans(self, value: Value) -> bool:
    """Whether the value has every axis of the batch."""
    classes = self.axes.of(value)
    return all(one in classes for one in self.classes)

  def is_sum(self, value: Value) -> bool:
    """Whether it is a sum over the batch. It must come from a node that has no objection."""
    return value in self._sums

  def add_copy(self, copy: Value, value: Value) -> None:
    """Takes in a value that is a part of a known one."""
    self.axes.tie(copy, value)
    if value in self._sums:
      self._sums.add(copy)

  def objection(self, node: Node) -> Objection | None:
    """Why a region of this batch cannot hold the node, with its bodies."""
    if node not in self._objections:
      if (
        reason := self.axes.reasons.get(node)
        or self._reason_split(node)
        or self._reason_too_large(node)
      ):
        self._objections[node] = Objection(node, reason)
      elif node.bodies:
        self._objections[node] = self._objection_to_bodies(node)
      else:
        reason = self._reason_against_labels(node)
        self._objections[node] = Objection(node, reason) if reason else None
    return self._objections[node]

  def summed_classes(self, node: Node) -> list[AxisClass] | None:
    """Those of the batch that the node reduces, or None if it mixes examples in another way."""
    label_of: dict[AxisClass, Hashable] = {}
    for value, labels in zip(node.values, self.axes.labels[node], strict=True):
      classes = self.axes.of(value)
      for one in self.classes:
        if one in classes:
          label = labels[classes.index(one)]
          if label is None or classes.count(one) > 1 or label_of.setdefault(one, label) != label:
            return None
    return [one for one in label_of if one not in self.axes.of(node.outputs[0])]

  def _reason_against_labels(self, node: Node) -> str | None:
    if node in self.axes.local_votes:
      return None
    if (summed := self.summed_classes(node)) is None:
      return MIXES
    if node.name.startswith("iota") and any(self.layout_of(node.outputs[0])):
      return "it counts along an axis that is split among devices"
    if not summed:
      return None
    if self.axes.rules[node].combine is not operator.add and node.name != SCATTER_SUM:
      return MIXES
    if len(summed) < len(self.classes):
      return "it adds up some examples of the batch, but not all"
    if node.outputs[0].dtype.kind not in "fc":
      return "it adds up integers over the batch"
    self._sums.update(node.outputs)
    return None

  def _objection_to_bodies(self, node: Node) -> Objection | None:
    loop = Loop.of(node) if node.name in LOOPS else None
    series = [*loop.scanned, *loop.stacked] if loop else []
    if any(self.axes.of(outer)[0] in self.classes for outer, _ in series) or any(
      self.axes.of(value).count(one) > 1 for value in node.values for one in self.classes
    ):
      return Objection(node, "it runs along the batch")
    for value in node.constants_of_bodies:
      if not (value.is_literal or (value.is_known and self.is_shared(value))):
        return Objection(node, "its body has a large constant of its own")
    for inner in (inner for body in node.bodies for inner in body.nodes):
      if objection := self.objection(inner):
        return objection
      if not self._sums.isdisjoint(inner.inputs):
        return Objection(inner, NEEDS_A_SUM)
    given = [value for body in node.bodies for value in body.outputs]
    if loop:
      self._sums.update(x.outer for x in (*loop.stacked, *loop.totalled) if x.inner in self._sums)
      given = [*(x.updated for x in loop.carried), *(loop.test.outputs if loop.test else ())]
    return None if self._sums.isdisjoint(given) else Objection(node, NEEDS_A_SUM)

  def _reason_split(self, node: Node) -> str | None:
    if node in self.shardings.unsplit:
      return "XLA may keep some of its arrays whole on every device"
    classes = (one for value in node.values if self.shardings.mesh for one in self.axes.of(value))
    is_split = any(one not in self.classes and self.shardings.may_split(one) for one in classes)
    return "XLA may split it among devices along another axis than the batch" if is_split else None

  def _reason_too_large(self, node: Node) -> str | None:
    largest = max((value.size for value in node.values), default=0)
    if largest >= LARGEST_ARRAY:
      return "one of its arrays is too large"
    if kernel := self.axes.admission.kernels.get(node):
      return kernel.reason_too_large(self.shape_of(node.inputs[-1]))
    if writes_in_place(node):
      return _TOO_LARGE if self.size_of(updates_of(node)) > most_updates(node) else None
    if largest <= MOST_ENTRIES_IN_CELLS:
      return None
    if node.name == "while" and self.size_of(node.bodies[0].outputs[0]) > 1:
      return _TOO_LARGE if max(map(self.size_of, node.outputs)) > MOST_ENTRIES_IN_CELLS else None
    kind = self.axes.rules[node].kind
    if kind in (Kind.VIEWS, Kind.CONTROLS):
      return None
    # A loop can take the node along any axis that has a label. The others must fit in cells.
    arrays = list(zip(node.values, self.axes.labels[node], strict=True))[kind is Kind.INDEXES :]
    for value, labels in arrays:
      sizes = zip(self.shape_of(value), labels, strict=True)
      if math.prod(size for size, label in sizes if label is None) > MOST_ENTRIES_IN_CELLS:
        return _TOO_LARGE
    return None
