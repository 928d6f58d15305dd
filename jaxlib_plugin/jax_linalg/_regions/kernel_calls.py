"""What routing knows of a node that is one of our ops."""

import dataclasses
import math
from collections.abc import Callable

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._plugin import platforms
from jax_linalg._routing import equations
from jax_linalg._routing.needs import needs_of
from jax_linalg.ops import Op, Problem, Unsupported

# Up to this many entries, a pack costs little even if most of its lanes are idle.
ALWAYS_SMALL = 256
LARGEST = 48 * 48

ShapeOf = Callable[[Value], tuple[int, ...]]


def description_of(node: Node) -> equations.Description | None:
  """What routing knows of the node, if it is one of our ops."""
  if "description" not in node.notes:
    operands = [value.atom.aval for value in node.inputs]
    results = [value.atom.aval for value in node.outputs]
    node.notes["description"] = equations.describe(
      node.primitive, node.params, operands, results, node.marks, node.platform
    )
  description: equations.Description | None = node.notes["description"]
  return description


def _known_description(node: Node) -> equations.Description:
  description = description_of(node)
  assert description is not None
  return description


def problem_of(node: Node) -> Problem:
  """The one kernel call that gives the node's results. Raises `Unsupported` if there is none."""
  description = _known_description(node)
  if description.problem is None:
    raise Unsupported(description.why_no_problem)
  return description.problem


def op_of(node: Node) -> Op:
  return _known_description(node).op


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
  return _known_description(node).why_stock_is_faster


def work_of(node: Node, problem: Problem) -> float:
  """Roughly how many multiply-adds one matrix takes, in the node's problem or an example's."""
  if (key := f"work of {problem.shapes}") not in node.notes:
    node.notes[key] = needs_of(op_of(node), problem, platforms.loaded[node.platform]).work
  work: float = node.notes[key]
  return work
