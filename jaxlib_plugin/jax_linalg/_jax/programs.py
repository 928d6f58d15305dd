"""Seeing a whole program just before JAX lowers it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from jax._src import core
from jax._src.interpreters import mlir

from jax_linalg._jax.backends import compiling_for

_READ = {"platforms", "backend", "axis_context", "lowering_parameters", "num_const_args"}


def rewrite_before_lowering(rewrite: Callable[[Any, str, bool], Any]) -> None:
  """Has JAX lower `rewrite(jaxpr, platform, whether it is for one device)` for each program.

  One that is exported, or whose lowering its caller has changed, stays as it is.
  """
  stock = mlir.lower_jaxpr_to_module
  names = list(inspect.signature(stock).parameters)
  if names[:2] != ["module_name", "jaxpr"] or not _READ.issubset(names):
    raise ImportError("lower_jaxpr_to_module takes other arguments")

  @functools.wraps(stock)
  def lower_jaxpr_to_module(module_name: str, jaxpr: Any, **options: Any) -> Any:
    with compiling_for(options["backend"], jaxpr.in_avals):
      return rewrite_and_lower(module_name, jaxpr, **options)

  def rewrite_and_lower(module_name: str, jaxpr: Any, **options: Any) -> Any:
    parameters = options["lowering_parameters"]
    is_plain = not (parameters.for_export or parameters.override_lowering_rules)
    if len(options["platforms"]) == 1 and is_plain:
      is_on_one_device = getattr(options["axis_context"], "num_devices", 0) == 1
      rewritten = rewrite(jaxpr, options["platforms"][0], is_on_one_device)
      if rewritten is not jaxpr:
        jaxpr = _with_constants_of(jaxpr, rewritten) if options["num_const_args"] else rewritten
    return stock(module_name, jaxpr, **options)

  vars(mlir)["lower_jaxpr_to_module"] = lower_jaxpr_to_module


def _with_constants_of(original: Any, rewritten: Any) -> Any:
  """JAX has made arguments of the original's constants, and will look for them in their order."""
  if not isinstance(rewritten, core.Jaxpr):  # Before JAX 0.12, that is an experimental option.
    return original
  values, types = zip(*core.jaxpr_const_args(original), strict=True)
  variables = [*map(core.Var, types), *rewritten.constvars]
  return rewritten.replace(constvars=variables, consts=[*values, *rewritten.consts])
