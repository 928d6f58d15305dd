"""What XLA's simplifier knows of a value when it matches a pattern."""

import collections
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jax_linalg._jax import versions
from jax_linalg._jax.graphs import LOOPS, Graph, Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.rules import RULES, Kind
from jax_linalg._regions.rules.rule import aligned

# XLA treats these as reshapes if they keep the size and the dtype.
_RESHAPES = (
  "pvary",
  "convert_element_type",
  "reshape",
  "squeeze",
  "broadcast_in_dim",
  "reduce_sum",
)
_ON_FILLS: dict[str, Callable[..., Any]] = {
  "add": operator.add,
  "sub": operator.sub,
  "mul": operator.mul,
  "neg": operator.neg,
  "convert_element_type": lambda x: x,
}


class Forms:
  """How each value was made, and whether XLA sees a constant or a broadcast in it.

  Show it each graph before its nodes, and each node before those that read its results.

  Attributes:
    uses: how often the original program reads each value.
    masks: the inputs of bodies that XLA inlines, and that are converted truth values.
    indexed: the name, the operand and the axes of each `argmax` and `argmin`.
  """

  def __init__(self) -> None:
    self.uses = collections.Counter[Value]()
    self.masks: set[Value] = set()
    self.indexed: set[tuple[str, Value, tuple[int, ...]]] = set()
    self._producers: dict[Value, Node] = {}
    self._reshaped: dict[Value, Value] = {}  # From an earlier value with the same entries in order.
    self._folded: set[Value] = set()
    self._fills: dict[Value, Any] = {}
    self._spreads: dict[Value, frozenset[int]] = {}
    self._nonnegative: set[Value] = set()

  def origin(self, value: Value) -> Value:
    """What is left of the value once reshapes that cancel have vanished."""
    earlier = self.before_reshapes(value)
    return earlier if earlier.shape == value.shape else value

  def before_reshapes(self, value: Value) -> Value:
    return self._reshaped.get(value, value)

  def made_by(self, value: Value, *names: str) -> Node | None:
    node = self._producers.get(self.origin(value))
    return node if node and node.name in names else None

  def is_folded(self, value: Value) -> bool:
    """Whether XLA has it as a constant. What an `iota` makes is not one."""
    return value in self._folded or (
      value.is_constant and value.bytes <= versions.LARGEST_EMBEDDED_CONSTANT
    )

  def fill_of(self, value: Value) -> Any:
    """The one number that every entry of such a constant is, or None."""
    if value not in self._fills and value.is_known and value.size and self.is_folded(value):
      entries = value.known().ravel()
      self._fills[value] = (
        entries[0] if entries.tobytes() == entries[:1].tobytes() * value.size else None
      )
    return self._fills.get(value)

  def spread_in(self, value: Value, shape: tuple[int, ...]) -> frozenset[int]:
    """The long axes along which the value is only repeated, once it is broadcast to this shape."""
    is_scalar = value.size == 1 or self.fill_of(value) is not None
    spread = self._spreads.get(value, ())
    return frozenset(
      i for i, n in enumerate(shape) if n > 1 and (is_scalar or value.shape[i] == 1 or i in spread)
    )

  def is_scalar(self, value: Value) -> bool:
    """Whether it is one, or one that is broadcast."""
    return len(self.spread_in(value, value.shape)) == sum(size > 1 for size in value.shape)

  def is_nonnegative(self, value: Value) -> bool:
    """Whether XLA takes it to be so from how it was made, as for exp(x). It may still be NaN."""
    fill = self.fill_of(value)
    return self.origin(value) in self._nonnegative or (
      fill is not None and np.isrealobj(fill) and fill >= 0 and not np.signbit(fill)
    )

  def enter(self, graph: Graph) -> None:
    self.uses.update(graph.outputs)
    self.uses.update(value for node in graph.nodes for value in node.inputs)
    self.indexed.update(
      (x.name, x.inputs[0], tuple(x.params["axes"]))
      for x in graph.nodes
      if x.name in ("argmax", "argmin")
    )

  def pass_into(self, node: Node, is_mask: Callable[[Value], bool]) -> None:
    """Notes what the bodies of a node know of their inputs."""
    if node.name in LOOPS:
      loop = Loop.of(node)
      unchanged = [x[:2] for x in loop.carried if x.updated is x.current]
      passed = [*loop.constants, *loop.test_constants, *unchanged]
      passed += [x for x in loop.scanned if self.fill_of(x.outer) is not None]
      is_inlined = node.name == "scan" and (
        node.params["length"] <= node.params["unroll"] or not node.params["unroll"]
      )
    else:
      passed = [
        x
        for body in node.bodies
        for x in zip(node.inputs[node.name == "cond" :], body.inputs, strict=True)
      ]
      is_inlined = node.name == "cond" and self.is_folded(node.inputs[0])
    for outer, inner in passed:
      if self.is_folded(outer) and node.name != "remat2":
        self._folded.add(inner)
        self._fills[inner] = self.fill_of(outer)
      elif is_inlined and is_mask(outer):
        self.masks.add(inner)

  def add(self, node: Node) -> None:
    rule = RULES.get(node.name)
    if (
      rule is None
      or node.bodies
      or len(node.outputs) != 1
      or any(x.dtype is None for x in node.values)
    ):
      return
    (result,) = node.outputs
    self._producers[result] = node
    if node.inputs and all(map(self.is_folded, node.inputs)):
      self._fold(node, result, only_moves=rule.kind is Kind.VIEWS)
    elif same := self._with_same_entries(node, result):
      self._reshaped[result] = self._reshaped.get(same, same)
    if node.name == "broadcast_in_dim":
      self._spreads[result] = self._spread_of_broadcast(node, result)
    elif rule.labels is aligned and node.inputs and result.size > 1:
      spreads = {self.spread_in(x, result.shape) for x in node.inputs if not self.is_scalar(x)}
      if len(spreads) <= 1 and (
        spread := min(spreads, default=frozenset(range(len(result.shape))))
      ):
        self._spreads[result] = spread
    if result.dtype.kind == "f" and self._looks_nonnegative(node):
      self._nonnegative.add(result)

  def _fold(self, node: Node, result: Value, only_moves: bool) -> None:
    self._folded.add(result)
    fills = list(map(self.fill_of, node.inputs))
    is_numeric = result.dtype.kind in "fc" and all(x is not None for x in fills)
    if node.name == "slice" and node.inputs[0].is_known and result.size == 1:
      self._fills[result] = node.inputs[0].known()[tuple(node.params["start_indices"])]
    elif only_moves:
      self._fills[result] = fills[0]
    elif (
      is_numeric
      and node.name in _ON_FILLS
      and np.can_cast(fills[0].dtype, result.dtype, "same_kind")
    ):
      with np.errstate(all="ignore"):
        self._fills[result] = _ON_FILLS[node.name](*fills).astype(result.dtype)

  def _with_same_entries(self, node: Node, result: Value) -> Value | None:
    if node.name == "slice":
      return self._whole_piece(node, result)
    if node.name not in _RESHAPES or (node.inputs[0].size, node.inputs[0].dtype) != (
      result.size,
      result.dtype,
    ):
      return None
    order = [i for i in node.params.get("broadcast_dimensions", ()) if result.shape[i] > 1]
    keeps_order = order == sorted(order) and not (
      node.name == "reshape" and node.params["dimensions"]
    )
    return node.inputs[0] if keeps_order else None

  def _whole_piece(self, node: Node, result: Value) -> Value | None:
    """The operand of a concatenation that a slice takes out again."""
    if not (joined := self.made_by(node.inputs[0], "concatenate", "stack")):
      return None
    axis, start = joined.params.get("dimension", joined.params.get("axis")), 0
    for piece in joined.inputs:
      length = piece.shape[axis] if joined.name == "concatenate" else 1
      if (start, start + length) == (
        node.params["start_indices"][axis],
        node.params["limit_indices"][axis],
      ):
        return piece if piece.size == result.size else None
      start += length
    return None

  def _spread_of_broadcast(self, node: Node, result: Value) -> frozenset[int]:
    (x,) = node.inputs
    spread = self.spread_in(x, x.shape)
    kept = {
      axis
      for i, axis in enumerate(node.params["broadcast_dimensions"])
      if x.shape[i] > 1 and i not in spread
    }
    return frozenset(range(len(result.shape))) - kept

  def _looks_nonnegative(self, node: Node) -> bool:
    match node.name:
      case "exp" | "square" | "iota":
        return True
      case "abs":
        return node.inputs[0].dtype.kind == "f"
      case "mul":
        return self.origin(node.inputs[0]) is self.origin(node.inputs[1])
      case "integer_pow":
        return node.params["y"] > 0 and node.params["y"] % 2 == 0
      case "max":
        return any(map(self.is_nonnegative, node.inputs))
      case "min" if any(self.made_by(x, "max") for x in node.inputs) and any(
        map(self.is_folded, node.inputs)
      ):
        return False  # XLA makes it a clamp.
      case "min" | "select_n":
        return all(map(self.is_nonnegative, node.inputs[node.name == "select_n" :]))
      case "pow" | "broadcast_in_dim":
        return self.is_nonnegative(node.inputs[0])
    return False
