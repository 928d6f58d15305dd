"""Applies the rewrites to a graph."""

import dataclasses

import jax
import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value, live_nodes
from jax_linalg._jax.reading import nodes_of
from jax_linalg._regions.rules.rule import DTYPES
from jax_linalg._regions.simplifying import older_rewrites  # noqa: F401 (importing it fills the table)
from jax_linalg._regions.simplifying.forms import Forms
from jax_linalg._regions.simplifying.masks import is_mask
from jax_linalg._regions.simplifying.rewrites import REWRITES, Formula

_COPIES = ("copy", "stage", "stop_gradient", "name", "convert_element_type", "select_n")
_NARROW_INTEGERS = frozenset(map(np.dtype, ["int8", "uint8", "int16", "uint16"]))


def simplified(graph: Graph, forms: Forms | None = None) -> Graph:
  """It does not count as rewritten, so a graph that gets no region is still lowered as it came."""
  forms = forms or Forms()
  forms.enter(graph)
  nodes, pending = [], graph.nodes[::-1]
  originals: dict[Value, Value] = {}  # For each copy. Libraries make many, and they mean nothing.
  while pending:
    node = pending.pop()
    if not originals.keys().isdisjoint(node.inputs):
      node = node.replace(inputs=[originals.get(value, value) for value in node.inputs])
    if original := _copied_by(node):
      originals[node.outputs[0]] = original
      forms.uses[original] += forms.uses[node.outputs[0]] - 1
    elif replacement := _rewritten(node, forms):
      pending += reversed(replacement)  # They may match in their turn.
    else:
      if node.bodies:
        forms.pass_into(node, lambda value: is_mask(value, forms))
        node = node.replace(bodies=[simplified(body, forms) for body in node.bodies])
      forms.add(node)
      nodes.append(node)
  outputs = [originals.get(value, value) for value in graph.outputs]
  return dataclasses.replace(graph, nodes=live_nodes(nodes, outputs), outputs=outputs)


def _copied_by(node: Node) -> Value | None:
  if node.name not in _COPIES or node.is_placed or node.params.get("sharding"):
    return None
  x, result = node.inputs[-1], node.outputs[0]
  is_only_case = all(case is x for case in node.inputs[1:])
  return x if is_only_case and x.dtype is not None and x.aval == result.aval else None


def _rewritten(node: Node, forms: Forms) -> list[Node] | None:
  if node.name == "convert_element_type":
    formulas = [_without_narrow_integers(node, forms)]
  elif node.name in ("argmax", "argmin"):
    formulas = [_without_a_choice(node)]
  elif node.name in REWRITES and _is_plain(node):
    formulas = [rewrite(node, forms) for rewrite in REWRITES[node.name]]
  else:
    return None
  formula = next(filter(None, formulas), None)
  return formula and nodes_of(
    formula.function, formula.operands, node.outputs[0], node, formula.settings
  )


def _is_plain(node: Node) -> bool:
  asks_more = node.is_placed or any(node.params.get(name) for name in ("accuracy", "out_dtype"))
  return (
    not asks_more
    and all(x.dtype in DTYPES for x in node.values)
    and node.inputs[0].dtype.kind in "fc"
  )


def _without_a_choice(node: Node) -> Formula | None:
  """The place of the extreme of one entry is zero, so XLA drops the work that gives the entry."""
  (x,), (result,) = node.inputs, node.outputs
  are_plain = x.dtype is not None and result.dtype is not None
  is_trivial = are_plain and x.size == result.size and not node.is_placed
  return Formula(np.zeros, [], ((), result.dtype)) if is_trivial else None


def _without_narrow_integers(node: Node, forms: Forms) -> Formula | None:
  """Regions have no integers of 8 or 16 bits, but functions like `jnp.bitwise_count` use them."""
  (narrow,), (result,) = node.inputs, node.outputs
  if narrow.dtype not in _NARROW_INTEGERS or not (
    first := forms.made_by(narrow, "convert_element_type")
  ):
    return None
  is_held = first.inputs[0].dtype.kind in "biu" and DTYPES.issuperset(
    [first.inputs[0].dtype, result.dtype]
  )
  return Formula(_wrapped, first.inputs, (narrow.dtype, result.dtype)) if is_held else None


def _wrapped(x: jax.Array, narrow: np.dtype, result: np.dtype) -> jax.Array:
  spare_bits = np.array(32 - 8 * narrow.itemsize, f"{narrow.kind}4")
  return (x.astype(spare_bits.dtype) << spare_bits >> spare_bits).astype(result)
