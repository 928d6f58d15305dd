"""The linear maps that are the derivatives of matrix functions."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import norm, standard_arithmetic


@standard_arithmetic()
def derivative_by_block(
  f: Callable[[Array], Array], a: Array, e: Array, unit: Array | float = 1
) -> Array:
  """That of a matrix function in the direction E, which is the upper right block of
  f [[A, E], [0, A]] (Higham, Functions of Matrices, §3.2)."""
  # A large E would add squarings or roots, and a tiny one might underflow. So its norm is `unit`.
  tiny = jnp.finfo(a.dtype).tiny
  size = norm(lax.stop_gradient(e))[..., None, None]
  scale = jnp.where(size >= tiny, size, 1)
  top = jnp.concatenate([a, e / scale * unit], axis=-1)
  block = jnp.concatenate([top, jnp.concatenate([jnp.zeros_like(a), a], axis=-1)], axis=-2)
  n = a.shape[-1]
  return f(block)[..., :n, n:] / unit * scale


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
