"""When corrections from an accurate residual show that a solution is right."""

import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.algebra import norm


def relative_size(step: Array, magnitudes: Array, to_callers_units: Array | int) -> Array:
  """That of a correction, in the solver's units or in the caller's, whichever is larger."""
  sizes = [(norm(step * units), norm(magnitudes * units)) for units in (1, to_callers_units)]
  return jnp.maximum(*(jnp.where(error == 0, 0, error / whole) for error, whole in sizes))


def is_right(correction: Array, earlier: Array, is_last_chance: Array, rounding: float) -> Array:
  """Given the last two relative corrections, and the ε of the caller's dtype.

  A small one leaves an error that is far smaller still. Where rounding keeps them from vanishing,
  they show how many digits are right, and at the last chance three are enough.
  """
  eps = float(jnp.finfo(correction.dtype).eps)
  has_few_digits = is_last_chance & (jnp.maximum(correction, earlier) <= eps**0.22)
  return has_few_digits | (correction <= max(eps ** (2 / 3), rounding / 16))
