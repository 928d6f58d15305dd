"""Applies the rewrites to a graph."""

import dataclasses

import jax
import numpy as np

from jax_linalg._jax.graphs import Graph, Node, live_nodes
from jax_linalg._jax.reading import nodes_of
from jax_linalg._regions.rules.rule import DTYPES
from jax_linalg._regions.simplifying import older_rewrites  # noqa: F401 (importing it fills the table)
from jax_linalg._regions.simplifying.forms import Forms
from jax_linalg._regions.simplifying.masks import is_mask
from jax_linalg._regions.simplifying.rewrites import REWRITES, Formula

_NARROW_INTEGERS = frozenset(map(np.dtype, ["int8", "uint8", "int16", "uint16"]))


def simplified(graph: Graph, forms: Forms | None = None) -> Graph:
  """It does not count as rewritten, so a graph that gets no region is still lowered as it came."""
  forms = forms or Forms()
  forms.enter(graph)
  nodes, pending, has_changed = [], graph.nodes[::-1], False
  while pending:
    node = pending.pop()
    if replacement := _rewritten(node, forms):
      pending += reversed(replacement)  # They may match in their turn.
      has_changed = True
      continue
    if node.bodies:
      forms.pass_into(node, lambda value: is_mask(value, forms))
      node = node.replace(bodies=[simplified(body, forms) for body in node.bodies])
    forms.add(node)
    nodes.append(node)
  return dataclasses.replace(graph, nodes=live_nodes(nodes, graph.outputs) if has_changed else nodes)


def _rewritten(node: Node, forms: Forms) -> list[Node] | None:
  if node.name == "convert_element_type":
    formulas = [_without_narrow_integers(node, forms)]
  elif node.name in REWRITES and _is_plain(node):
    formulas = [rewrite(node, forms) for rewrite in REWRITES[node.name]]
  else:
    return None
  formula = next(filter(None, formulas), None)
  return formula and nodes_of(formula.function, formula.operands, node.outputs[0], node, formula.settings)


def _is_plain(node: Node) -> bool:
  asks_more = node.is_placed or any(node.params.get(name) for name in ("accuracy", "out_dtype"))
  return not asks_more and all(x.dtype in DTYPES for x in node.values) and node.inputs[0].dtype.kind in "fc"


def _without_narrow_integers(node: Node, forms: Forms) -> Formula | None:
  """Regions have no integers of 8 or 16 bits, which `jnp.bitwise_count`, for one, passes through."""
  (narrow,), (result,) = node.inputs, node.outputs
  if narrow.dtype not in _NARROW_INTEGERS or not (first := forms.made_by(narrow, "convert_element_type")):
    return None
  is_held = first.inputs[0].dtype.kind in "biu" and DTYPES.issuperset([first.inputs[0].dtype, result.dtype])
  return Formula(_wrapped, first.inputs, (narrow.dtype, result.dtype)) if is_held else None


def _wrapped(x: jax.Array, narrow: np.dtype, result: np.dtype) -> jax.Array:
  spare_bits = np.array(32 - 8 * narrow.itemsize, f"{narrow.kind}4")
  return (x.astype(spare_bits.dtype) << spare_bits >> spare_bits).astype(result)
