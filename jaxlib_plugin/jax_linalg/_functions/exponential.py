"""`expm`."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import (
  diagonal,
  identity_like,
  norm,
  offsets,
  standard_arithmetic,
)
from jax_linalg._functions import arguments
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg._functions.linear_maps import derivative_by_block, self_transposed
from jax_linalg._functions.powers_of_two import exponent_of, times_two_to_the
from jax_linalg.ops import functions

# The method and its constants are those of kernels/algorithms/expm.h, which explains them.
_TAYLOR_STEP = {32: 3, 64: 4}
_TAYLOR_REACH = 0.75
_LARGEST_SQUARED_EXPONENT = {32: 50, 64: 400}


def expm(a: ArrayLike) -> Array:
  """The exponentials of the matrices `a[..., n, n]`, like `scipy.linalg.expm`.

  It scales and squares each matrix as often as that one needs, with no limit, and stays accurate
  for badly scaled, stiff and triangular matrices. One that holds NaN or Inf gives NaN.

  Example:
    >>> jax_linalg.expm(jnp.array([[0.0, 2.0], [0.0, 0.0]])).tolist()
    [[1.0, 2.0], [0.0, 1.0]]
  """
  x: Array = _expm(arguments.matrix_or_scalar("expm", a))
  return x


@jax.jit
def _expm(a: Array) -> Array:
  return exponential(arguments.widen(a)).astype(arguments.result_dtype(a))


@jax.custom_jvp
def exponential(a: Array) -> Array:
  return _KERNEL(a)[0]


@exponential.defjvp
def _exponential_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  (a,), (da,) = primals, tangents
  return exponential(a), self_transposed(lambda e: derivative_by_block(exponential, a, e.mT), da.mT)


@standard_arithmetic()
def _plain(a: Array) -> list[Array]:
  # `jax.scipy.linalg.expm` gives NaN beyond 16 squarings, and loses what scaling makes small.
  finite = jnp.isfinite(a).all(axis=(-2, -1), keepdims=True)
  a, square, squarings = _scale_for_taylor(jnp.where(finite, a, 0))

  def square_once(done: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
    x, excess = state
    squared, excess = _square(x, excess, times_two_to_the(diagonal(a), done + 1))
    return jnp.where(done < squarings, squared, x), excess

  x = _taylor_polynomial(a, square)
  start = x + identity_like(a), diagonal(x)
  x, _ = lax.fori_loop(jnp.int32(0), squarings.max(initial=0), square_once, start)
  return [jnp.where(finite, x, jnp.nan)]


def _scale_for_taylor(a: Array) -> tuple[Array, Array, Array]:
  """A / 2ˢ, its square, and s."""
  most = _LARGEST_SQUARED_EXPONENT[jnp.finfo(a.dtype).bits]
  first = exponent_of(a).max(axis=(-2, -1), keepdims=True, initial=most) - most
  a = times_two_to_the(a, -first)
  square = a @ a
  second = exponent_of(jnp.sqrt(norm(square)) * (2 / _TAYLOR_REACH)).clip(0)[..., None, None]
  return times_two_to_the(a, -second), times_two_to_the(square, -2 * second), first + second


def _taylor_polynomial(a: Array, square: Array) -> Array:
  """exp(A) - I, by Horner's rule in A³ or A⁴."""
  step, powers = _TAYLOR_STEP[jnp.finfo(a.dtype).bits], {1: a, 2: square}
  for p in range(3, step + 1):
    powers[p] = powers[p - 1] @ a
  x = None
  for degree in range(step * (step - 1), -1, -step):
    x = jnp.zeros_like(a) if x is None else powers[step] @ x
    for p in range(step, 0, -1):
      x += powers[p] * (1 / math.factorial(degree + p))
  assert x is not None
  return x


def _square(x: Array, excess: Array, exponents: Array) -> tuple[Array, Array]:
  """X², and its diagonal less one, given that of X. If X is triangular, the diagonal of X² is the
  exponential of `exponents`."""
  on_diagonal, square = offsets(x) == 0, x @ x
  coupling = jnp.where(on_diagonal, 0, x * x.mT).sum(-1)
  excess = excess * excess + coupling + 2 * excess
  near_one = abs(excess) < 0.5
  entries, exact = jnp.where(near_one, excess + 1, diagonal(square)), jnp.exp(exponents)
  agrees = abs(exact - entries) < 32 * jnp.finfo(x.dtype).eps * abs(entries)
  entries = jnp.where((coupling == 0) & ~near_one & agrees, exact, entries)
  square = jnp.where(on_diagonal, entries[..., None], square)
  return square, jnp.where(near_one, excess, entries - 1)


_KERNEL = RoutedFunction(functions.EXPM, lambda a: [(a.dtype, a.shape[-2:])], _plain)
