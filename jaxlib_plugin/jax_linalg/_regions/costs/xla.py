"""Counts the work of nodes that are left to XLA on a CPU, and to our kernels one by one.

XLA joins elementwise steps into *fusions*, each of which is one compiled loop that stores one
array. That loop fills its vectors unless it also moves entries along a short last axis, and then
its work counts as *narrow*.
"""

import collections
import itertools
import math
from collections.abc import Collection, Iterable, Sequence

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.costs.counts import CACHED_BYTES, SHORTEST_STRIDED_AXIS, Counts, total_of
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import updates_of, writes_in_place
from jax_linalg._regions.rules.products import product_sizes

_CHEAP = ("elementwise", "movement", "free")  # XLA repeats these in each fusion that needs them.
_ARITHMETIC = ("elementwise", "division", "polynomial", "library", "threefry")
_FUSED = frozenset([*_CHEAP, *_ARITHMETIC, "gather"])
_FUSES_OPERANDS = _FUSED | {"reduction", "index of extreme"}
_SHORTEST_WIDE_AXIS = 16
# XLA's work for an entry of a sort, an `argmax` or a cumulative sum grows up to this length.
_LONGEST_COUNTED_AXIS = 32
# XLA compiles a loop into one function if a pass reads and writes little, and so stores about this.
_MOST_BYTES_OF_A_SMALL_LOOP = 24 << 10
_SMALLEST_FOR_THE_LIBRARY = 16  # The shortest side of a product that runs near the peak.
_NARROWEST_IN_VECTORS, _SHORTEST_LONG_SUM = 4, 200  # Of a product's result, and of its depth.
_NOT_IN_ONE_FUNCTION = ("kernel", "sort", "other")


