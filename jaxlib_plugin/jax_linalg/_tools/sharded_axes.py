"""Follows sharded axes through a program, as far as that can be done without compiling it."""

from collections.abc import Sequence
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._jax import Equation, Jaxpr

Axes = frozenset[int]

_CALLS = {
  *("jit", "pjit", "closed_call", "checkpoint", "remat2"),
  *("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"),
}
_ELEMENTWISE = {
  *("add", "add_any", "sub", "mul", "div", "neg", "max", "min", "abs", "select_n"),
  *("pow", "integer_pow", "square", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "tanh"),
  *("real", "imag", "complex", "conj", "convert_element_type", "copy", "stop_gradient"),
}


def of_array(array: Any) -> Axes:
  """The axes that an argument's sharding splits, or those that a type's explicit one does."""
  return _split_by(_jax.known_sharding(array))


def _split_by(sharding: Any) -> Axes:
  if not isinstance(sharding, jax.sharding.NamedSharding):
    return Axes()
  entries = getattr(sharding.spec, "partitions", sharding.spec)
  names = (entry if isinstance(entry, tuple) else [entry] for entry in entries)
  sizes = sharding.mesh.shape
  return Axes(i for i, own in enumerate(names) if any(sizes.get(name, 1) > 1 for name in own))


class ShardedAxes:
  """What is known of each variable of a jaxpr, given the sharded axes of its inputs."""

  def __init__(self, jaxpr: Jaxpr, inputs: Sequence[Axes]) -> None:
    self.jaxpr = jaxpr
    # By identity, since literals cannot be hashed.
    self._known = dict(zip(map(id, jaxpr.invars), inputs, strict=False))
    for equation in jaxpr.eqns:
      self._known.update(zip(map(id, equation.outvars), self._results(equation), strict=False))

  def of(self, variables: Sequence[Any]) -> list[Axes]:
    return [self._known.get(id(v), Axes()) | of_array(v.aval) for v in variables]

  def within(self, equation: Equation, inner: Jaxpr) -> "ShardedAxes":
    """The same for one of the equation's subjaxprs."""
    inputs, name = self.of(equation.invars), equation.primitive.name
    if name == "custom_linear_solve":
      return ShardedAxes(inner, _jax.operands_of_solver(equation, inputs))
    if name not in _CALLS:
      return ShardedAxes(inner, [])
    for i, sharding in enumerate(equation.params.get("in_shardings", ())):
      if isinstance(sharding, jax.sharding.Sharding):
        inputs[i] = _split_by(sharding)
    return ShardedAxes(inner, inputs)

  def _results(self, equation: Equation) -> list[Axes]:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
      inner = next(_jax.lowered_subjaxprs(equation))
      results = self.within(equation, inner).of(inner.outvars)
      for i, sharding in enumerate(params.get("out_shardings", ())):
        if isinstance(sharding, jax.sharding.Sharding):
          results[i] = _split_by(sharding)
      return results
    if name == "sharding_constraint":
      return [_split_by(params["sharding"])]
    if name in _ELEMENTWISE:
      return [Axes().union(*self.of(equation.invars))]
    if name == "transpose":
      return [Axes(map(params["permutation"].index, self.of(equation.invars)[0]))]
    if name == "broadcast_in_dim":
      return [Axes(params["broadcast_dimensions"][i] for i in self.of(equation.invars)[0])]
    return []
