"""Linear maps that JAX can transpose and differentiate without looking at how they are applied."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax


def self_transposed(linear: Callable[[Array], Array], x: Array) -> Array:
  """`linear(x)`, for a map S that is its own transpose: sum(y S(x)) = sum(x S(y)).

  Reverse mode takes the linear part of a derivative rule apart, and so loses the custom rules
  within it that a second derivative needs. A linear solve stays whole, so we pose one: the
  symmetric system [[-S, I], [I, 0]] has the inverse [[0, I], [I, S]].
  """
  # Within `shard_map`, the solve mishandles constants that it can see; `jit` hides them.
  linear = jax.jit(linear)

  def multiply(z: Array) -> Array:
    return jnp.stack([z[1] - linear(z[0]), z[0]])

  def solve(_: object, b: Array) -> Array:
    return jnp.stack([b[1], b[0] + linear(b[1])])

  z: Array = lax.custom_linear_solve(
    multiply, jnp.stack([jnp.zeros_like(x), x]), solve, symmetric=True
  )
  return z[1]
