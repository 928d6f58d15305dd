"""Rewrites that XLA made in earlier versions of JAX that we serve, and has since dropped."""

import jax.numpy as jnp
from jax import lax

from jax_linalg._jax import versions
from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.simplifying.forms import Forms
from jax_linalg._regions.simplifying.rewrites import Formula, rewrite


def _exponent_in(value: Value, node: Node, forms: Forms) -> Value | None:
  """The x of a real exp(x) that the node reads without a broadcast."""
  exp = forms.made_by(value, "exp")
  return (
    exp.inputs[0]
    if exp and value.dtype.kind == "f" and value.shape == node.outputs[0].shape
    else None
  )


@rewrite("log", versions.XLA_CANCELS_INVERSES)
def _of_an_exponential(node: Node, forms: Forms) -> Formula | None:
  if x := _exponent_in(node.inputs[0], node, forms):
    return Formula(lambda x: x, [x])
  if (power := forms.made_by(node.inputs[0], "pow")) and node.inputs[0].dtype.kind == "f":
    return Formula(lambda x, y: jnp.where(y == 0, 0, y * lax.log(abs(x))), power.inputs)
  return None


@rewrite("mul div pow", versions.XLA_JOINS_EXPONENTIALS)
def _of_exponentials(node: Node, forms: Forms) -> Formula | None:
  first, second = node.inputs
  x, y = (_exponent_in(value, node, forms) for value in node.inputs)
  if node.name == "pow":
    return Formula(lambda x, y: lax.exp(x * y), [x, second]) if x else None
  if x and y:
    return Formula(_exp_of_sum, [x, y], (node.name == "div",))
  return Formula(lambda x, y: x * lax.exp(-y), [first, y]) if y and node.name == "div" else None


def _exp_of_sum(x: jnp.ndarray, y: jnp.ndarray, subtracts: bool) -> jnp.ndarray:
  return lax.exp(x - y if subtracts else x + y)


@rewrite("sqrt", versions.XLA_CANCELS_INVERSES)
def _of_a_square(node: Node, forms: Forms) -> Formula | None:
  square = forms.made_by(node.inputs[0], "mul", "square", "integer_pow")
  is_square = (
    square and len(set(map(forms.origin, square.inputs))) == 1 and square.params.get("y", 2) == 2
  )
  return (
    Formula(lax.abs, square.inputs[:1])
    if square and is_square and node.inputs[0].dtype.kind == "f"
    else None
  )


@rewrite("div", versions.XLA_REGROUPS_QUOTIENTS)
def _of_quotients(node: Node, forms: Forms) -> Formula | None:
  x, y = node.inputs
  upper, lower = (
    forms.made_by(z, "div") if z.shape == node.outputs[0].shape else None for z in node.inputs
  )
  if versions.XLA_INVERTS_BROADCAST_DIVISORS and forms.spread_in(y, node.outputs[0].shape):
    return Formula(lambda x, y: x * (1 / y), [x, y]) if y.size < node.outputs[0].size else None
  if upper and lower:
    return Formula(lambda a, b, c, d: (a * d) / (b * c), [*upper.inputs, *lower.inputs])
  if upper:
    return Formula(lambda a, b, c: a / (b * c), [*upper.inputs, y])
  return Formula(lambda a, b, c: (a * c) / b, [x, *lower.inputs]) if lower else None
