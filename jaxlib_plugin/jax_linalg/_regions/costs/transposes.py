"""Predicts for which transposes XLA on a CPU must read each entry from another cache line.

XLA puts a transpose off for as long as the steps after it work entry by entry. Until then the array
is *turned*. A second transpose turns it back for free, and a reduction or a product takes it as it
is. Its entries must move only for any other step, or at the end of the graph.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.costs.counts import SHORTEST_STRIDED_AXIS
from jax_linalg._regions.costs.fusions import ARITHMETIC, Fusions

_ENTRY_BY_ENTRY = (*ARITHMETIC, "free")
_MOST_FOLLOWED = 8  # Transposes behind one value. It keeps the search linear.


def strided_transposes(
  nodes: Sequence[Node], outputs: Iterable[Value], fusions: Fusions
) -> set[Node]:
  turned_by: dict[Value, Node] = {}
  products: set[Value] = set()  # XLA can have a product give its result transposed.
  strided: set[Node] = set()
  for node in nodes:
    kind = fusions.kind_of(node)
    if node.name == "dot_general":
      products.update(node.outputs)
    elif kind != "other" and swaps_long_axes(node):
      (x,), (result,) = node.inputs, node.outputs
      if x not in turned_by and x not in products:
        turned_by[result] = node
    else:
      # A step that reduces or slices an array reads little of it, or reads it as it lies.
      size = max((x.size for x in node.outputs), default=0)
      waiting = [turned_by[x] for x in node.inputs if x in turned_by and x.size <= size]
      if kind not in _ENTRY_BY_ENTRY:
        strided.update(waiting)
      elif waiting:
        turned_by.update(dict.fromkeys(node.outputs, waiting[0]))
  return strided | {turned_by[x] for x in outputs if x in turned_by}


def cancelled_transposes(nodes: Sequence[Node], fusions: Fusions) -> set[Node]:
  """The pairs that turn an array and turn it back, however short its axes are."""
  turned_by: dict[Value, list[Node]] = {}
  cancelled: set[Node] = set()
  for node in nodes:
    kind = fusions.kind_of(node)
    if kind in _ENTRY_BY_ENTRY:
      waiting = dict.fromkeys(x for value in node.inputs for x in turned_by.get(value, ()))
      turned_by.update(dict.fromkeys(node.outputs, list(waiting)[:_MOST_FOLLOWED]))
    elif kind != "other" and node.name == "transpose":
      inverse = tuple(np.argsort(node.params["permutation"]))
      earlier = turned_by.get(node.inputs[0], ())
      if undone := [x for x in earlier if tuple(x.params["permutation"]) == inverse]:
        cancelled.update([node, *undone])
      else:
        turned_by[node.outputs[0]] = [node]
  return cancelled


def swaps_long_axes(node: Node) -> bool:
  order = node.params["permutation"] if node.name == "transpose" else ()
  if not order or order[-1] == len(order) - 1:
    return False
  return min(node.inputs[0].shape[-1], node.outputs[0].shape[-1]) >= SHORTEST_STRIDED_AXIS
