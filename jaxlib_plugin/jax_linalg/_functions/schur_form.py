"""The triangular Schur form of one matrix, real or complex."""

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint


def triangular_schur(a: Array) -> tuple[Array, Array]:
  """Complex T and Z with A = Z T Zᴴ. The real eigenvalues of a real matrix stay exactly real."""
  finite = jnp.isfinite(a).all()  # LAPACK may never return otherwise.
  t, z = lax.linalg.schur(jnp.where(finite, a, 0))
  if not jnp.iscomplexobj(a):
    t, z = _split_pairs(t, z)
  return jnp.where(finite, t, jnp.nan), z


def _split_pairs(t: Array, z: Array) -> tuple[Array, Array]:
  """Rotates each diagonal block [[a, b], [c, a]] of a real form by [[cos, i sin], [i sin, cos]].

  Its first column is then the block's eigenvector for a + i √(-b c).
  """
  b, c = (jnp.pad(_superdiagonal(x), (0, 1)) for x in (t, t.T))
  starts_pair = c != 0
  size = jnp.where(starts_pair, abs(b) + abs(c), 1)
  sine = jnp.sqrt(abs(c) / size)
  cosine = jnp.where(starts_pair, jnp.sign(b) * jnp.sqrt(abs(b) / size), 1)

  def rotate_columns(x: Array) -> Array:
    partners = jnp.roll(x, -1, 1) * sine + jnp.roll(x * sine, 1, 1)
    return x * (cosine * jnp.roll(cosine, 1)) + partners * 1j

  return jnp.triu(adjoint(rotate_columns(adjoint(rotate_columns(t))))), rotate_columns(z)


def _superdiagonal(a: Array) -> Array:
  return a.ravel()[1 :: a.shape[0] + 1]
