"""What routing knows of a node that is one of our ops."""

import dataclasses
import math
from collections.abc import Callable

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._plugin import platforms, trimming
from jax_linalg._routing import decision
from jax_linalg._routing.needs import needs_of
from jax_linalg.ops import Call, Op, Problem, Unsupported

# Up to this many entries, a pack costs little even if most of its lanes are idle.
ALWAYS_SMALL = 256
LARGEST = 48 * 48

ShapeOf = Callable[[Value], tuple[int, ...]]


def call_of(node: Node) -> Call | None:
  """The node as routing sees it, if it is one of our ops."""
  op, params, cleared = decision.op_of(node.primitive), node.params, ()
  if node.primitive is trimming.trimmed_p:
    trimmed = node.params["trimmed"]
    op, params, cleared = trimmed.op, dict(trimmed.params), trimmed.cleared_flags
  if op is None:
    return None
  operands, results = ([value.atom.aval for value in own] for own in (node.inputs, node.outputs))
  return Call(
    op, operands, params, node.marks, node.platform, results=results, cleared_flags=cleared
  )


def problem_of(node: Node) -> Problem:
  """The one kernel call that gives the node's results. Raises `Unsupported` if there is none."""
  problem, *others = _route_of(node).steps
  if others:
    raise Unsupported("it takes several kernels")
  return problem


def _known_call(node: Node) -> Call:
  call = call_of(node)
  assert call is not None
  return call


def op_of(node: Node) -> Op:
  return _known_call(node).op


def _route_of(node: Node) -> decision.Route:
  if "route" not in node.notes:
    if decision.settling_of(_known_call(node)):
      raise Unsupported("too large for a region")
    node.notes["route"] = decision.kernel_route(_known_call(node), platforms.loaded[node.platform])
  route: decision.Route = node.notes["route"]
  return route


def sides_axis(node: Node) -> int | None:
  """The axis along which the right-hand sides of a solve lie, counted from the end."""
  return op_of(node).axis_of_sides(problem_of(node).flags)


def problem_of_example(node: Node, shape_of: ShapeOf) -> Problem:
  """It has fewer right-hand sides than the node's, if those are the batch."""
  problem, axis = problem_of(node), sides_axis(node)
  if axis is None or shape_of(node.inputs[-1])[axis] == node.inputs[-1].shape[axis]:
    return problem
  side = shape_of(node.inputs[-1])[-2:]
  return dataclasses.replace(problem, shapes=[*problem.shapes[:-1], side], results=[side])


def reason_too_large(node: Node, shape_of: ShapeOf) -> str | None:
  problem = problem_of_example(node, shape_of)
  entries = max(map(math.prod, (*problem.shapes, *problem.results)))
  if entries > LARGEST:
    return "too large for a region"
  if entries <= ALWAYS_SMALL:
    return None
  return decision.why_stock_is_faster(op_of(node), _route_of(node), platforms.loaded[node.platform])


def work_of(node: Node, problem: Problem) -> float:
  """Roughly how many multiply-adds one matrix takes, in the node's problem or an example's."""
  if (key := f"work of {problem.shapes}") not in node.notes:
    node.notes[key] = needs_of(op_of(node), problem, platforms.loaded[node.platform]).work
  work: float = node.notes[key]
  return work
