"""Predicts how XLA on a CPU joins nodes into fusions, and how many entries it computes of each.

A *fusion* is one compiled loop that stores one array. The other nodes in it store nothing.
"""

import collections
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.rules.products import product_sizes

_CHEAP = ("elementwise", "movement", "free")  # XLA repeats these in each fusion that needs them.
ARITHMETIC = ("elementwise", "division", "polynomial", "library", "threefry")
_FUSED = frozenset([*_CHEAP, *ARITHMETIC, "gather"])
_FUSES_OPERANDS = _FUSED | {"reduction", "index of extreme"}


class Fusions:
  """Attributes:
  root_of: for each node, the last one of its fusion.
  stored: the values that XLA keeps in memory, and does not just compute within a fusion.
  computed: how many of a node's entries XLA computes, where a fusion may pick a few or repeat some.
  partly_read: the node that gives each value of which its readers pick only some entries.
  copies: for a node whose work the graph asks for more than once, how often. XLA does it once.
  """

  def __init__(self, axes: Axes) -> None:
    self.root_of: dict[Node, Node] = {}
    self.stored: set[Value] = set()
    self.computed: dict[Node, float] = {}
    self.partly_read: dict[Value, Node] = {}
    self.copies: dict[Node, int] = {}
    self._axes = axes
    self._varying: dict[Value, set[int]] = {}  # The axes along which a broadcast's entries differ.

  def add(self, nodes: Sequence[Node], outputs: Iterable[Value]) -> None:
    """Takes in the nodes of one graph, but not those of their bodies."""
    self.root_of |= self._join(nodes, outputs)
    self._note_broadcasts(nodes)
    self._note_copies(nodes)

  def kind_of(self, node: Node) -> str:
    """How XLA computes the node."""
    if node.bodies:
      return "control"
    if (rule := self._axes.rules.get(node)) is None:
      return "other"
    if node.name in ("div", "rem") and node.outputs[0].dtype.kind in "iu":
      # LLVM divides by a constant with a multiplication.
      return "elementwise" if node.inputs[1] in self._axes.constants else "division"
    if node.name == "dot_general" and sizes_of_product(node)[2] == 1:
      return "elementwise"  # It adds nothing up, so XLA makes it a multiplication.
    return rule.in_xla

  def _join(self, nodes: Sequence[Node], outputs: Iterable[Value]) -> dict[Node, Node]:
    """For each node, the last one of its fusion."""
    self.stored.update(outputs)
    readers: dict[Value, list[Node]] = collections.defaultdict(list)
    root_of: dict[Node, Node] = {}
    for node in reversed(nodes):
      kind, users = self.kind_of(node), [x for value in node.outputs for x in readers[value]]
      roots = list(dict.fromkeys(root_of[user] for user in users))
      is_reused = len(roots) > 1 or any(
        x.outputs[0].size > node.outputs[0].size for x in users if x.outputs
      )
      is_fused = kind in _FUSED and (kind in _CHEAP or not is_reused)
      root_of[node] = (
        roots[0] if roots and is_fused and self.stored.isdisjoint(node.outputs) else node
      )
      if root_of[node] is node:
        self.stored.update(node.outputs)
      else:
        self.computed[node] = min(node.outputs[0].size, sum(map(self._entries_read_by, users)))
        if kind in ARITHMETIC and self.computed[node] < node.outputs[0].size:
          self.partly_read[node.outputs[0]] = node
      is_alias = kind == "free" and root_of[node] is node and not self.moves_entries(node)
      if kind not in _FUSES_OPERANDS or is_alias:
        self.stored.update(node.inputs)
      for value in node.inputs:
        readers[value].append(node)
    return root_of

  def _note_broadcasts(self, nodes: Sequence[Node]) -> None:
    """XLA applies a function to what is broadcast, and then broadcasts the result."""
    for node in nodes:
      kind = self.kind_of(node)
      if kind not in (*_CHEAP, *ARITHMETIC, "reduction") or len(node.outputs) != 1:
        continue
      (result,), varying = node.outputs, self._varying_axes(node)
      if (distinct := math.prod(result.shape[axis] for axis in varying)) < result.size:
        self._varying[result] = varying
        if kind in ARITHMETIC:
          self.computed[node] = min(self.computed.get(node, distinct), distinct)

  def _note_copies(self, nodes: Sequence[Node]) -> None:
    originals: dict[Value, Value] = {}
    groups: dict[Hashable, list[Node]] = collections.defaultdict(list)
    for node in nodes:
      if node in self._axes.rules and not node.bodies:
        operands = (
          (x.dtype, x.known().tobytes()) if x.is_known and x.size == 1 else originals.get(x, x)
          for x in node.inputs
        )
        group = groups[node.primitive, *node.params.items(), *operands]
        group.append(node)
        originals.update(zip(node.outputs, group[0].outputs, strict=True))
    self.copies.update(
      (x, len(group)) for group in groups.values() for x in group if len(group) > 1
    )

  def _varying_axes(self, node: Node) -> set[int]:
    """Those of the node's result that come from an axis along which an operand varies."""
    *of_operands, of_result = self._axes.labels[node]
    if not any(x in self._varying or x.size < node.outputs[0].size for x in node.inputs):
      return set(range(len(of_result)))
    varying = {
      label
      for x, labels in zip(node.inputs, of_operands, strict=True)
      for axis, label in enumerate(labels)
      if x.shape[axis] > 1 and axis in self._varying.get(x, [axis])
    }
    # An axis without a label mixes entries, as in a reshape or a concatenation.
    if len(node.inputs) > 1:
      varying.add(None)
    return {axis for axis, label in enumerate(of_result) if label in varying}

  def _entries_read_by(self, user: Node) -> float:
    """At most, of one operand. Most steps read one entry for each that they compute."""
    if self.kind_of(user) not in _FUSED or not user.outputs:
      return math.inf
    return self.computed.get(user, user.outputs[0].size)

  def moves_entries(self, node: Node) -> bool:
    """Whether an entry of its result may come from another place in an operand."""
    kind = self.kind_of(node)
    if kind == "free":
      return bool(node.inputs) and 1 < node.inputs[0].size < node.outputs[0].size
    if kind in ARITHMETIC:
      return any(1 < value.size < node.outputs[0].size for value in node.inputs)
    return True

  def is_plain_broadcast(self, node: Node) -> bool:
    """LLVM fills its vectors despite a broadcast within a matrix, or within blocks such as 4×4."""
    if self.kind_of(node) not in ("free", *ARITHMETIC):
      return False
    inner = [size for size in node.outputs[0].shape if size > 1][1:]
    return len(inner) <= 1 or all(size in (4, 8, 16) for size in inner)


def sizes_of_product(node: Node) -> tuple[int, int, int, int]:
  return product_sizes(node.params["dimension_numbers"], *(x.shape for x in node.inputs))


def innermost_length(node: Node, array: Value) -> int:
  """That of XLA's innermost loop. A reduction joins the last axes that it reduces, or keeps."""
  long_axes = [axis for axis, size in enumerate(array.shape) if size > 1]
  if not node.name.startswith("reduce") or "axes" not in node.params:
    return math.prod(array.shape[axis] for axis in long_axes[-1:])
  runs = itertools.groupby(reversed(long_axes), node.params["axes"].__contains__)
  return next((math.prod(array.shape[axis] for axis in run) for _, run in runs), 1)
