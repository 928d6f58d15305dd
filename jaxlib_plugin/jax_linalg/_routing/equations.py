"""Recognises our ops among the equations of a program, and tells what routing knows of each."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jax_linalg import _jax
from jax_linalg._plugin import platforms, switches
from jax_linalg._routing import decision
from jax_linalg._routing.needs import needs_of
from jax_linalg._routing.trimmed import trimmed_p
from jax_linalg.ops import BY_PRIMITIVE, Op, OpCall, Problem, Unsupported


@dataclasses.dataclass(frozen=True)
class Description:
  """What routing knows of an equation that is one of our ops.

  Attributes:
    why_off: why the op is turned off for this equation, if it is. It may still have a problem.
    is_forced: whether the user asks for the op's kernel whatever its speed.
    problem: the one kernel call that gives the equation's results, with nothing to do afterwards.
    why_no_problem: why there is no such call. Either this or `problem` is None.
    work: roughly how many multiply-adds the kernel spends on each matrix of the problem.
    why_stock_is_faster: why stock JAX would beat the kernel on this equation alone, if it would.
  """

  op: Op
  why_off: str | None
  is_forced: bool
  problem: Problem | None = None
  why_no_problem: str | None = None
  work: float = 0
  why_stock_is_faster: str | None = None


def describe(
  primitive: _jax.Primitive,
  params: Mapping[str, Any],
  operands: Sequence[Any],
  results: Sequence[Any],
  marks: Mapping[str, Any],
  platform: str,
) -> Description | None:
  """What routing knows of an equation on one device, or None if it is not one of our ops.

  The operands and results are abstract values. The platform must be one that is loaded.
  """
  call = call_of(primitive, params, operands, results, marks, platform)
  if call is None:
    return None
  op, loaded = call.op, platforms.loaded[platform]
  description = Description(
    op, switches.reason_off(op.name, marks), switches.is_forced(op.name, marks)
  )
  try:
    route = _route_of_one_kernel(call)
  except Unsupported as reason:
    return dataclasses.replace(description, why_no_problem=str(reason))
  (problem,) = route.steps
  return dataclasses.replace(
    description,
    problem=problem,
    work=needs_of(op, problem, loaded).work,
    why_stock_is_faster=decision.why_stock_is_faster(call, route, loaded),
  )


def _route_of_one_kernel(call: OpCall) -> decision.Route:
  if decision.settling_of(call):  # The signs of a large matrix are fixed after its kernel.
    raise Unsupported("too large for a region")
  route = decision.kernel_route(call, platforms.loaded[call.platform])
  if len(route.steps) > 1:
    raise Unsupported("it takes several kernels")
  return route


def call_of(
  primitive: _jax.Primitive,
  params: Mapping[str, Any],
  operands: Sequence[Any],
  results: Sequence[Any],
  marks: Mapping[str, Any],
  platform: str,
) -> OpCall | None:
  """An equation as a call of one of our ops, whether trimmed or whole, or None if it is none."""
  cleared_flags = ()
  if primitive is trimmed_p:
    trimmed = params["trimmed"]
    primitive, params, cleared_flags = (
      trimmed.primitive,
      dict(trimmed.params),
      trimmed.cleared_flags,
    )
  if (op := op_of(primitive)) is None:
    return None
  return OpCall(op, operands, params, marks, platform, results=results, cleared_flags=cleared_flags)


def op_of(primitive: _jax.Primitive) -> Op | None:
  """The op that describes a primitive. Another of the same name, such as a user's, has none."""
  is_known = _jax.primitives_by_name().get(primitive.name) is primitive
  return BY_PRIMITIVE.get(primitive.name) if is_known else None


def ops_that_jax_lacks() -> list[str]:
  """The names of the ops whose primitives this JAX is too old to have."""
  return [op.name for name, op in BY_PRIMITIVE.items() if name not in _jax.primitives_by_name()]