class XlaWork:
  """Attributes:
  own: the counts of each node. For one with bodies, those of one pass without its bodies' nodes.
  hoisted: the nodes that no step of their loop changes, which XLA runs only once.
  stored: the values that XLA keeps in memory, and does not just compute within a fusion.
  root_of: for each node, the last one of its fusion.
  in_small_loops: the loops that XLA compiles into one function, and their nodes.
  """

  def __init__(self, axes: Axes) -> None:
    self.own: dict[Node, Counts] = {}
    self.hoisted: set[Node] = set()
    self.stored: set[Value] = set()
    self.in_small_loops: set[Node] = set()
    self.root_of: dict[Node, Node] = {}
    self._axes = axes
    # How many of a node's entries XLA computes, where a fusion may pick just a few or repeat some.
    self._computed: dict[Node, float] = {}
    self._varying: dict[Value, set[int]] = {}  # The axes along which a broadcast's entries differ.
    self._strided: set[Node] = set()  # Transposes that read each entry from another cache line.

  def total(self, nodes: Iterable[Node]) -> Counts:
    """The counts of the nodes with all their passes. Each branch counts as equally likely."""
    parts: list[tuple[Counts, float]] = []
    for node in nodes:
      passes = passes_of(node) / (len(node.bodies) if node.name == "cond" else 1)
      parts.append((self.own[node], passes_of(node)))
      for inner in (inner for body in node.bodies for inner in body.nodes):
        is_hoisted = node.name in LOOPS and inner in self.hoisted
        parts.append(
          (self.total([inner]) if inner.bodies else self.own[inner], 1 if is_hoisted else passes)
        )
    return total_of(parts)

  def add(self, nodes: Sequence[Node], outputs: Iterable[Value]) -> None:
    """Counts the nodes of a graph and of their bodies. A node is never counted again."""
    new = [node for node in nodes if node not in self.own]
    root_of = self._fusions(new, outputs)
    self.root_of |= root_of
    self._note_broadcasts(new)
    mixed = {root for node, root in root_of.items() if self._moves_entries(node)}
    for node in new:
      if node.bodies:
        self._add_bodies(node)
      else:
        self.own[node] = self._counts_of(node, root_of[node] is node, root_of[node] in mixed)
    self._charge_views_to_readers(new)

  def _kind(self, node: Node) -> str:
    if node.bodies:
      return "control"
    if (rule := self._axes.rules.get(node)) is None:
      return "other"
    if node.name in ("div", "rem") and node.outputs[0].dtype.kind in "iu":
      # LLVM divides by a constant with a multiplication.
      return "elementwise" if node.inputs[1] in self._axes.constants else "division"
    if node.name == "dot_general" and _sizes_of_product(node)[2] == 1:
      return "elementwise"  # It adds nothing up, so XLA makes it a multiplication.
    return rule.in_xla

  def _fusions(self, nodes: Sequence[Node], outputs: Iterable[Value]) -> dict[Node, Node]:
    """For each node, the last one of its fusion."""
    self.stored.update(outputs)
    readers: dict[Value, list[Node]] = collections.defaultdict(list)
    root_of: dict[Node, Node] = {}
    products = {node.outputs[0] for node in nodes if node.name == "dot_general"}
    for node in reversed(nodes):
      kind, users = self._kind(node), [x for value in node.outputs for x in readers[value]]
      roots = list(dict.fromkeys(root_of[user] for user in users))
      is_reused = len(roots) > 1 or any(
        x.outputs[0].size > node.outputs[0].size for x in users if x.outputs
      )
      if node in self._axes.rules and _is_strided(node, users, products):
        self._strided.add(node)
      is_fused = kind in _FUSED and (kind in _CHEAP or not is_reused)
      root_of[node] = (
        roots[0] if roots and is_fused and self.stored.isdisjoint(node.outputs) else node
      )
      if root_of[node] is node:
        self.stored.update(node.outputs)
      else:
        self._computed[node] = min(node.outputs[0].size, sum(map(self._entries_read_by, users)))
      is_alias = kind == "free" and root_of[node] is node and not self._moves_entries(node)
      if kind not in _FUSES_OPERANDS or is_alias:
        self.stored.update(node.inputs)
      for value in node.inputs:
        readers[value].append(node)
    return root_of

  def _note_broadcasts(self, nodes: Sequence[Node]) -> None:
    """XLA applies a function to what is broadcast, and then broadcasts the result."""
    for node in nodes:
      kind = self._kind(node)
      if kind not in (*_CHEAP, *_ARITHMETIC, "reduction") or len(node.outputs) != 1:
        continue
      (result,), varying = node.outputs, self._varying_axes(node)
      if (distinct := math.prod(result.shape[axis] for axis in varying)) < result.size:
        self._varying[result] = varying
        if kind in _ARITHMETIC:
          self._computed[node] = min(self._computed.get(node, distinct), distinct)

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
    if self._kind(user) not in _FUSED or not user.outputs:
      return math.inf
    return self._computed.get(user, user.outputs[0].size)

  def _moves_entries(self, node: Node) -> bool:
    kind = self._kind(node)
    if kind == "free":
      return bool(node.inputs) and 1 < node.inputs[0].size < node.outputs[0].size
    if kind in _ARITHMETIC:
      return any(1 < value.size < node.outputs[0].size for value in node.inputs)
    return True

  def _counts_of(self, node: Node, is_root: bool, is_mixed: bool) -> Counts:
    kind, result = self._kind(node), max(node.outputs, key=lambda x: x.size, default=None)
    if result is None or (self._axes.constants.gives_constants(node) and result.is_small):
      return {}
    if kind == "free" and not (is_root and (not node.inputs or node.inputs[0].size < result.size)):
      return {}
    written = [updates_of(node)] if writes_in_place(node) else node.outputs
    counts = self._work_of(node, kind, written[0] if writes_in_place(node) else result, is_mixed)
    if node in self._computed and result.size:
      counts = total_of([(counts, self._computed[node] / result.size)])
    if is_root:
      counts["call" if kind in ("kernel", "other") else "fusion"] = 1
      counts["stored byte"] = sum(value.bytes for value in written)
      counts["byte beyond cache"] = sum(x.bytes for x in written if x.bytes > CACHED_BYTES)
    return counts

  def _work_of(self, node: Node, kind: str, result: Value, is_mixed: bool) -> Counts:
    if node.name == "dot_general" and kind != "elementwise":
      return _product_work(node)
    if kind == "kernel":
      kernel = self._axes.admission.kernels[node]
      lanes = self._axes.target.machine.lanes(kernel.problem.scalar_bytes)
      work = math.ceil(kernel.problem.batch / lanes) * kernel.description.work
      return {"kernel work": work, "kernel number": sum(map(_numbers, node.values))}
    if kind in ("free", "other"):
      return {}
    if kind in ("gather", "scatter"):
      return {f"{kind} index": node.inputs[1].size, "movement, narrow": _numbers(result)}
    if kind in ("index of extreme", "cumulative", "sort"):
      (axis,) = node.params.get("axes") or [
        node.params.get("axis", node.params.get("dimension", -1))
      ]
      length = node.inputs[0].shape[axis] if node.inputs[0].shape else 1
      return {
        kind: _numbers(node.inputs[0]) * math.log2(min(max(length, 2), _LONGEST_COUNTED_AXIS))
      }
    if node in self._strided:
      return {"transposed number": _numbers(result)}
    array = node.inputs[0] if kind == "reduction" else result
    last_axis = _innermost_length(node, array)
    is_narrow = array.size < _SHORTEST_WIDE_AXIS or (is_mixed and last_axis < _SHORTEST_WIDE_AXIS)
    twice_if_double = 1 + (part_dtype(array.dtype).itemsize == 8)
    if kind == "library" or not is_narrow:
      return {kind: _numbers(array) * twice_if_double}
    return {f"{kind}, narrow": _numbers(array) * (twice_if_double if kind == "polynomial" else 1)}

  def _charge_views_to_readers(self, nodes: Sequence[Node]) -> None:
    """A view goes wherever its readers go, so their counts must say what it costs."""
    unpaid: dict[Value, Node] = {}
    for node in nodes:
      views = [unpaid.pop(value) for value in node.inputs if value in unpaid and not node.bodies]
      if owed := [(self.own[view], 1.0) for view in views if self.own[view]]:
        self.own[node] = total_of([(self.own[node], 1), *owed])
        self.own.update((view, {}) for view in views)
      if node in self._axes.rules and self._axes.rules[node].kind is Kind.VIEWS:
        unpaid[node.outputs[0]] = node

  def _add_bodies(self, node: Node) -> None:
    is_new = not any(inner in self.own for body in node.bodies for inner in body.nodes)
    for body in node.bodies:
      self.add(body.nodes, body.outputs)
    self.own[node] = {"pass": 1} if node.name in (*LOOPS, "cond") else {}
    if node.name not in LOOPS:
      return
    loop = Loop.of(node)
    series = [x.inner for x in (*loop.scanned, *loop.stacked)]
    self.own[node] |= {"fusion": len(series) + 1, "stored byte": sum(x.bytes for x in series)}
    self.own[node]["byte beyond cache"] = sum(
      x.inner.bytes for x in loop.stacked if x.outer.bytes > CACHED_BYTES
    )
    if is_new:
      self._note_hoisted(loop)
    repeated = [
      inner for outer in loop.nodes if outer not in self.hoisted for inner in outer.walk()
    ]
    stored = sum(self.own[inner].get("stored byte", 0) for inner in (node, *repeated))
    # For this purpose XLA takes a scatter to touch all of its array, unless it has one index.
    # A loop with a wide one is small even so, but takes about as long as if it were not.
    scatters = (x for x in repeated if self._kind(x) == "scatter")
    stored += sum(x.outputs[0].bytes for x in scatters if not _is_tiny_update(x))
    is_plain = all(self._kind(inner) not in _NOT_IN_ONE_FUNCTION for inner in repeated)
    if is_plain and stored < _MOST_BYTES_OF_A_SMALL_LOOP:
      self.in_small_loops.update((node, *repeated))
      has_only_vectors = all(len(x.shape) <= 1 for inner in repeated for x in inner.outputs)
      for inner in node, *repeated:
        counts = self.own[inner] = dict(self.own[inner])
        counts.pop("pass", None)
        if has_only_vectors and not counts.keys().isdisjoint(_ARITHMETIC):
          counts.pop("stored byte", None)  # Whole vectors go to the nearest cache at no cost.
        if "fusion" in counts:
          counts["fusion in a small loop"] = counts.pop("fusion")

  def _note_hoisted(self, loop: Loop) -> None:
    fixed = {x.inner for x in loop.constants}
    fixed.update(x.current for x in loop.carried if x.updated is x.current)
    for node in loop.nodes:
      if not node.has_effects and all(x in fixed or x.is_constant for x in node.inputs):
        fixed.update(node.outputs)
        self.hoisted.add(node)


