"""The data of a Riccati equation, and its terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax import Array

from jax_linalg._derivatives.algebra import adjoint, hermitian_part
from jax_linalg._functions.linear_systems import inverse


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
    xe = x if e is None else x @ e
    if discrete:
      xa, exe = x @ a, xe if e is None else adjoint(e) @ xe
      return adjoint(a) @ xa - exe + q, adjoint(b) @ xa + adjoint(s), adjoint(b) @ (x @ b) + r
    axe = adjoint(a) @ xe
    return axe + adjoint(axe) + q, adjoint(b) @ xe + adjoint(s), r

  def over_e(self, x: Array) -> Array:
    """X E⁻¹"""
    return x if self.e is None else x @ inverse(self.e)

  def between_inverses_of_e(self, y: Array) -> Array:
    """E⁻ᴴ Y E⁻¹, for Hermitian Y."""
    return y if self.e is None else hermitian_part(self.over_e(adjoint(self.over_e(y))))
