"""Sylvester equations, by the method of Bartels and Stewart (Golub & Van Loan, §7.6.3)."""

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import (
  adjoint,
  column,
  diagonal,
  identity_like,
  keep,
  standard_arithmetic,
)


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
  if c.shape[-1] == 0:
    return c
  identity, shifts = identity_like(s), diagonal(t)[..., None, :]

  # (S + tⱼⱼ I) yⱼ = cⱼ - Y tⱼ, where the columns of Y from j on are still zero.
  def solve_column(j: Array, y: Array) -> Array:
    shifted, rhs = s + column(shifts, j) * identity, column(c, j) - y @ column(t, j)
    if mask is not None:
      shifted, rhs = jnp.where(column(mask, j), shifted, identity), keep(column(mask, j), rhs)
    solution = lax.linalg.triangular_solve(shifted, rhs, left_side=True)
    return lax.dynamic_update_slice_in_dim(y, solution, j, axis=y.ndim - 1)

  y: Array = lax.fori_loop(0, c.shape[-1], solve_column, jnp.zeros_like(c))
  return y
