"""When corrections from an accurate residual show that a solution is right."""

import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.algebra import norm


def relative_size(step: Array, magnitudes: Array, to_callers_units: Array | int) -> Array:
  """That of a correction, in the solver's units or in the caller's, whichever is larger."""
  sizes = [(norm(step * units), norm(magnitudes * units)) for units in (1, to_callers_units)]
  return jnp.maximum(*(jnp.where(error == 0, 0, error / whole) for error, whole in sizes))


def is_right(correction: Array, earlier: Array, rounding: float) -> Array:
  """Given the last two relative corrections, and the ε of the caller's dtype.

  A small one leaves an error that is far smaller still. Where rounding keeps them from vanishing,
  they show how many digits are right, and three are enough.
  """
  eps = float(jnp.finfo(correction.dtype).eps)
  has_stalled = (4 * correction > earlier) & (earlier <= eps**0.22)
  return correction <= jnp.where(has_stalled, eps**0.22, max(eps ** (2 / 3), rounding / 16))
