"""The data of a Riccati equation, and its terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.algebra import adjoint, hermitian_part
from jax_linalg._functions.linear_systems import inverse, solve


class Plant(NamedTuple):
  a: Array
  b: Array
  r: Array
  s: Array
  e: Array | None
  q: Array

  @staticmethod
  def of(arrays: Sequence[Array]) -> "Plant":
    """From the fields that are not None. It takes the Hermitian parts of the costs."""
    a, b, r, s, *e, q = arrays
    return Plant(a, b, hermitian_part(r), s, e[0] if e else None, hermitian_part(q))

  def terms(self, x: Any, discrete: bool) -> tuple[Any, Any, Any]:
    """F, C and W, for which the residual is F - Cᴴ W⁻¹ C and the gain is W⁻¹ C.

    X is an array or an `Extended`, and so are the terms that depend on it.
    """
    a, b, r, s, e, q = self
    n, ab, xe = a.shape[-1], jnp.concatenate([a, b], -1), x if e is None else x @ e
    products = adjoint(ab) @ (x @ ab if discrete else xe)
    corner, coupling = products[..., :n, :n], products[..., n:, :n] + adjoint(s)
    if not discrete:
      return corner + adjoint(corner) + q, coupling, r
    exe = xe if e is None else adjoint(e) @ xe
    return corner - exe + q, coupling, products[..., n:, n:] + r

  def residual_and_gain(self, x: Array, discrete: bool) -> tuple[Array, Array]:
    free, coupling, weight = self.terms(x, discrete)
    gain = solve(weight, coupling)
    return hermitian_part(free - adjoint(coupling) @ gain), gain

  def over_e(self, x: Array) -> Array:
    """X E⁻¹"""
    return x if self.e is None else x @ inverse(self.e)

  def between_inverses_of_e(self, y: Array) -> Array:
    """E⁻ᴴ Y E⁻¹, for Hermitian Y."""
    return y if self.e is None else hermitian_part(self.over_e(adjoint(self.over_e(y))))
