"""`expm`."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import identity_like, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.kernel import Kernel
from jax_linalg._functions.linear_maps import self_transposed
from jax_linalg.ops import functions

# For each precision: the Padé degree, and the largest norm at which it is exact to rounding.
_PADE = {32: (7, 3.925724783138660), 64: (13, 5.371920351148152)}


def expm(a: ArrayLike) -> Array:
  """The exponentials of the matrices `a[..., n, n]`, like `scipy.linalg.expm`.

  It scales and squares each matrix as often as its own norm needs (Higham, 2005), with no limit.
  A matrix that holds NaN or Inf gives NaN.

  Example:
    >>> jax_linalg.expm(jnp.array([[0.0, 2.0], [0.0, 0.0]])).tolist()
    [[1.0, 2.0], [0.0, 1.0]]
  """
  x: Array = _expm(arguments.matrix("expm", a))
  return x


@jax.jit
def _expm(a: Array) -> Array:
  return _exponential(arguments.widen(a)).astype(arguments.result_dtype(a))


@jax.custom_jvp
def _exponential(a: Array) -> Array:
  return _KERNEL(a)[0]


@_exponential.defjvp
def _exponential_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  (a,), (da,) = primals, tangents
  return _exponential(a), self_transposed(lambda e: _derivative(a, e.mT), da.mT)


@standard_arithmetic()
def _derivative(a: Array, e: Array) -> Array:
  """The upper right block of exp [[A, E], [0, A]] (Higham, Functions of Matrices, §3.2)."""
  # A large E would add squarings, and a tiny one might underflow.
  tiny = jnp.finfo(a.dtype).tiny
  norm = _norm(lax.stop_gradient(e))[..., None, None]
  scale = jnp.where(norm >= tiny, norm, 1)
  top = jnp.concatenate([a, e / scale], axis=-1)
  block = jnp.concatenate([top, jnp.concatenate([jnp.zeros_like(a), a], axis=-1)], axis=-2)
  n = a.shape[-1]
  return _exponential(block)[..., :n, n:] * scale


def _norm(a: Array) -> Array:
  return abs(a).sum(-2).max(-1, initial=0)


@standard_arithmetic()
def _plain(a: Array) -> list[Array]:
  # `jax.scipy.linalg.expm` gives NaN beyond 16 squarings, and takes one too few for full accuracy.
  degree, largest_norm = _PADE[jnp.finfo(a.dtype).bits]
  finite = jnp.isfinite(norm := _norm(a)[..., None, None])
  squarings = jnp.maximum(jnp.frexp(jnp.where(finite, norm, 0) / largest_norm)[1], 0)
  a = a * jnp.ldexp(jnp.ones_like(norm), -squarings)
  square, identity = a @ a, identity_like(a)

  def every_other_term(last: int) -> Array:
    def coefficient(j: int) -> float:
      return math.comb(degree, j) / math.perm(2 * degree, j)

    total = coefficient(last) * square + coefficient(last - 2) * identity
    for j in range(last - 4, -1, -2):
      total = total @ square + coefficient(j) * identity
    return total

  odd, even = a @ every_other_term(degree), every_other_term(degree - 1)
  x = lax.fori_loop(
    0,
    squarings.max(initial=0),
    lambda i, x: jnp.where(i < squarings, x @ x, x),
    jnp.linalg.solve(even - odd, even + odd),
  )
  return [jnp.where(finite, x, jnp.nan)]


_KERNEL = Kernel(functions.EXPM, lambda a: [(a.dtype, a.shape[-2:])], _plain)
