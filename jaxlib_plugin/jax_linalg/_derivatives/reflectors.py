"""The derivatives of `hessenberg`, `tridiagonal` and `householder_product`.

They use the reflectors that were returned, and so follow the signs that the op chose.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, column, diagonal, identity_like, keep, offsets


def householder_product_jvp(a: Array, taus: Array, da: Array, dtaus: Array) -> Any:
  # Q = I - V U, where M U = S for S = D Vᴴ and M = I + (S V above its diagonal).
  v, u = _compact_form(a, taus)
  dv = keep(offsets(v) < 0, da[..., : v.shape[-1]])
  s, ds = (
    taus[..., None] * adjoint(v),
    dtaus[..., None] * adjoint(v) + taus[..., None] * adjoint(dv),
  )
  m, u = s @ v, u[..., : a.shape[-1]]
  rhs = ds[..., : a.shape[-1]] - keep(offsets(m) > 0, ds @ v + s @ dv) @ u
  du = lax.linalg.triangular_solve(m, rhs, left_side=True, unit_diagonal=True)
  return lax.linalg.householder_product(a, taus), -(dv @ u + v @ du)


def hessenberg_jvp(a: Array, da: Array) -> Any:
  packed, taus = lax.linalg.hessenberg(a)
  return (packed, taus), _reduction_tangents(keep(offsets(a) >= -1, packed), packed, taus, da)


def tridiagonal_jvp(a: Array, da: Array, *, lower: bool) -> Any:
  results = packed, _, _, taus = lax.linalg.tridiagonal(a, lower=lower)

  # The upper reduction is the lower one with rows and columns in reverse order.
  def orient(x: Array) -> Array:
    return x if lower else jnp.flip(x, range(a.ndim - 2, x.ndim))

  packed, taus, da = orient(packed), orient(taus), orient(da)
  t = _hermitian_from_lower(keep(offsets(a) >= -1, packed))
  dpacked, dtaus = _reduction_tangents(t, packed, taus, _hermitian_from_lower(da))
  dd, de = diagonal(dpacked.real), diagonal(dpacked.real[..., 1:, :-1])
  dpacked = jnp.where(offsets(a) > 0, da, dpacked)  # The other triangle passes through.
  return results, tuple(map(orient, (dpacked, dd, de, dtaus)))


def _hermitian_from_lower(a: Array) -> Array:
  half = keep(offsets(a) < 0, a) + keep(offsets(a) == 0, a) / 2
  return half + adjoint(half)


def _compact_form(a: Array, taus: Array) -> tuple[Array, Array]:
  """V and the upper trapezoidal U for which the product of the reflectors is I - V U."""
  # U = T Vᴴ with T⁻¹ = D⁻¹ + (VᴴV above its diagonal) and D = diag(τ) (Puglisi, 1992),
  # arranged so that τ may be zero.
  a = a[..., : taus.shape[-1]]
  v = keep(offsets(a) < 0, a) + identity_like(a)
  scaled = taus[..., None] * adjoint(v)
  return v, lax.linalg.triangular_solve(scaled @ v, scaled, left_side=True, unit_diagonal=True)


def _reduction_tangents(h: Array, packed: Array, taus: Array, da: Array) -> tuple[Array, Array]:
  """The tangents of `packed` and `taus` for H = Qᴴ A Q."""
  if h.shape[-1] <= 1:
    return da, jnp.zeros_like(taus)
  v, u = _compact_form(packed[..., 1:, :-1], taus)
  q = identity_like(h) - _pad(v @ u, (1, 0), (1, 0))
  b = adjoint(q) @ da @ q
  omega = _rotation(h, b)
  dh = keep(offsets(h) >= -1, b + h @ omega - omega @ h)

  # I - Q = V U is an LU factorisation with τ on the diagonal of U, so M = -V⁻¹ dQ = X U + dU, where
  # X = V⁻¹ dV is strictly lower triangular. X does not depend on the last τ, which may be zero.
  dq = (q @ omega)[..., 1:, 1:]
  m = lax.linalg.triangular_solve(v, -dq, left_side=True, lower=True, unit_diagonal=True)
  x = _pad(lax.linalg.triangular_solve(u[..., :-1, :-1], m[..., :-1]), (0, 0), (0, 1))
  x = keep(offsets(x) < 0, x)
  dv = keep(offsets(x) < 0, v @ x)
  return dh + _pad(dv, (1, 0), (0, 1)), diagonal(m - x @ u)


def _rotation(h: Array, b: Array) -> Array:
  """The skew-Hermitian Ω = Qᴴ dQ that keeps dH = B + H Ω - Ω H Hessenberg, its subdiagonal real."""
  n = h.shape[-1]
  rows, subdiagonal = jnp.arange(n)[:, None], diagonal(h[..., 1:, :-1]).real[..., None, :]

  # The first column of Ω is zero. The unknown part of column j + 1 enters column j of dH only as
  # -ωⱼ₊₁ hⱼ₊₁,ⱼ, and must cancel the rest.
  def next_column(omega: Array, j: Array) -> tuple[Array, None]:
    rest = column(b, j) + h @ column(omega, j) - omega @ column(h, j)
    # A quarter of z - z̄, since the diagonal is added twice.
    half = keep(rows > j + 1, rest) + keep(rows == j + 1, rest - rest.conj()) / 4
    half = half / column(subdiagonal, j) * (j + 1 == rows.T).astype(h.dtype)
    return omega + half - adjoint(half), None

  steps = n - 1 if jnp.iscomplexobj(h) else n - 2
  return lax.scan(next_column, jnp.zeros_like(b), jnp.arange(steps))[0]


def _pad(a: Array, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
  widths = [(0, 0, 0)] * (a.ndim - 2) + [(*rows, 0), (*columns, 0)]
  return lax.pad(a, a.dtype.type(0), widths)
