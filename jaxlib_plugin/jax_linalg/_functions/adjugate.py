"""The adjugate, det(A) A⁻¹, and its derivative. Nothing is divided by a pivot, so any rank will do.

See Stewart, "On the adjugate matrix", Linear Algebra Appl. 283, 1998.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, standard_arithmetic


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
  return _of_upper_triangle(lu)[0] @ rest


@_by_factoring.defjvp
@standard_arithmetic()
def _by_factoring_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  # At Σ along F, the derivative is diag(Σⱼ gᵢⱼ fⱼⱼ) - G ∘ F, where gᵢⱼ is the product of all
  # singular values but σᵢ and σⱼ, and gᵢᵢ = 0.
  (a,), (da,) = primals, tangents
  v, values, uh, phase = _svd_with_phase(a)
  same = jnp.eye(a.shape[-1], dtype=bool)
  g = ~same * _product_where(~(same[:, None] | same), values[..., None, None, :])
  f = uh @ da @ v
  inner = same * (g * (same * f).sum(-2, keepdims=True)).sum(-1, keepdims=True) - g * f
  return _by_factoring(a), phase * (v @ inner @ uh)


def _of_upper_triangle(t: Array) -> tuple[Array, Array]:
  """The adjugate and the determinant, the latter as a 1×1 matrix."""
  n = t.shape[-1]
  if n == 1:
    return jnp.ones_like(t), t
  if n % 2:  # A last row and column of the identity change neither.
    padded = jnp.pad(t, [(0, 0)] * (t.ndim - 2) + [(0, 1)] * 2)
    x, det = _of_upper_triangle(padded + jnp.diag(jnp.arange(n + 1) == n))
    return x[..., :n, :n], det
  # adj [[A, B], [0, D]] = [[det(D) adj A, -adj(A) B adj D], [0, det(A) adj D]]. Both halves go in
  # one batch, so that the program grows with log n.
  half = n // 2
  halves = jnp.stack([t[..., :half, :half], t[..., half:, half:]], axis=-3)
  (x, y), (det_a, det_d) = (jnp.unstack(z, axis=-3) for z in _of_upper_triangle(halves))
  top = jnp.concatenate([det_d * x, -(x @ t[..., :half, half:] @ y)], axis=-1)
  bottom = jnp.concatenate([jnp.zeros_like(y), det_a * y], axis=-1)
  return jnp.concatenate([top, bottom], axis=-2), det_a * det_d


def _svd_with_phase(a: Array) -> tuple[Array, Array, Array, Array]:
  """V, Σ, Uᴴ and φ = det(U Vᴴ), from A = U Σ Vᴴ. Then adj A = φ V adj(Σ) Uᴴ."""
  u, values, vh = lax.linalg.svd(a, full_matrices=False)
  lu, _, sign = lu_with_sign(u @ vh)
  phase = sign * jnp.diagonal(lu, axis1=-2, axis2=-1).prod(-1)
  return adjoint(vh), values, adjoint(u), phase[..., None, None]


def _product_where(mask: Array, values: Array) -> Array:
  return jnp.where(mask, values, 1).prod(-1)
