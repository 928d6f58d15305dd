"""Which values of a graph are known before the program runs."""

from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._jax.loops import unchanged_operands
from jax_linalg._regions.rules import RULES, Kind

_FOLDS = (Kind.VIEWS, Kind.REARRANGES, Kind.COMPUTES, Kind.INDEXES)


class Constants:
  """Show it each node before those that read its results, and before those of its bodies."""

  def __init__(self) -> None:
    self._computed: set[Value] = set()
    self._fills: dict[Value, Any] = {}
    self.repeating: set[Value] = set()  # Those whose entries along the first axis are all alike.

  def __contains__(self, value: Value) -> bool:
    return value in self._computed or value.is_known

  def fill_of(self, value: Value) -> Any:
    """The one number that every entry is, or None if that is not known."""
    if value not in self._fills and value.is_known and value.size:
      entries = value.known()
      is_uniform = entries.size == 1 or (entries == entries.flat[0]).all()
      self._fills[value] = entries.flat[0] if is_uniform else None
    return self._fills.get(value)

  def gives_constants(self, node: Node) -> bool:
    return not node.bodies and self._computed.issuperset(node.outputs)

  def add(self, node: Node) -> None:
    if (
      node.name == "broadcast_in_dim" and node.outputs[0].shape and node.inputs[0].dtype is not None
    ):
      kept = list(node.params["broadcast_dimensions"])
      if 0 not in kept or node.inputs[0].shape[kept.index(0)] == 1:
        self.repeating.update(node.outputs)
    if node.bodies:
      for outer, inner in unchanged_operands(node):
        self.pass_on(outer, inner)
    elif all(value in self for value in node.inputs):
      rule = RULES.get(node.name)
      if rule and rule.kind in _FOLDS:
        self._computed.update(node.outputs)
        self._add_fill(node, keeps_entries=rule.kind is Kind.VIEWS)

  def _add_fill(self, node: Node, keeps_entries: bool) -> None:
    if (keeps_entries or node.name == "convert_element_type") and node.inputs:
      fill, dtype = self.fill_of(node.inputs[0]), node.outputs[0].dtype
      if fill is not None and dtype is not None and np.can_cast(fill.dtype, dtype, "same_kind"):
        with np.errstate(all="ignore"):
          self._fills.update(dict.fromkeys(node.outputs, fill.astype(dtype)))

  def pass_on(self, source: Value, target: Value) -> None:
    """Notes that the target has the entries of the source."""
    if source in self:
      self._computed.add(target)
      self._fills[target] = self.fill_of(source)
