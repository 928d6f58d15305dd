"""`polar`."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg._functions.linear_systems import inverse
from jax_linalg.ops import functions


def polar(a: ArrayLike, side: Literal["right", "left"] = "right") -> tuple[Array, Array]:
  """The polar decompositions of the matrices `a[..., m, n]`, like `scipy.linalg.polar`.

  Derivatives exist at full rank, and repeated singular values do them no harm.

  Args:
    a: matrices of any shape. One that holds NaN or Inf gives NaN.
    side: "right" for `a = u @ p`, or "left" for `a = p @ u`.

  Returns:
    `u`, shaped like `a`, with orthonormal columns or rows; and `p`, positive semidefinite.

  Example:
    >>> u, p = jax_linalg.polar(jnp.array([[-4.0, 0.0], [0.0, 1.0]]))
    >>> jnp.diag(u).tolist(), jnp.diag(p).tolist()
    ([-1.0, 1.0], [4.0, 1.0])
  """
  a = arguments.matrix("polar", a, square=False)
  if side not in ("right", "left"):
    raise ValueError(f"polar: `side` must be 'right' or 'left', not {side!r}")
  u, p = _polar(a, left=side == "left")
  return u, p


@functools.partial(jax.jit, static_argnames="left")
def _polar(a: Array, *, left: bool) -> list[Array]:
  return [x.astype(arguments.result_dtype(a)) for x in _factors(left, arguments.widen(a))]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _factors(left: bool, a: Array) -> tuple[Array, Array]:
  u, p = _KERNEL(a, left=left)
  return u, p


@_factors.defjvp
@standard_arithmetic()
def _factors_jvp(left: bool, primals: tuple[Array], tangents: tuple[Array]) -> Any:
  (a,), (da,) = primals, tangents
  u, p = _factors(left, a)
  if a.shape[-2] >= a.shape[-1]:
    du = _tall_tangent(a, u, da)
  else:
    du = adjoint(_tall_tangent(adjoint(a), adjoint(u), adjoint(da)))
  # P = A Uᴴ or Uᴴ A
  dp = da @ adjoint(u) + a @ adjoint(du) if left else adjoint(du) @ a + adjoint(u) @ da
  return (u, p), (du, (dp + adjoint(dp)) / 2)


def _tall_tangent(a: Array, u: Array, da: Array) -> Array:
  """dU = U Ω + (I - U Uᴴ) dA P⁻¹, where P Ω + Ω P = Uᴴ dA - dAᴴ U."""
  p, inside = adjoint(u) @ a, adjoint(u) @ da
  du = u @ _solve_lyapunov(p, inside - adjoint(inside))
  return du if a.shape[-2] == a.shape[-1] else du + (da - u @ inside) @ inverse(p)


def _solve_lyapunov(p: Array, rhs: Array) -> Array:
  """Solves P X + X P = rhs. Derivatives come from the equation, and not from the eigenvectors."""
  v, w = lax.linalg.eigh(lax.stop_gradient(p))
  sums = w[..., :, None] + w[..., None, :]

  def solve(_: object, c: Array) -> Array:
    return v @ (adjoint(v) @ c @ v / sums) @ adjoint(v)

  x: Array = lax.custom_linear_solve(
    lambda x: p @ x + x @ p, rhs, solve, lambda _, c: solve(_, c.mT).mT
  )
  return x


@standard_arithmetic()
def _plain(a: Array, *, left: bool) -> list[Array]:
  # LAPACK's SVD may never return from NaN or Inf.
  finite = jnp.isfinite(a).all(axis=(-2, -1), keepdims=True)
  w, values, vh = lax.linalg.svd(jnp.where(finite, a, 0), full_matrices=False)
  basis = w if left else adjoint(vh)
  p = basis * values[..., None, :] @ adjoint(basis)
  return [jnp.where(finite, x, jnp.nan) for x in (w @ vh, p / 2 + adjoint(p) / 2)]


def _results(a: Any, *, left: bool) -> list[tuple[Any, tuple[int, ...]]]:
  order = a.shape[-2 if left else -1]
  return [(a.dtype, a.shape[-2:]), (a.dtype, (order, order))]


_KERNEL = RoutedFunction(functions.POLAR, _results, _plain)
