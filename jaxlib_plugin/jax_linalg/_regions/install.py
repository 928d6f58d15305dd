"""Puts the region pass just before lowering, where `vmap`, `grad` and dead code are done with."""

import functools
import math
from collections.abc import Callable
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax import graphs, primitives, programs
from jax_linalg._plugin import failure, platforms, switches
from jax_linalg._regions import finding, interpreter, on_gpu, region
from jax_linalg._regions.kernel_calls import ALWAYS_SMALL
from jax_linalg._regions.rules.products import is_small_and_batched
from jax_linalg._routing.trimmed import trimmed_p
from jax_linalg.ops import BY_PRIMITIVE


@functools.cache
def install() -> None:
  for platform in platforms.loaded:
    module = interpreter.module_of(platform)
    _jax.register_target(region.TARGET, module.handler, platform, module.api_version)
  programs.rewrite_before_lowering(_rewrite_if_possible)


def _rewrite_if_possible(jaxpr: Any, platform: str, is_on_one_device: bool) -> Any:
  def rewrite() -> Any:
    if not _has_regions(jaxpr, platform) or not graphs.holds_equation(jaxpr, _SEED_TESTS):
      return jaxpr
    graph = graphs.read_graph(jaxpr, platform, is_whole=is_on_one_device)
    finding.form_regions(graph, is_on_one_device)
    return graphs.write_graph(graph)

  return failure.contain("region", rewrite, lambda: jaxpr)


def _has_regions(jaxpr: Any, platform: str) -> bool:
  if platform not in platforms.loaded:
    return False
  if not interpreter.is_gpu(platform):
    return True
  is_forced = graphs.holds_equation(jaxpr, dict.fromkeys(_SEED_TESTS, _is_forced))
  return on_gpu.has_regions(platform, is_forced)


def _is_forced(equation: _jax.Equation, is_in_loop: bool) -> bool:
  return switches.is_forced("region", _jax.marks_of(equation))


def _is_on(equation: _jax.Equation) -> bool:
  return not switches.reason_off("region", _jax.marks_of(equation))


def _is_repeated(equation: Any, is_in_loop: bool, core_rank: int = 2) -> bool:
  shape = equation.invars[0].aval.shape
  has_batch = math.prod(shape[:-core_rank]) != 1
  return (has_batch or (is_in_loop and math.prod(shape) <= ALWAYS_SMALL)) and _is_on(equation)


def _is_small_product(equation: Any, is_in_loop: bool) -> bool:
  shapes = (operand.aval.shape for operand in equation.invars)
  return is_small_and_batched(equation.params["dimension_numbers"], *shapes) and _is_on(equation)


# A quick look for what a region could start from, so that other programs pay next to nothing.
_SEED_TESTS: dict[str, Callable[[_jax.Equation, bool], bool]] = {
  **{
    name: functools.partial(_is_repeated, core_rank=op.core_rank)
    for name, op in BY_PRIMITIVE.items()
  },
  trimmed_p.name: _is_repeated,
  **{own.name: lambda equation, _: _is_on(equation) for own in primitives.PLAIN_FUNCTIONS},
  "dot_general": _is_small_product,
}
