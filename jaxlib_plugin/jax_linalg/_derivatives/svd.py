"""The derivative of the SVD, where JAX has none: full matrices, and explicit shardings."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, diagonal, differences, keep, offsets
from jax_linalg._jax import autodiff as compat
from jax_linalg._plugin import failure


def svd_jvp(stock: Callable[[], Any], a: Array, da: Array, **params: Any) -> Any:
  if not params["compute_uv"] or params["subset_by_index"] is not None:
    return stock()
  if not compat.has_explicit_axes(a):
    try:
      return stock()
    except NotImplementedError as error:
      failure.reraise_interruption(error)
  s, u, vh = lax.linalg.svd_p.bind(a, **params)
  k, v = s.shape[-1], adjoint(vh)
  u1, v1 = u[..., :k], v[..., :k]

  # P = U₁ᴴ dA V₁ = Ωᵤ S + dS - S Ωᵥ for the skew-Hermitian Ωᵤ = U₁ᴴ dU₁ and Ωᵥ = V₁ᴴ dV₁.
  # Off the diagonal, P + Pᴴ gives their sum and P - Pᴴ their difference. On it only the difference
  # is determined, and as in JAX the whole change of phase goes to U.
  p = adjoint(u1) @ da @ v1
  off, sums = offsets(p) != 0, s[..., None, :] + s[..., :, None]
  common = keep(off, p + adjoint(p)) / jnp.where(off, 2 * differences(s), 1)
  opposite = (p - adjoint(p)) / jnp.where(off | (sums != 0), 2 * sums, 1)
  du = _vectors_tangent(u, s, common + opposite + keep(~off, opposite), da @ v1)
  dv = _vectors_tangent(v, s, common - keep(off, opposite), adjoint(da) @ u1)
  return (s, u, vh), (diagonal(p.real), du, adjoint(dv))


def _vectors_tangent(u: Array, s: Array, omega: Array, image: Array) -> Array:
  """The tangent of U = [U₁ U₂], given Ω = U₁ᴴ dU₁ and the image dA V₁."""
  k = s.shape[-1]
  u1, u2 = u[..., :k], u[..., k:]
  if u.shape[-2] == k:
    return u1 @ omega
  # dU₁ = U₁ Ω + (I - U₁ U₁ᴴ) dA V₁ S⁻¹
  outside = (image - u1 @ (adjoint(u1) @ image)) / s[..., None, :]
  du1 = u1 @ omega + outside
  if u.shape[-1] == k:
    return du1
  # U₂ turns just enough to stay orthogonal to U₁, and not within its own span: dU₂ = -U₁ dU₁ᴴ U₂.
  return jnp.concatenate([du1, -u1 @ (adjoint(outside) @ u2)], axis=-1)
