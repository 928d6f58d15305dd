"""One choice of signs and phases for vectors, whichever implementation has computed them."""

from typing import Any

import jax.numpy as jnp
import numpy as np

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def settling(columns: Any) -> Any:
  """For each column, the factor of modulus one that makes a fixed weighted sum of it positive.

  Making the largest entry positive would leave the choice to rounding wherever symmetry gives two
  such entries. These weights have no pattern that a vector is likely to be orthogonal to.
  """
  rows = np.arange(1, columns.shape[-2] + 1)[:, None]
  weights = np.array(rows**2 * _GOLDEN_RATIO % 1 + 0.1, columns.dtype, ndmin=columns.ndim)
  sums = (columns * weights).sum(-2, keepdims=True)
  return jnp.where(abs(sums) > 0, jnp.sign(sums).conj(), jnp.ones_like(sums))
