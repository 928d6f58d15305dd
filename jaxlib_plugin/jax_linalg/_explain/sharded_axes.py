"""Follows sharded axes through a program, as far as that can be done without compiling it."""

from collections.abc import Sequence
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._jax import Equation, Jaxpr
from jax_linalg._jax.watching import Step

Axes = frozenset[int]

_CALLS = {
  *("jit", "pjit", "closed_call", "checkpoint", "remat2"),
  *("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"),
}
_LOWERED_AS_CALLS = {"custom_linear_solve", "linear_solve", "jax_linalg_trimmed"}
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
  return Axes(i for i, split in enumerate(names) if any(sizes.get(name, 1) > 1 for name in split))


class Tracker:
  """Follows the sharded axes of a program's arguments into the calls that lowering enters."""

  def __init__(self, arguments: Sequence[Axes]) -> None:
    self._arguments = arguments
    self._known: dict[tuple[int, ...], ShardedAxes] = {}

  def of_operands(self, path: Sequence[Step]) -> list[Axes]:
    """For the last equation of the path. On one device there is nothing to follow."""
    if not any(step.partitions > 1 for step in path):
      return []
    return self._of_jaxpr(path).of(path[-1].equation.invars)

  def _of_jaxpr(self, path: Sequence[Step]) -> "ShardedAxes":
    *outer, last = path
    key = (*(id(step.equation) for step in outer), id(last.jaxpr))
    if key not in self._known:
      if outer:
        self._known[key] = self._of_jaxpr(outer).within(outer[-1].equation, last.jaxpr)
      else:
        self._known[key] = ShardedAxes(last.jaxpr, self._arguments)
    return self._known[key]


class ShardedAxes:
  """What is known of each variable of a jaxpr, given the sharded axes of its inputs."""

  def __init__(self, jaxpr: Jaxpr, inputs: Sequence[Axes]) -> None:
    # By identity, since literals cannot be hashed.
    self._known = dict(zip(map(id, jaxpr.invars), inputs, strict=False))
    for equation in jaxpr.eqns:
      self._known.update(zip(map(id, equation.outvars), self._results(equation), strict=False))

  def of(self, variables: Sequence[Any]) -> list[Axes]:
    return [self._known.get(id(v), Axes()) | of_array(v.aval) for v in variables]

  def within(self, equation: Equation, inner: Jaxpr) -> "ShardedAxes":
    """The same for a jaxpr that the equation is lowered to."""
    inputs, name = self.of(equation.invars), equation.primitive.name
    if name not in (*_CALLS, *_LOWERED_AS_CALLS) or len(inputs) != len(inner.invars):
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
