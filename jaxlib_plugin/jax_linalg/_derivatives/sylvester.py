"""Sylvester equations, by the method of Bartels and Stewart (Golub & Van Loan, §7.6.3)."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import (
  adjoint,
  column,
  diagonal,
  identity_like,
  keep,
  offsets,
  standard_arithmetic,
)

# Up to this order each column has code of its own. A region then moves no entry to reach it.
_LARGEST_UNROLLED = 12


@standard_arithmetic()
def solve_root_equation(x: Array, rhs: Array) -> Array:
  """Solves X Y + Y X = rhs for complex `x[..., n, n]` and `rhs` of the same shape and dtype.

  No two eigenvalues of X may sum to zero; they may repeat. Derivatives of any order come from the
  equation, and never from the Schur form that solves it.
  """
  t, z = lax.linalg.schur(lax.stop_gradient(x))

  def solve(_: object, c: Array) -> Array:
    return z @ solve_triangular_sylvester(t, t, adjoint(z) @ c @ z) @ adjoint(z)

  # Xᵀ Y + Y Xᵀ = C is the same equation in Yᵀ and Cᵀ.
  y: Array = lax.custom_linear_solve(
    lambda y: x @ y + y @ x, rhs, solve, lambda _, c: solve(_, c.mT).mT
  )
  return y


def solve_triangular_sylvester(s: Array, t: Array, c: Array, mask: Array | None = None) -> Array:
  """Solves S Y + Y T = C for upper triangular S and T.

  With a mask, only the entries within it are unknowns and equations; Y is zero elsewhere.
  """

  def system(j: Array, shift: Array, known: Array) -> tuple[Array, Array]:
    shifted, rhs = jnp.where(offsets(s) == 0, s + shift, s), column(c, j) - known
    if mask is None:
      return shifted, rhs
    return jnp.where(column(mask, j), shifted, identity_like(s)), keep(column(mask, j), rhs)

  return _by_columns(system, t, c)


def solve_triangular_stein(s: Array, t: Array, c: Array) -> Array:
  """Solves Y - S Y T = C for upper triangular S and T."""

  def system(j: Array, shift: Array, known: Array) -> tuple[Array, Array]:
    return identity_like(s) - shift * s, column(c, j) + s @ known

  return _by_columns(system, t, c)


def _by_columns(system: Callable[..., tuple[Array, Array]], t: Array, c: Array) -> Array:
  """Column j of Y T is tⱼⱼ yⱼ and what is known from earlier columns. Given j and those two,
  `system` gives the triangular matrix and the right-hand side for yⱼ."""
  if c.shape[-1] == 0:
    return c
  shifts = diagonal(t)[..., None, :]

  def solve_column(j: Array | int, y: Array) -> Array:
    earlier = slice(j if isinstance(j, int) else None)  # From j on, Y is still zero.
    matrix, rhs = system(j, column(shifts, j), y[..., earlier] @ column(t, j)[..., earlier, :])
    solution = lax.linalg.triangular_solve(matrix, rhs, left_side=True)
    return lax.dynamic_update_slice_in_dim(y, solution, jnp.int32(j), axis=y.ndim - 1)

  y = jnp.zeros_like(c)
  if c.shape[-1] > _LARGEST_UNROLLED:
    return lax.fori_loop(jnp.int32(0), jnp.int32(c.shape[-1]), solve_column, y)
  for j in range(c.shape[-1]):
    y = solve_column(j, y)
  return y
