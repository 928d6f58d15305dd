"""The derivative of the Schur form A = Z T Zᴴ.

With B = Zᴴ dA Z and the skew-Hermitian Ω = Zᴴ dZ, dT = B + T Ω - Ω T. Below the diagonal blocks dT
must vanish, which is a Sylvester equation for that part of Ω. Within a real 2 x 2 block, Ω keeps
the diagonal entries equal. The phases of complex vectors are free, and Ω leaves them alone.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import (
  adjoint,
  diagonal,
  differences,
  identity_like,
  keep,
  offsets,
)
from jax_linalg._derivatives.sylvester import solve_triangular_sylvester


def schur_jvp(a: Array, da: Array, *, compute_schur_vectors: bool, **params: Any) -> Any:
  t, z = lax.linalg.schur_p.bind(a, compute_schur_vectors=True, **params)
  b = adjoint(z) @ da @ z
  # The lower left entry of each 2 x 2 block, and all that is below the blocks.
  corners = (offsets(t) == -1) & (t != 0)
  below = (offsets(t) < 0) & ~corners
  lower = _solve_below(t, corners, below, keep(below, -b))
  omega = lower - adjoint(lower)
  if not jnp.iscomplexobj(t):
    omega += _standardising_rotations(t, corners, b + _commutator(t, omega))
  dt = keep(~below, b + _commutator(t, omega))
  return ((t, z), (dt, z @ omega)) if compute_schur_vectors else ((t,), (dt,))


def _commutator(x: Array, y: Array) -> Array:
  return x @ y - y @ x


def _is_rounding(x: Array, t: Array) -> Array:
  """Where `x` is lost in the error of T. To divide by it would give finite nonsense."""
  largest = jnp.abs(t).max((-2, -1), keepdims=True, initial=0)
  return jnp.abs(x) <= 8 * t.shape[-1] ** 0.5 * jnp.finfo(t.dtype).eps * largest


def _solve_below(t: Array, corners: Array, below: Array, rhs: Array) -> Array:
  """The L that is zero except `below`, and there solves T L - L T = rhs. NaN at a repeat."""
  is_real, fixed = not jnp.iscomplexobj(t), lax.stop_gradient(t)
  g = _triangularising_rotations(fixed, corners) if is_real else None
  s = fixed if g is None else keep(offsets(t) >= 0, adjoint(g) @ fixed @ g)
  repeats = (below & _is_rounding(differences(diagonal(s)), fixed)).any((-2, -1), keepdims=True)

  def solve(mask: Array, c: Array) -> Array:
    if g is None:
      y = solve_triangular_sylvester(s, -s, c, mask)
    else:
      y = (g @ solve_triangular_sylvester(s, -s, adjoint(g) @ c @ g, mask) @ adjoint(g)).real
    return keep(mask, jnp.where(repeats, jnp.nan, y))

  # Tᵀ L - L Tᵀ = C is the same equation in Lᵀ and -Cᵀ, above the blocks.
  lower: Array = lax.custom_linear_solve(
    lambda y: keep(below, _commutator(t, y)),
    rhs,
    lambda _, c: solve(below, c),
    lambda _, c: solve(below.mT, -c.mT).mT,
  )
  return lower


def _triangularising_rotations(t: Array, corners: Array) -> Array:
  """The block diagonal unitary G for which Gᴴ T G is triangular."""
  # As bc < 0, the block [[a, b], [c, a]] has the eigenvector (√|b|, i √|c|).
  b, c = jnp.abs(t.mT), jnp.abs(t)
  sines = keep(corners, jnp.sqrt(c / jnp.where(corners, b + c, 1)))
  cosines = keep(corners, jnp.sqrt(b / jnp.where(corners, b + c, 1)))
  in_block = (corners | corners.mT).any(-1, keepdims=True)
  on_diagonal = jnp.where(in_block, (cosines + cosines.mT).sum(-1, keepdims=True), 1)
  return lax.complex(on_diagonal * identity_like(t), sines + sines.mT)


def _standardising_rotations(t: Array, corners: Array, dt: Array) -> Array:
  """What to add to Ω so that `dt` has equal diagonal entries in each block. NaN at a normal one."""
  # Turning [[a, b], [c, a]] by θ adds θ (b + c) to its first diagonal entry and takes it from the
  # second.
  sums = t + t.mT
  divisors = jnp.where(corners, jnp.where(_is_rounding(sums, t), jnp.nan, -2 * sums), 1)
  angles = keep(corners, differences(diagonal(dt))) / divisors
  return angles - angles.mT
