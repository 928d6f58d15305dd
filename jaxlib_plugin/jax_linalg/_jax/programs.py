"""Seeing a whole program just before JAX lowers it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import core
from jax._src.interpreters import mlir

from jax_linalg._jax.backends import compiling_for

_READ = {
  "platforms",
  "backend",
  "axis_context",
  "lowering_parameters",
  "num_const_args",
  "arg_shardings",
  "result_shardings",
}


@dataclasses.dataclass(frozen=True)
class Lowering:
  """A program that JAX is about to lower.

  Attributes:
    device_count: zero if that is unknown.
    argument_shardings: None for each one that the compiler is to choose. Likewise for the results.
    lower: lowers a jaxpr in the program's place.
  """

  jaxpr: Any
  platform: str
  device_count: int
  argument_shardings: Sequence[Any]
  result_shardings: Sequence[Any]
  lower: Callable[[Any], Any]


def take_over_lowering(lower: Callable[[Lowering], Any]) -> None:
  """Has `lower` give the module of each program.

  One that is exported, or whose lowering its caller has changed, is left to JAX.
  """
  stock = mlir.lower_jaxpr_to_module
  names = list(inspect.signature(stock).parameters)
  if names[:2] != ["module_name", "jaxpr"] or not _READ.issubset(names):
    raise ImportError("lower_jaxpr_to_module takes other arguments")

  @functools.wraps(stock)
  def lower_jaxpr_to_module(module_name: str, jaxpr: Any, **options: Any) -> Any:
    parameters, hoisted = options["lowering_parameters"], options["num_const_args"]

    def lower_instead(other: Any) -> Any:
      other = _with_constants_of(jaxpr, other) if hoisted and other is not jaxpr else other
      return stock(module_name, other, **options)

    with compiling_for(options["backend"], jaxpr.in_avals):
      is_plain = not (parameters.for_export or parameters.override_lowering_rules)
      if len(options["platforms"]) != 1 or not is_plain:
        return lower_instead(jaxpr)
      arguments = options.get("arg_shardings") or [None] * (hoisted + len(jaxpr.in_avals))
      results = options.get("result_shardings") or [None] * len(jaxpr.out_avals)
      devices = getattr(options["axis_context"], "num_devices", 0)
      (platform,) = options["platforms"]
      return lower(Lowering(jaxpr, platform, devices, arguments[hoisted:], results, lower_instead))

  vars(mlir)["lower_jaxpr_to_module"] = lower_jaxpr_to_module


def _with_constants_of(original: Any, rewritten: Any) -> Any:
  """JAX has made arguments of the original's constants, and will look for them in their order."""
  if not isinstance(rewritten, core.Jaxpr):  # Before JAX 0.12, that is an experimental option.
    return original
  values, types = zip(*core.jaxpr_const_args(original), strict=True)
  variables = [*map(core.Var, types), *rewritten.constvars]
  return rewritten.replace(constvars=variables, consts=[*values, *rewritten.consts])
