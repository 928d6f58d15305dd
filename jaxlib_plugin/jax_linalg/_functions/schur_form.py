"""The triangular Schur form of one matrix, real or complex."""

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint


class SchurForm:
  """A = Z T Zᴴ, with a complex triangular T. The real eigenvalues of a real A stay exactly real.

  For a real A, Z = Q G stays in two factors, so that its products are real. Q is that of the real
  Schur form, and G rotates each of its diagonal blocks [[a, b], [c, a]] by
  [[cos, i sin], [i sin, cos]], whose first column is the eigenvector for a + i √(-b c).
  """

  def __init__(self, a: Array) -> None:
    finite = jnp.isfinite(a).all()  # LAPACK may never return otherwise.
    t, self._q = lax.linalg.schur(jnp.where(finite, a, 0))
    self._is_real = not jnp.iscomplexobj(a)
    if self._is_real:
      b, c = (jnp.pad(_superdiagonal(x), (0, 1)) for x in (t, t.T))
      starts_pair = c != 0
      size = jnp.where(starts_pair, abs(b) + abs(c), 1)
      cosine = jnp.where(starts_pair, jnp.sign(b) * jnp.sqrt(abs(b) / size), 1)
      self._cosine, self._sine = cosine * jnp.roll(cosine, 1), jnp.sqrt(abs(c) / size)
      t = jnp.triu(self._rotated(t, 1))
    self.t = jnp.where(finite, t, jnp.nan)

  def to_schur_basis(self, x: Array) -> Array:
    """Zᴴ X Z, for X of A's dtype."""
    x = adjoint(self._q) @ x @ self._q
    return self._rotated(x, 1) if self._is_real else x

  def from_schur_basis(self, y: Array) -> Array:
    """Z Y Zᴴ. A caller that reads only its real part pays for no more."""
    q = self._q
    if not self._is_real:
      return q @ y @ adjoint(q)
    y = self._rotated(y, -1)
    return lax.complex(q @ y.real @ q.T, q @ y.imag @ q.T)

  def vectors(self) -> Array:
    """Z"""
    return self._rotated_columns(self._q, 1) if self._is_real else self._q

  def _rotated(self, x: Array, sign: int) -> Array:
    """Gᴴ X G, or with a negative sign G X Gᴴ."""
    return self._rotated_columns(self._rotated_columns(x, sign).T, -sign).T

  def _rotated_columns(self, x: Array, sign: int) -> Array:
    sine = sign * self._sine
    partners = jnp.roll(x, -1, 1) * sine + jnp.roll(x * sine, 1, 1)
    return x * self._cosine + partners * 1j


def _superdiagonal(a: Array) -> Array:
  return a.ravel()[1 :: a.shape[0] + 1]
