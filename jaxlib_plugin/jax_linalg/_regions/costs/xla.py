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
from jax_linalg._regions.costs.counts import CACHED_BYTES, Counts, total_of
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import updates_of, writes_in_place
from jax_linalg._regions.rules.products import product_sizes

_CHEAP = ("elementwise", "movement", "free")  # XLA repeats these in each fusion that needs them.
_ARITHMETIC = ("elementwise", "division", "polynomial", "trigonometric", "library", "threefry")
_FUSED = frozenset([*_CHEAP, *_ARITHMETIC, "gather"])
_FUSES_OPERANDS = _FUSED | {"reduction", "index of extreme"}
_PICKING = ("dynamic_slice", "gather")
_SHORTEST_WIDE_AXIS = 16
_SHORTEST_STRIDED_AXIS = 64  # A smaller matrix is transposed within the nearest cache.
_LONGEST_COUNTED_AXIS = (
  32  # XLA's work for an entry of a sort, an `argmax` or a cumulative sum grows up to here.
)
# XLA compiles a loop into one function if a pass reads and writes little, and so stores about this.
_MOST_BYTES_OF_A_SMALL_LOOP = 24 << 10
_SMALLEST_FOR_THE_LIBRARY = 16  # The shortest side of a product that runs near the peak.
_NOT_IN_ONE_FUNCTION = ("kernel", "sort", "other")


class XlaWork:
  """Attributes:
  own: the counts of each node. For one with bodies, those of one pass without its bodies' nodes.
  hoisted: the nodes that no step of their loop changes, which XLA runs only once.
  stored: the values that XLA keeps in memory, and does not just compute within a fusion.
  """

  def __init__(self, axes: Axes) -> None:
    self.own: dict[Node, Counts] = {}
    self.hoisted: set[Node] = set()
    self.stored: set[Value] = set()
    self._axes = axes
    self._picked_from: set[Node] = set()  # Their fusions compute only some of their entries.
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
    rule = self._axes.rules.get(node)
    return rule.in_xla if rule else "other"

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
      if root_of[node] is not node and all(x.name in _PICKING for x in users):
        self._picked_from.add(node)
      if root_of[node] is node:
        self.stored.update(node.outputs)
      is_alias = kind == "free" and root_of[node] is node and not self._moves_entries(node)
      if kind not in _FUSES_OPERANDS or is_alias:
        self.stored.update(node.inputs)
      for value in node.inputs:
        readers[value].append(node)
    return root_of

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
    if is_root:
      counts["call" if kind in ("kernel", "other") else "fusion"] = 1
      counts["stored byte"] = sum(value.bytes for value in written)
      counts["byte beyond cache"] = sum(x.bytes for x in written if x.bytes > CACHED_BYTES)
    return counts

  def _work_of(self, node: Node, kind: str, result: Value, is_mixed: bool) -> Counts:
    if kind == "product" or node.name == "dot_general":
      return _product_work(node)
    if kind == "kernel":
      kernel = self._axes.admission.kernels[node]
      lanes = self._axes.target.machine.lanes(kernel.problem.scalar_bytes)
      work = math.ceil(kernel.problem.batch / lanes) * kernel.description.work
      return {"kernel work": work, "kernel number": sum(map(_numbers, node.values))}
    if kind in ("free", "other") or (kind == "movement" and node in self._picked_from):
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
    is_double = part_dtype(array.dtype).itemsize == 8
    if kind == "library" or (
      is_double and kind in ("polynomial", "trigonometric") and node.name != "exp"
    ):
      return {"library": _numbers(array)}
    return (
      {f"{kind}, narrow": _numbers(array)}
      if is_narrow
      else {kind: _numbers(array) * (1 + is_double)}
    )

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
    # For this purpose XLA takes a scatter to touch all of its array.
    stored += sum(x.outputs[0].bytes for x in repeated if self._kind(x) == "scatter")
    is_plain = all(self._kind(inner) not in _NOT_IN_ONE_FUNCTION for inner in repeated)
    if is_plain and stored < _MOST_BYTES_OF_A_SMALL_LOOP:
      for inner in node, *repeated:
        counts = self.own[inner] = dict(self.own[inner])
        counts.pop("pass", None)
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


def _is_strided(node: Node, users: Sequence[Node], products: Collection[Value]) -> bool:
  """Whether it swaps two long axes, and XLA must really move all the entries for that."""
  order = node.params["permutation"] if node.name == "transpose" else ()
  if not order or order[-1] == len(order) - 1:
    return False
  (x,), (result,) = node.inputs, node.outputs
  if min(x.shape[-1], result.shape[-1]) < _SHORTEST_STRIDED_AXIS:
    return False
  # A product takes or gives a transposed matrix at no cost, and a slice reads only a part.
  others = (user for user in users if user.name != "dot_general")
  return x not in products and any(y.size >= x.size for user in others for y in user.outputs)


def _innermost_length(node: Node, array: Value) -> int:
  """That of XLA's innermost loop. A reduction joins the last axes that it reduces into one."""
  long_axes = [axis for axis, size in enumerate(array.shape) if size > 1]
  reduced = node.params.get("axes", ()) if node.name.startswith("reduce") else ()
  joined = list(itertools.takewhile(reduced.__contains__, reversed(long_axes)))
  return math.prod(array.shape[axis] for axis in joined or long_axes[-1:])


def _product_work(node: Node) -> Counts:
  a, b = node.inputs
  count, rows, depth, columns = product_sizes(node.params["dimension_numbers"], a.shape, b.shape)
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
  return {f"{kind} multiply-add": work, f"{kind} number": sum(map(_numbers, node.values))}
