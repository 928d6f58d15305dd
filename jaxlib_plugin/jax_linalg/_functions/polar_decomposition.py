"""`polar`."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, hermitian_part, offsets, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.determinant import det
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg._functions.linear_systems import inverse
from jax_linalg._functions.solver import Loop, solver
from jax_linalg.ops import functions


def polar(
  a: ArrayLike, side: Literal["right", "left"] = "right", *, proper: bool = False
) -> tuple[Array, Array]:
  """The polar decompositions of the matrices `a[..., m, n]`, like `scipy.linalg.polar`.

  Derivatives exist at full rank, and repeated singular values do them no harm.

  Args:
    a: matrices of any shape. One that holds NaN or Inf gives NaN.
    side: "right" for `a = u @ p`, or "left" for `a = p @ u`.
    proper: whether `u` is to be the nearest rotation, for real square `a`. Where det(a) < 0, the
      eigenvalue of `p` that is least in magnitude is then negative. Derivatives exist as long as
      no two eigenvalues of `p` sum to zero, and so also for points in a plane.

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
  if proper and (jnp.iscomplexobj(a) or a.shape[-2] != a.shape[-1]):
    raise ValueError(f"polar: `proper` needs a real square `a`, not {a.dtype} {a.shape}")
  u, p = _polar(a, left=side == "left", proper=bool(proper))
  return u, p


@functools.partial(jax.jit, static_argnames=("left", "proper"))
def _polar(a: Array, *, left: bool, proper: bool) -> list[Array]:
  return [x.astype(arguments.result_dtype(a)) for x in _factors(left, proper, arguments.widen(a))]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _factors(left: bool, proper: bool, a: Array) -> tuple[Array, Array]:
  if proper:
    return _with_rotation(a, left)
  u, p = _KERNEL(a, left=left)
  return u, p


@standard_arithmetic()
def _with_rotation(a: Array, left: bool) -> tuple[Array, Array]:
  (u,) = _NEAREST_ROTATION(a)
  return u, hermitian_part(a @ u.mT if left else u.mT @ a)


def _nearest_rotation(loop: Loop[Any], a: Array) -> Array:
  """Kabsch's method: a reflection is undone along the weakest singular direction."""
  finite = jnp.isfinite(a).all()
  w, _, vh = lax.linalg.svd(jnp.where(finite, a, 0))
  u = w @ vh
  rotation = jnp.where(det(u) < 0, u - 2 * w[:, -1:] * vh[-1], u)
  return jnp.where(finite, rotation, jnp.nan)


@_factors.defjvp
@standard_arithmetic()
def _factors_jvp(left: bool, proper: bool, primals: tuple[Array], tangents: tuple[Array]) -> Any:
  (a,), (da,) = primals, tangents
  u, p = _factors(left, proper, a)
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
  du = u @ _solve_in_eigenbasis(p, inside - adjoint(inside))
  return du if a.shape[-2] == a.shape[-1] else du + (da - u @ inside) @ inverse(p)


def _solve_in_eigenbasis(p: Array, rhs: Array) -> Array:
  """Solves P X + X P = rhs for skew rhs. Derivatives come from this, not from eigenvectors."""
  v, w = lax.linalg.eigh(lax.stop_gradient(p))
  sums = w[..., :, None] + w[..., None, :]
  if not jnp.iscomplexobj(p):  # X is then zero on this diagonal, even where w is.
    sums = jnp.where(offsets(p) == 0, jnp.inf, sums)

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
  return [jnp.where(finite, x, jnp.nan) for x in (w @ vh, hermitian_part(p))]


def _results(a: Any, *, left: bool) -> list[tuple[Any, tuple[int, ...]]]:
  order = a.shape[-2 if left else -1]
  return [(a.dtype, a.shape[-2:]), (a.dtype, (order, order))]


_KERNEL = RoutedFunction(functions.POLAR, _results, _plain)
_NEAREST_ROTATION = solver("nearest_rotation", _nearest_rotation, (2,))
