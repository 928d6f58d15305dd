"""Predicts which arrays XLA on a CPU *streams* through its library of reductions, YNNPACK.

That library takes a large reduction along with the arithmetic before it. It works in whole vectors
even if an operand is broadcast, and has quick functions of its own.
"""

from collections.abc import Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.costs.fusions import ARITHMETIC, Fusions, innermost_length

_FEWEST_ENTRIES = 4096
# The last axes must together be this long to fill its vectors, if it keeps or reduces them.
_SHORTEST_KEPT, _SHORTEST_REDUCED = 8, 16


def streamed_values(nodes: Sequence[Node], fusions: Fusions) -> set[Value]:
  streamed: set[Value] = set()
  for node in reversed(nodes):
    kind = fusions.kind_of(node)
    is_last = kind == "reduction" and _reduces_whole_vectors(node)
    is_before = kind in ARITHMETIC and node.outputs[0] in streamed
    if (is_last or is_before) and all(x.dtype.kind == "f" for x in node.inputs):
      streamed.update(x for x in node.inputs if x.size >= _FEWEST_ENTRIES)
  return streamed


def makers_within_library(nodes: Sequence[Node], fusions: Fusions) -> dict[Value, Node]:
  """The node that gives each array which the library computes, even if not in whole vectors."""
  makers, wanted = {}, set[Value]()
  for node in reversed(nodes):
    kind = fusions.kind_of(node)
    is_before = (kind in ARITHMETIC or node.name == "reshape") and node.outputs[0] in wanted
    if is_before:
      makers[node.outputs[0]] = node
    if is_before or kind == "reduction":
      wanted.update(x for x in node.inputs if x.size >= _FEWEST_ENTRIES)
  return makers


def _reduces_whole_vectors(reduction: Node) -> bool:
  x = reduction.inputs[0]
  last = len(x.shape) - 1
  shortest = _SHORTEST_REDUCED if last in reduction.params.get("axes", [last]) else _SHORTEST_KEPT
  return innermost_length(reduction, x) >= shortest
