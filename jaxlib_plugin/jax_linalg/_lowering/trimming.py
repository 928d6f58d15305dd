"""Spares kernels the outputs that nobody reads.

`qr(mode="r")` and `eigvalsh` reach the lowering as the full op. When JAX eliminates dead code, we
swap in a primitive that has only the outputs in use.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

from jax_linalg import _jax
from jax_linalg._jax import Equation, Primitive
from jax_linalg._plugin import failure, platforms
from jax_linalg._routing import decision
from jax_linalg._routing.trimmed import Trimmed, trimmed_p
from jax_linalg.ops import Op, OpCall, Unsupported


def watch(op: Op, primitive: Primitive) -> None:
  if op.optional_outputs:
    rewrite = functools.partial(_trim_if_possible, op)
    failure.contain("trimming", lambda: _jax.on_dead_code(primitive, rewrite))


def _trim_if_possible(op: Op, used: Sequence[bool], equation: Equation) -> Equation:
  def trim() -> Equation | None:
    with contextlib.suppress(Unsupported):
      return _trim(op, used, equation)
    return None

  return failure.contain(op.name, trim) or equation


def _trim(op: Op, used: Sequence[bool], equation: Equation) -> Equation:
  if all(used):
    return equation
  operands = [var.aval for var in equation.invars]
  call = OpCall(op, operands, equation.params, _jax.marks_of(equation), platform="")
  flags = decision.translate_params(call)
  # For each output of the equation, the flag that asks for it, or None if it is always computed.
  sources = [flag for flag in op.optional_outputs if flag is None or flags[flag]]
  sources += [None] * (len(used) - len(sources))
  needed = {None, *(flag for flag, is_used in zip(sources, used, strict=True) if is_used)}
  cleared = tuple(sorted(flag for flag in set(sources) - needed if flag))
  kept = tuple(i for i, flag in enumerate(sources) if flag in needed)
  outvars = [equation.outvars[i] for i in kept]
  call = dataclasses.replace(call, cleared_flags=cleared, results=[var.aval for var in outvars])
  if not cleared or not _is_served_anywhere(call):
    return equation
  trimmed = Trimmed(op, equation.primitive, tuple(sorted(equation.params.items())), kept, cleared)
  return equation.replace(primitive=trimmed_p, params={"trimmed": trimmed}, outvars=outvars)


def _is_served_anywhere(call: OpCall) -> bool:
  for platform in platforms.loaded:
    with contextlib.suppress(Unsupported):
      decision.find_route(dataclasses.replace(call, platform=platform))
      return True
  return False
