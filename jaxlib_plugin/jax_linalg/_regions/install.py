"""Runs the region compiler just before lowering: after `vmap`, `grad` and dead code removal."""

import functools
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._jax import dispatching, programs
from jax_linalg._plugin import failure, platforms
from jax_linalg._regions import call, format
from jax_linalg._regions.first_look import FirstLook, first_look
from jax_linalg._regions.rewrite import rewritten_jaxprs


@functools.cache
def install() -> None:
  for platform in platforms.loaded:
    module = format.module_of(platform)
    _jax.register_target_with_state(call.TARGET, module.handlers, module.state_type, platform)
  programs.take_over_lowering(_lower)
  dispatching.add_ballast_to_long_programs()


def _lower(lowering: programs.Lowering) -> Any:
  if lowering.platform not in platforms.loaded:
    return lowering.lower(lowering.jaxpr)
  look = failure.contain("region", lambda: first_look(lowering.jaxpr))
  if look and (look.is_forced or look.may_gain):
    lowered, look = _lower_with_regions(lowering, look)
  else:
    lowered = lowering.lower(lowering.jaxpr)
  if look and look.needs_a_thread and (lowering.platform, lowering.device_count) == ("cpu", 1):
    dispatching.note_long_program(lowered)
  return lowered


def _lower_with_regions(lowering: programs.Lowering, look: FirstLook) -> tuple[Any, FirstLook]:
  """It also returns a better look at the program, if constants switch a part of it off.

  If anything goes wrong with regions, this one program is lowered as it came.
  """
  fault = None
  try:
    jaxprs = rewritten_jaxprs(lowering, look.is_forced)
    if jaxprs.live is not lowering.jaxpr:
      look = first_look(jaxprs.live)
    if jaxprs.to_lower is not lowering.jaxpr:
      return lowering.lower(jaxprs.to_lower), look
  except Exception as error:
    if failure.is_interruption(error):
      raise
    fault = failure.describe(error)
  lowered = lowering.lower(lowering.jaxpr)  # If the fault is the program's own, this raises it.
  if fault:
    message = f"jax-linalg forms no regions in one program, which runs as usual: {fault}"
    failure.warn_once(("region", fault), f"{message} (with jax {jax.__version__})")
  return lowered, look
