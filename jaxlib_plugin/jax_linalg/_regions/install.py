"""Puts the region compiler just before lowering, where `vmap`, `grad` and dead code are done with."""

import functools
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._jax import programs
from jax_linalg._plugin import failure, platforms
from jax_linalg._regions import call, format
from jax_linalg._regions.first_look import is_worth_reading
from jax_linalg._regions.rewrite import rewritten_jaxpr


@functools.cache
def install() -> None:
  for platform in platforms.loaded:
    module = format.module_of(platform)
    _jax.register_target_with_state(call.TARGET, module.handlers, module.state_type, platform)
  programs.take_over_lowering(_lower)


def _lower(lowering: programs.Lowering) -> Any:
  """If anything goes wrong with regions, this one program is lowered as it came."""
  if lowering.platform not in platforms.loaded or failure.reason_failed("region"):
    return lowering.lower(lowering.jaxpr)
  failure.note_signal_handlers()
  fault = None
  try:
    if is_worth_reading(lowering) and (jaxpr := rewritten_jaxpr(lowering)) is not lowering.jaxpr:
      return lowering.lower(jaxpr)
  except Exception as error:
    if failure.is_interruption(error):
      raise
    fault = failure.describe(error)
  module = lowering.lower(lowering.jaxpr)  # If the fault is the program's own, this raises it.
  if fault:
    message = f"jax-linalg forms no regions in one program, which runs as usual: {fault}"
    failure.warn_once(("region", fault), f"{message} (with jax {jax.__version__})")
  return module
