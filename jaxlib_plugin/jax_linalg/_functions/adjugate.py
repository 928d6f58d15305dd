"""The adjugate, det(A) A⁻¹, and its derivative. Nothing is divided by a pivot, so any rank will do.

See Stewart, "On the adjugate matrix", Linear Algebra Appl. 283, 1998.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, standard_arithmetic
from jax_linalg._functions.linear_maps import self_transposed
from jax_linalg._functions.powers_of_two import exponent_of, product, times_two_to_the, two_to_the

# A smaller block of an equilibrated matrix has too few pivots for their product to underflow.
_LEAST_RESCALED_ORDER = 8


def lu_with_sign(a: Array) -> tuple[Array, Array, Array]:
  """The factors of P A = L U, the permutation, and det P."""
  lu, pivots, permutation = lax.linalg.lu(a)
  exchanges = (pivots != jnp.arange(a.shape[-1], dtype=pivots.dtype)).sum(-1)
  return lu, permutation, (1 - 2 * (exchanges % 2)).astype(a.dtype)


@standard_arithmetic()
def adjugate(a: Array) -> Array:
  n = a.shape[-1]
  if n in (0, 1):
    return jnp.ones_like(a)
  if n == 2:
    return a[..., ::-1, ::-1].mT * jnp.array([[1, -1], [-1, 1]], a.dtype)
  if n == 3:

    def shifted(rows: int, columns: int) -> Array:
      return jnp.roll(a, (-rows, -columns), axis=(-2, -1))

    return (shifted(1, 1) * shifted(2, 2) - shifted(1, 2) * shifted(2, 1)).mT
  return _by_factoring(a)


@jax.custom_jvp
@standard_arithmetic()
def _by_factoring(a: Array) -> Array:
  n = a.shape[-1]
  if not isinstance(n, int):  # The recursion below needs to know when to stop.
    v, values, uh, phase = _svd_with_phase(a)
    others = _product_where(~jnp.eye(n, dtype=bool), values[..., None, :])
    return phase * (v * others[..., None, :] @ uh)
  # adj A = det(P) adj(U) L⁻¹ P
  lu, permutation, sign = lu_with_sign(a)
  p = (permutation[..., None] == jnp.arange(n, dtype=permutation.dtype)) * sign[..., None, None]
  rest = lax.linalg.triangular_solve(lu, p, left_side=True, lower=True, unit_diagonal=True)
  return _of_upper_triangle(jnp.triu(lu)) @ rest


@_by_factoring.defjvp
def _by_factoring_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  (a,), (da,) = primals, tangents
  return _by_factoring(a), self_transposed(lambda e: _derivative(a, e.mT), da.mT)


@jax.custom_jvp
@standard_arithmetic()
def _derivative(a: Array, da: Array) -> Array:
  # At Σ along F, the derivative is diag(Σⱼ gᵢⱼ fⱼⱼ) - G ∘ F, where gᵢⱼ is the product of all
  # singular values but σᵢ and σⱼ, and gᵢᵢ = 0.
  v, values, uh, phase = _svd_with_phase(a)
  same = jnp.eye(a.shape[-1], dtype=bool)
  g = ~same * _product_where(~(same[:, None] | same), values[..., None, None, :])
  f = uh @ da @ v
  inner = same * (g * (same * f).sum(-2, keepdims=True)).sum(-1, keepdims=True) - g * f
  return phase * (v @ inner @ uh)


@_derivative.defjvp
@standard_arithmetic()
def _derivative_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
  """Singular vectors have no derivative where their values repeat, so this does without them."""
  (a, e), (da, de) = primals, tangents
  same = jnp.eye(a.shape[-1], dtype=bool)

  def by_rows(a: Array) -> Array:
    # Column j of the adjugate is linear in each row of A but the jth, on which it does not depend.
    replaced = jnp.where(same[:, :, None], e[..., None, :, :], a[..., None, :, :])
    return jnp.where(same[:, None, :], 0, _by_factoring(replaced)).sum(-3)

  change = self_transposed(lambda de: _derivative(a, de.mT), de.mT)
  return _derivative(a, e), jax.jvp(by_rows, (a,), (da,))[1] + change


def _of_upper_triangle(u: Array) -> Array:
  """For U = R T C, where diagonal powers of two equilibrate T, it is adj(C) adj(T) adj(R)."""
  most = jnp.finfo(u.dtype).maxexp - 8  # This leaves room for the entries of adj T.
  exponents = exponent_of(u)
  columns = exponents.max(-2, keepdims=True).clip(-most, most)
  rows = jnp.where(u == 0, -most, exponents - columns).max(-1, keepdims=True).clip(-most)
  x, _, exponent = _by_halves(u * two_to_the(-rows, u.dtype) * two_to_the(-columns, u.dtype))
  exponent += (rows + columns.mT).sum(-2, keepdims=True, dtype=jnp.int32)
  return times_two_to_the(x * two_to_the(-rows.mT, u.dtype), exponent - columns.mT)


def _by_halves(t: Array) -> tuple[Array, Array, Array]:
  """The adjugate and the determinant of upper triangular T, both over 2ᵉ, and e.

  The last two are 1×1 matrices.
  """
  n = t.shape[-1]
  if n <= 3:
    x = adjugate(t)
    det = x[..., :1, :1] * t[..., :1, :1]
    return x, det, jnp.zeros_like(det, jnp.int32)
  if n % 2:  # A last row and column of the identity change neither.
    padded = jnp.pad(t, [(0, 0)] * (t.ndim - 2) + [(0, 1)] * 2)
    x, det, exponent = _by_halves(padded + jnp.diag(jnp.arange(n + 1) == n))
    return x[..., :n, :n], det, exponent
  # adj [[A, B], [0, D]] = [[det(D) adj A, -adj(A) B adj D], [0, det(A) adj D]]. Both halves go in
  # one batch, so that the program grows with log n.
  half = n // 2
  halves = jnp.stack([t[..., :half, :half], t[..., half:, half:]], axis=-3)
  adjugates, dets, exponents = _by_halves(halves)
  if half >= _LEAST_RESCALED_ORDER:
    size = jnp.maximum(exponent_of(adjugates).max((-2, -1), keepdims=True), exponent_of(dets))
    adjugates, dets = times_two_to_the(adjugates, -size), times_two_to_the(dets, -size)
    exponents += size
  (x, y), (det_a, det_d) = jnp.unstack(adjugates, axis=-3), jnp.unstack(dets, axis=-3)
  top = jnp.concatenate([det_d * x, -(x @ t[..., :half, half:] @ y)], axis=-1)
  bottom = jnp.concatenate([jnp.zeros_like(y), det_a * y], axis=-1)
  whole = jnp.concatenate([top, bottom], axis=-2)
  return whole, det_a * det_d, exponents.sum(-3, dtype=jnp.int32)


def _svd_with_phase(a: Array) -> tuple[Array, Array, Array, Array]:
  """V, Σ, Uᴴ and φ = det(U Vᴴ), from A = U Σ Vᴴ. Then adj A = φ V adj(Σ) Uᴴ."""
  u, values, vh = lax.linalg.svd(a, full_matrices=False)
  lu, _, sign = lu_with_sign(u @ vh)
  phase = sign * jnp.diagonal(lu, axis1=-2, axis2=-1).prod(-1)
  return adjoint(vh), values, adjoint(u), phase[..., None, None]


def _product_where(mask: Array, values: Array) -> Array:
  return product(jnp.where(mask, values, 1))
