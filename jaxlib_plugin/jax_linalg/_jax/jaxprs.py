"""Reading and rewriting jaxprs."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax._src import core
from jax._src.interpreters import partial_eval

from jax_linalg._jax.versions import open_jaxpr

Equation = core.JaxprEqn
Jaxpr = core.Jaxpr
Primitive = core.Primitive


def live_jaxpr(f: Callable[..., Any], *args: Any) -> Jaxpr:
  """What is left of `f` for lowering, with high-level primitives expanded and dead code gone."""
  traced = jax.jit(f).trace(*args)
  jaxpr = open_jaxpr((traced.lojax if hasattr(type(traced), "lojax") else traced).jaxpr)
  return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]


def avals_of(equation: Equation) -> tuple[list[Any], list[Any]]:
  """The abstract values of its operands, and those of its results."""
  return [atom.aval for atom in equation.invars], [var.aval for var in equation.outvars]


def lowered_subjaxprs(equation: Equation, platform: str | None = None) -> Iterator[Jaxpr]:
  params = equation.params
  if equation.primitive.name == "custom_linear_solve":  # Its other jaxprs are for derivatives.
    params = {"solve": params["jaxprs"].solve}
  elif platform and (platforms := params.get("branches_platforms")):  # `lax.platform_dependent`.
    index = next((i for i, names in enumerate(platforms) if names and platform in names), -1)
    params = {"branch": params["branches"][index]}
  return core.jaxprs_in_params(params)


def on_dead_code(primitive: Primitive, rewrite: Callable[[list[bool], Equation], Equation]) -> None:
  """Lets `rewrite(used outputs, equation)` replace each equation that survives elimination."""
  names = list(inspect.signature(partial_eval._default_dce_rule).parameters)
  if names[:1] + names[-1:] != ["used_outs", "eqn"]:
    raise ImportError("the rules for dead code elimination take other arguments")
  stock = partial_eval.dce_rules.get(primitive, partial_eval._default_dce_rule)

  # JAX 0.12 passes one more argument before the equation.
  def rule(used_outputs: list[bool], *args: Any) -> Any:
    used_inputs, equation = stock(used_outputs, *args)
    if equation is not None and equation.primitive is primitive:
      equation = rewrite(used_outputs, equation)
    return used_inputs, equation

  partial_eval.dce_rules[primitive] = rule
