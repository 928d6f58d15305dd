"""Turns a graph into a jaxpr again."""

from typing import Any

from jax_linalg._jax.graphs import BODIES, Graph, Node
from jax_linalg._jax.jaxprs import Equation
from jax_linalg._jax.versions import open_jaxpr


def write_graph(graph: Graph) -> Any:
  """The jaxpr of a graph. It is the original one if no part of the graph was rewritten."""
  if not has_changed(graph):
    return graph.jaxpr
  original = open_jaxpr(graph.jaxpr)
  invars, outvars = ([value.atom for value in side] for side in (graph.inputs, graph.outputs))
  keeps_signature = invars == list(original.invars) and len(outvars) == len(original.outvars)
  names = original.debug_info if keeps_signature else original.debug_info.with_unknown_names()
  equations = [_write_node(node) for node in graph.nodes]
  jaxpr = original.replace(invars=invars, eqns=equations, outvars=outvars, debug_info=names)
  return jaxpr if original is graph.jaxpr else graph.jaxpr.replace(jaxpr=jaxpr)


def has_changed(graph: Graph) -> bool:
  bodies = (body for node in graph.nodes for body in node.bodies)
  return graph.is_rewritten or any(map(has_changed, bodies))


def _write_node(node: Node) -> Equation:
  params = dict(node.params)
  bodies = map(write_graph, node.bodies)
  for parameter in BODIES.get(node.name, ()):
    params[parameter] = tuple(bodies) if type(params[parameter]) is tuple else next(bodies)
  return node.equation.replace(
    primitive=node.primitive,
    params=params,
    invars=[value.atom for value in node.inputs],
    outvars=[value.atom for value in node.outputs],
    source_info=_source_of(node),
  )


def _source_of(node: Node) -> Any:
  """JAX keeps an equation's names and traceback relative to the call around it."""
  source = node.equation.source_info
  for call in reversed(node.callers[len(node.callers) - node.inlined_calls :]):
    outer = call.source_info
    name_stack = outer.name_stack + source.name_stack
    traceback = source.traceback
    if traceback is not None and outer.traceback is not None:
      traceback = traceback + outer.traceback
    source = source.replace(name_stack=name_stack, traceback=traceback)
  return source
