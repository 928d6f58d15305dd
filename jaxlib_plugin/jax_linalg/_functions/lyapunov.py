"""Lyapunov equations, by the method of Bartels and Stewart."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, standard_arithmetic
from jax_linalg._derivatives.sylvester import solve_triangular_stein, solve_triangular_sylvester
from jax_linalg._functions import arguments
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.schur_form import SchurForm
from jax_linalg._functions.solver import Loop, solver, with_one_batch


def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
  """Solves A X + X Aᴴ = Q, like `scipy.linalg.solve_continuous_lyapunov`.

  Both have the shape `(..., n, n)`, with batch axes that broadcast. The solution is unique unless
  some eigenvalues have λ + conj(μ) = 0. It is then NaN, or huge if rounding hides that.

  Example:
    >>> jax_linalg.solve_continuous_lyapunov(jnp.array([[-2.0]]), jnp.array([[-8.0]])).tolist()
    [[2.0]]
  """
  x: Array = _lyapunov(*_checked("solve_continuous_lyapunov", a, q), discrete=False)
  return x


def solve_discrete_lyapunov(a: ArrayLike, q: ArrayLike, method: str | None = None) -> Array:
  """Solves A X Aᴴ - X + Q = 0, like `scipy.linalg.solve_discrete_lyapunov`.

  Both have the shape `(..., n, n)`, with batch axes that broadcast. The solution is unique unless
  some eigenvalues have λ conj(μ) = 1. It is then NaN, or huge if rounding hides that. `method` may
  be SciPy's "direct" or "bilinear", and changes nothing.

  Example:
    >>> jax_linalg.solve_discrete_lyapunov(jnp.array([[0.5]]), jnp.array([[3.0]])).tolist()
    [[4.0]]
  """
  if method is not None and str(method).lower() not in ("direct", "bilinear"):
    raise ValueError(
      f"solve_discrete_lyapunov: `method` must be 'direct', 'bilinear' or None, not {method!r}"
    )
  x: Array = _lyapunov(*_checked("solve_discrete_lyapunov", a, q), discrete=True)
  return x


def _checked(function: str, a: ArrayLike, q: ArrayLike) -> tuple[Array, Array]:
  a = arguments.matrix(function, a)
  q = arguments.shaped(function, "q", q, a.shape[-2:])
  arguments.check_batches(function, a=(a, 2), q=(q, 2))
  return a, q


@functools.partial(jax.jit, static_argnames="discrete")
def _lyapunov(a: Array, q: Array, *, discrete: bool) -> Array:
  dtype = arguments.result_dtype(a, q)
  a, q = arguments.widen(a, dtype), arguments.widen(q, dtype)
  return solve_lyapunov(a, q, discrete).astype(dtype)


@standard_arithmetic()
def solve_lyapunov(a: Array, q: Array, discrete: bool) -> Array:
  """Derivatives come from the equation. Its transpose is the same equation with Aᵀ."""
  a, q = with_one_batch((a, q), (2, 2))
  fixed = lax.stop_gradient(a)
  x: Array = lax.custom_linear_solve(
    functools.partial(_left_side, a, discrete=discrete),
    q,
    lambda _, q: _SOLVER(fixed, q, discrete=discrete)[0],
    lambda _, q: _SOLVER(fixed.mT, q, discrete=discrete)[0],
  )
  return x


def _left_side(a: Array, x: Array, *, discrete: bool) -> Array:
  return x - a @ x @ adjoint(a) if discrete else a @ x + x @ adjoint(a)


def _solve_one(loop: Loop[tuple[Array, Array]], a: Array, q: Array, *, discrete: bool) -> Array:
  d = balancing_scales(loop, abs(a))
  a, q = similar(a, d), q / d / d[:, None]
  form = SchurForm(a)
  solve_triangular = solve_triangular_stein if discrete else solve_triangular_sylvester

  def improve(_: Array, x: Array) -> Array:
    rest = form.to_schur_basis(q - _left_side(a, x, discrete=discrete))
    # With the columns of the unknown reversed, Tᴴ becomes upper triangular too.
    y = solve_triangular(form.t, adjoint(form.t)[::-1, ::-1], rest[:, ::-1])[:, ::-1]
    step = form.from_schur_basis(y)
    return x + (step if jnp.iscomplexobj(x) else step.real)

  # The second pass makes the residual small entry by entry, and so in the caller's units too.
  x: Array = lax.fori_loop(0, 2, improve, jnp.zeros_like(q))
  return x * d * d[:, None]


_SOLVER = solver("lyapunov", _solve_one, (2, 2))
