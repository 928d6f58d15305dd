"""Lyapunov equations: their arguments and derivatives."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions import arguments, implicit, lyapunov_methods
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.solver import solver


def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
  """Solves A X + X Aᴴ = Q, like `scipy.linalg.solve_continuous_lyapunov`.

  Both have the shape `(..., n, n)`, with batch axes that broadcast. A scalar is a 1×1 matrix.
  It works in double precision, whatever the dtype. The result is NaN if no digit of it can be
  found, as when some eigenvalues have λ + conj(μ) = 0.

  Example:
    >>> jax_linalg.solve_continuous_lyapunov(jnp.array([[-2.0]]), jnp.array([[-8.0]])).tolist()
    [[2.0]]
  """
  x: Array = _lyapunov(*_checked("solve_continuous_lyapunov", a, q), discrete=False)
  return x


def solve_discrete_lyapunov(a: ArrayLike, q: ArrayLike, method: str | None = None) -> Array:
  """Solves A X Aᴴ - X + Q = 0, like `scipy.linalg.solve_discrete_lyapunov`.

  It works as `solve_continuous_lyapunov` does, and is singular if some eigenvalues have
  λ conj(μ) = 1. `method` may be SciPy's "direct" or "bilinear", and changes nothing.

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
  a = arguments.at_least_matrix(function, "a", a, ("n", "n"))
  q = arguments.at_least_matrix(function, "q", q, a.shape[-2:])
  arguments.check_batches(function, a=(a, 2), q=(q, 2))
  return a, q


@functools.partial(jax.jit, static_argnames="discrete")
def _lyapunov(a: Array, q: Array, *, discrete: bool) -> Array:
  dtype = arguments.result_dtype(a, q)
  a, q = with_one_batch([arguments.widen(x, dtype) for x in (a, q)], (2, 2))
  rounding = float(jnp.finfo(q.dtype).eps)
  find = functools.partial(_SOLVER, discrete=discrete, rounding=rounding)
  derivative = functools.partial(_derivative, discrete=discrete, rounding=rounding)
  return implicit.solution(find, derivative, a, q).astype(dtype)


def _derivative(
  found: Sequence[Array],
  operands: Sequence[Array],
  tangents: Sequence[Array],
  *,
  discrete: bool,
  rounding: float,
) -> Array:
  (x,), (a, _), (da, dq) = found, operands, tangents
  _, change = jax.jvp(lambda a: lyapunov_methods.left_side(a, x, discrete=discrete), (a,), (da,))
  return solve_lyapunov(a, dq - change, discrete, rounding)


@standard_arithmetic()
def solve_lyapunov(a: Array, q: Array, discrete: bool, rounding: float) -> Array:
  """To the precision `rounding`, and linear in Q. Its transpose is the same equation with Aᵀ."""
  a, q = with_one_batch((a, q), (2, 2))
  fixed = lax.stop_gradient(a)
  x: Array = lax.custom_linear_solve(
    functools.partial(lyapunov_methods.left_side, a, discrete=discrete),
    q,
    lambda _, q: _SOLVER(fixed, q, discrete=discrete, rounding=rounding)[0],
    lambda _, q: _SOLVER(fixed.mT, q, discrete=discrete, rounding=rounding)[0],
  )
  return x


_SOLVER = solver("lyapunov", lyapunov_methods.solve_one)
