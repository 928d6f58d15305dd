"""Counts the work of nodes that are left to XLA on a CPU, and to our kernels one by one.

A fusion fills its vectors unless it also moves entries along a short last axis, and
then its work counts as *narrow*.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.costs.counts import CACHED_BYTES, Counts, total_of
from jax_linalg._regions.costs.fusions import (
  ARITHMETIC,
  Fusions,
  innermost_length,
  sizes_of_product,
)
from jax_linalg._regions.costs.streaming import makers_within_library, streamed_values
from jax_linalg._regions.costs.transposes import (
  cancelled_transposes,
  strided_transposes,
  swaps_long_axes,
)
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import updates_of, writes_in_place

_SHORTEST_WIDE_AXIS = 16
# XLA's work for an entry of a sort, an `argmax` or a cumulative sum grows up to this length.
_LONGEST_COUNTED_AXIS = 32
_TOP_K_AS_A_SORT = 0.4  # In single precision XLA does not sort, but keeps a heap of k entries.
# XLA compiles a loop into one function if a pass reads and writes little, and so stores about this.
_MOST_BYTES_OF_A_SMALL_LOOP = 24 << 10
_SMALLEST_WIDE_UPDATE = 64
_SMALLEST_FOR_THE_LIBRARY = 16  # The shortest side of a product that runs near the peak.
_NARROWEST_IN_VECTORS, _SHORTEST_LONG_SUM = 4, 200  # Of a product's result, and of its depth.
# These functions take about half as long as others in whole vectors. So does any that is streamed.
_QUICK_FUNCTIONS, _SHARE_OF_A_QUICK_FUNCTION = ("exp", "exp2", "log", "tanh"), 0.5
# In a fusion, these take two to eight times as long as when they are streamed.
_SLOW_UNLESS_STREAMED = ("sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "expm1", "log1p")
_NOT_IN_ONE_FUNCTION = ("kernel", "sort", "other")


class XlaWork:
  """Attributes:
  own: the counts of each node. For one with bodies, those of one pass without its bodies' nodes.
  hoisted: the nodes that no step of their loop changes, which XLA runs only once.
  of_views: the counts of each view that were charged to its reader.
  in_small_loops: the loops that XLA compiles into one function, and their nodes.
  """

  def __init__(self, axes: Axes) -> None:
    self.own: dict[Node, Counts] = {}
    self.hoisted: set[Node] = set()
    self.of_views: dict[Value, Counts] = {}
    self.in_small_loops: set[Node] = set()
    self.fusions = Fusions(axes)
    self._axes = axes
    self._strided: set[Node] = set()
    self._streamed: set[Value] = set()
    self._makers_within_library: dict[Value, Node] = {}
    self._cancelled: set[Node] = set()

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

  def add(self, nodes: Sequence[Node], outputs: Sequence[Value]) -> None:
    """Counts the nodes of a graph and of their bodies. A node is never counted again."""
    new = [node for node in nodes if node not in self.own]
    self.fusions.add(new, outputs)
    self._strided |= strided_transposes(new, outputs, self.fusions)
    self._streamed |= streamed_values(new, self.fusions)
    self._makers_within_library |= makers_within_library(new, self.fusions)
    self._cancelled |= cancelled_transposes(new, self.fusions)
    root_of = self.fusions.root_of
    moving = [x for x in new if self.fusions.moves_entries(x) and x not in self._cancelled]
    mixed = {root_of[x] for x in moving if not self.fusions.is_plain_broadcast(x)}
    # With a function in the fusion, a plain broadcast too can make it take twice as long.
    with_functions = {root_of[x] for x in new if self.fusions.kind_of(x) == "polynomial"}
    mixed |= with_functions.intersection(root_of[x] for x in moving)
    for node in new:
      if node.bodies:
        self._add_bodies(node)
      else:
        self.own[node] = self._counts_of(node, root_of[node] is node, root_of[node] in mixed)
    self._charge_views_to_readers(new)
    self._charge_last_transposes_to_producers(new)

  def more_work_to_store(self, values: Sequence[Value]) -> Counts:
    """What XLA must do besides, if it has to store these values whole for a region."""
    streamed = _nodes_behind(values, self._makers_within_library)
    slow = sum(x.outputs[0].size for x in streamed if x.name in _SLOW_UNLESS_STREAMED)
    rests = (
      (self.own[x], x.outputs[0].size / max(self.fusions.computed[x], 1) - 1)
      for x in _nodes_behind(values, self.fusions.partly_read)
    )
    return total_of([({"library": slow}, 0.5), *rests])

  def _counts_of(self, node: Node, is_root: bool, is_mixed: bool) -> Counts:
    kind, result = self.fusions.kind_of(node), max(node.outputs, key=lambda x: x.size, default=None)
    if result is None or (self._axes.constants.gives_constants(node) and result.is_small):
      return {}
    if kind == "free" and not (is_root and (not node.inputs or node.inputs[0].size < result.size)):
      return {}
    written = [updates_of(node)] if writes_in_place(node) else node.outputs
    counts = self._work_of(node, kind, written[0] if writes_in_place(node) else result, is_mixed)
    if node in self.fusions.computed and result.size:
      counts = total_of([(counts, self.fusions.computed[node] / result.size)])
    if is_root:
      counts["call" if kind in ("kernel", "other") else "fusion"] = 1
      counts["stored byte"] = sum(value.bytes for value in written)
      counts["byte beyond cache"] = sum(x.bytes for x in written if x.bytes > CACHED_BYTES)
    return total_of([(counts, 1 / self.fusions.copies.get(node, 1))])

  def _work_of(self, node: Node, kind: str, result: Value, is_mixed: bool) -> Counts:
    if node.name == "dot_general" and kind != "elementwise":
      return _product_work(node)
    if kind == "kernel":
      kernel = self._axes.admission.kernels[node]
      lanes = self._axes.target.machine.lanes(kernel.problem.scalar_bytes)
      work = math.ceil(kernel.problem.batch / lanes) * kernel.description.work
      return {"kernel work": work, "kernel number": sum(map(_numbers, node.values))}
    if kind in ("free", "other") or node in self._cancelled:
      return {}
    if kind in ("gather", "scatter"):
      return {f"{kind} index": node.inputs[1].size, "movement, narrow": _numbers(result)}
    if node.name == "top_k" and node.inputs[0].dtype == "float32":
      return {kind: node.inputs[0].size * math.log2(node.params["k"] + 1) * _TOP_K_AS_A_SORT}
    if kind in ("index of extreme", "cumulative", "sort"):
      (axis,) = node.params.get("axes") or [
        node.params.get("axis", node.params.get("dimension", -1))
      ]
      length = node.inputs[0].shape[axis] if node.inputs[0].shape else 1
      return {
        kind: _numbers(node.inputs[0]) * math.log2(min(max(length, 2), _LONGEST_COUNTED_AXIS))
      }
    if swaps_long_axes(node):
      return {"transposed number": _numbers(result)} if node in self._strided else {}
    array = node.inputs[0] if kind == "reduction" else result
    last_axis = innermost_length(node, array)
    is_narrow = array.size < _SHORTEST_WIDE_AXIS or (is_mixed and last_axis < _SHORTEST_WIDE_AXIS)
    twice_if_double = 1 + (part_dtype(array.dtype).itemsize == 8)
    is_quick = result in self._streamed or (node.name in _QUICK_FUNCTIONS and not is_narrow)
    if kind == "polynomial" and is_quick and result.dtype.kind == "f":
      return {kind: _numbers(array) * twice_if_double * _SHARE_OF_A_QUICK_FUNCTION}
    if kind == "library" or not is_narrow:
      return {kind: _numbers(array) * twice_if_double}
    return {f"{kind}, narrow": _numbers(array) * (twice_if_double if kind == "polynomial" else 1)}

  def _is_view(self, node: Node) -> bool:
    return node in self._axes.rules and self._axes.rules[node].kind is Kind.VIEWS

  def _charge_views_to_readers(self, nodes: Sequence[Node]) -> None:
    """A view goes wherever its readers go, so their counts must say what it costs."""
    unpaid: dict[Value, Node] = {}
    for node in nodes:
      views = [unpaid.pop(value) for value in node.inputs if value in unpaid and not node.bodies]
      if owed := [(self.own[view], 1.0) for view in views if self.own[view]]:
        self.own[node] = total_of([(self.own[node], 1), *owed])
        self.of_views.update((view.outputs[0], self.own[view]) for view in views if self.own[view])
        self.own.update((view, {}) for view in views)
      if self._is_view(node):
        unpaid[node.outputs[0]] = node

  def _charge_last_transposes_to_producers(self, nodes: Sequence[Node]) -> None:
    """A transpose that ends the graph has no reader. It goes wherever its operand is computed."""
    producers: dict[Value, Node | None] = {}
    for node in nodes:
      is_view = self._is_view(node)
      producer = producers.get(node.inputs[0]) if is_view and node.inputs else node
      producers.update(dict.fromkeys(node.outputs, producer))
      if is_view and "transposed number" in self.own[node] and producer and not producer.bodies:
        self.own[producer] = total_of([(self.own[producer], 1), (self.own[node], 1)])
        self.own[node] = {}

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
      self.hoisted.update(hoisted_by_xla(loop))
    repeated = [
      inner for outer in loop.nodes if outer not in self.hoisted for inner in outer.walk()
    ]
    stored = sum(self.own[inner].get("stored byte", 0) for inner in (node, *repeated))
    # A wide scatter does not keep a loop from being small. But unless all else works on vectors,
    # the loop takes about as long as if it did.
    scatters = {x for x in repeated if self.fusions.kind_of(x) == "scatter"}
    if not all(_is_vector(x) for inner in repeated if inner not in scatters for x in inner.outputs):
      stored += sum(x.outputs[0].bytes for x in scatters if not _is_tiny_update(x))
    is_plain = all(self.fusions.kind_of(inner) not in _NOT_IN_ONE_FUNCTION for inner in repeated)
    if is_plain and stored < _MOST_BYTES_OF_A_SMALL_LOOP:
      self.in_small_loops.update((node, *repeated))
      has_only_vectors = all(len(x.shape) <= 1 for inner in repeated for x in inner.outputs)
      for inner in node, *repeated:
        counts = self.own[inner] = dict(self.own[inner])
        counts.pop("pass", None)
        if has_only_vectors and not counts.keys().isdisjoint(ARITHMETIC):
          counts.pop("stored byte", None)  # Whole vectors go to the nearest cache at no cost.
        if "fusion" in counts:
          counts["fusion in a small loop"] = counts.pop("fusion")


def hoisted_by_xla(loop: Loop) -> list[Node]:
  """The nodes that no step changes."""
  fixed = {x.inner for x in loop.constants}
  fixed.update(x.current for x in loop.carried if x.updated is x.current)
  hoisted = []
  for node in loop.nodes:
    if not node.has_effects and all(x in fixed or x.is_constant for x in node.inputs):
      fixed.update(node.outputs)
      hoisted.append(node)
  return hoisted


def _nodes_behind(values: Iterable[Value], makers: Mapping[Value, Node]) -> list[Node]:
  """Those among the makers that give the values, or the operands of another that is found."""
  found: dict[Node, None] = {}
  pending = list(values)
  while pending:
    if (node := makers.get(pending.pop())) and node not in found:
      found[node] = None
      pending += node.inputs
  return list(found)


def _numbers(value: Value) -> int:
  return value.size * part_count(value.dtype) if value.dtype is not None else 0


def _is_vector(value: Value) -> bool:
  return sum(size > 1 for size in value.shape) <= 1


def _is_tiny_update(scatter: Node) -> bool:
  has_one_index = math.prod(scatter.inputs[1].shape[:-1]) == 1
  return has_one_index and updates_of(scatter).size < _SMALLEST_WIDE_UPDATE


def _product_work(node: Node) -> Counts:
  count, rows, depth, columns = sizes_of_product(node)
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