def _numbers(value: Value) -> int:
  return value.size * part_count(value.dtype) if value.dtype is not None else 0


def _is_tiny_update(scatter: Node) -> bool:
  has_one_index = math.prod(scatter.inputs[1].shape[:-1]) == 1
  return has_one_index and updates_of(scatter).size < _SHORTEST_WIDE_AXIS


def _is_strided(node: Node, users: Sequence[Node], products: Collection[Value]) -> bool:
  """Whether it swaps two long axes, and XLA must really move all the entries for that."""
  order = node.params["permutation"] if node.name == "transpose" else ()
  if not order or order[-1] == len(order) - 1:
    return False
  (x,), (result,) = node.inputs, node.outputs
  if min(x.shape[-1], result.shape[-1]) < SHORTEST_STRIDED_AXIS:
    return False
  # A product takes or gives a transposed matrix at no cost, and a slice reads only a part.
  others = (user for user in users if user.name != "dot_general")
  return x not in products and any(y.size >= x.size for user in others for y in user.outputs)


def _innermost_length(node: Node, array: Value) -> int:
  """That of XLA's innermost loop. A reduction joins the last axes that it reduces, or keeps."""
  long_axes = [axis for axis, size in enumerate(array.shape) if size > 1]
  if not node.name.startswith("reduce") or "axes" not in node.params:
    return math.prod(array.shape[axis] for axis in long_axes[-1:])
  runs = itertools.groupby(reversed(long_axes), node.params["axes"].__contains__)
  return next((math.prod(array.shape[axis] for axis in run) for _, run in runs), 1)


def _sizes_of_product(node: Node) -> tuple[int, int, int, int]:
  return product_sizes(node.params["dimension_numbers"], *(x.shape for x in node.inputs))


def _product_work(node: Node) -> Counts:
  count, rows, depth, columns = _sizes_of_product(node)
  work = (
    count
    * rows
    * depth
    * columns
    * max(node.outputs[0].bytes // max(node.outputs[0].size, 1), 4)
    / 4
  )
  sides = sorted([rows, depth, columns])
  if sides[0] >= _SMALLEST_FOR_THE_LIBRARY or (
    count == 1 and sides[1] >= _SMALLEST_FOR_THE_LIBRARY
  ):
    return {"dense multiply-add": work, "movement": sum(map(_numbers, node.values))}
  kind = (
    "vector product"
    if min(rows, columns) == 1
    else "matrix product"
    if count == 1
    else "batched product"
  )
  counts = {f"{kind} multiply-add": work, f"{kind} number": sum(map(_numbers, node.values))}
  if sides[0] > 1 and max(rows, columns) < _NARROWEST_IN_VECTORS and depth >= _SHORTEST_LONG_SUM:
    counts["cumulative"] = count * rows * depth * columns  # Each addition waits for the last.
  return counts
