"""Finds the carried values to which a loop only adds sums over the batch.

For such a value, c += L(s) at each step is the same as c += L(the total of s) after the loop, if L
is linear. A region can keep that total, and does so with its rounding errors: one example's share
may grow while the total stays small, as a gradient's does near an optimum.
"""

import collections

import numpy as np

from jax_linalg._jax.graphs import Node, Value, copy_nodes
from jax_linalg._jax.loops import Carried, Loop, Passed
from jax_linalg._jax.reading import identity
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.rules import Kind

_ADDS = ("add", "add_any")
_LINEAR = (*_ADDS, "sub", "neg", "reduce_sum", "conj")


def _is_copy(node: Node) -> bool:
  """A conversion is one if it changes nothing but whether the type is weak."""
  is_conversion = node.name == "convert_element_type"
  return node.name == "copy" or (is_conversion and node.inputs[0].dtype == node.outputs[0].dtype)


class Accumulators:
  """Attributes:
  totals: the sums that the loop must total.
  nodes: those that make the last carried values from the totals, after the loop.
  """

  def __init__(self, loop: Loop, batch: Batch, like: Node) -> None:
    self.totals: list[Passed] = []
    self.nodes: list[Node] = []
    self._loop, self._batch, self._like = loop, batch, like
    self._producers = {value: node for node in loop.nodes for value in node.outputs}
    self._readers: dict[Value, list[Node | None]] = collections.defaultdict(list)
    for node in loop.nodes:
      for value in node.inputs:
        self._readers[value].append(node)
    for value in (*(x.updated for x in loop.carried), *(x.inner for x in loop.stacked)):
      self._readers[value].append(None)
    self._after_loop = {inner: outer for outer, inner in loop.constants}

  def take(self, carry: Carried) -> bool:
    """Takes over the carried value if it is such an accumulator, and says whether it is."""
    found = self._linear_part(carry) if self._only_gains_terms(carry) else None
    if found is None:
      return False
    sums, nodes = found
    for value in sums:
      if value not in self._after_loop:
        self._after_loop[value] = value.fresh()
        self.totals.append(Passed(self._after_loop[value], value))
    values = {**self._after_loop, carry.current: carry.initial}
    in_order = [node.replace(inlined_calls=0) for node in self._loop.nodes if node in nodes]
    self.nodes += copy_nodes(in_order, values)
    self.nodes.append(identity(values[carry.updated], carry.final, self._like))
    return True

  def _only_gains_terms(self, carry: Carried) -> bool:
    """Whether the value passes through nothing but additions, and nothing else reads it."""
    test = self._loop.test
    if test and test.outputs[0].size > 1:  # Some entries stop early, but a total would go on.
      return False
    if test and any(self._loop.tested(carry) in node.inputs for node in test.nodes):
      return False
    value = carry.current
    while len(self._readers[value]) == 1:
      (node,) = self._readers[value]
      if node is None:
        return value is carry.updated
      is_subtracted_from = node.name == "sub" and node.inputs[0] is value
      if not (node.name in _ADDS or is_subtracted_from or _is_copy(node)):
        return False
      (value,) = node.outputs
    return False

  def _linear_part(self, carry: Carried) -> tuple[list[Value], set[Node]] | None:
    """The sums from which the terms come, and the nodes between, if those are all linear."""
    constants = self._batch.axes.constants
    sums: dict[Value, None] = {}
    nodes, pending = set(), [carry.updated]
    while pending:
      value = pending.pop()
      if self._batch.is_sum(value) and value in self._producers:
        sums[value] = None
      elif value is carry.current or (
        constants.fill_of(value) == 0 and value not in self._producers
      ):
        continue
      elif (node := self._producers.get(value)) is None or (
        operands := self._linear_in(node)
      ) is None:
        return None
      elif node not in nodes:
        nodes.add(node)
        pending += operands
    return list(sums), nodes

  def _linear_in(self, node: Node) -> list[Value] | None:
    """The operands in which the node is linear, if any other is a harmless factor.

    A factor of zero or infinity would give NaN at another step than in XLA, or at none.
    """
    axes = self._batch.axes
    if (
      node not in axes.rules
      or not node.inputs
      or any(x.dtype.kind not in "fc" for x in node.values)
    ):
      return None
    only_moves = _is_copy(node) or axes.rules[node].kind in (Kind.VIEWS, Kind.REARRANGES)
    if node.name in _LINEAR or only_moves:
      return list(node.inputs)
    for factor in {"mul": (0, 1), "div": (1,)}.get(node.name, ()):
      fill = axes.constants.fill_of(node.inputs[factor])
      if (
        fill is not None
        and fill != 0
        and np.isfinite(fill)
        and node.inputs[factor] not in self._producers
      ):
        return [node.inputs[1 - factor]]
    return None
