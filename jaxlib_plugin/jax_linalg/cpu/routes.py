"""Where stock JAX is faster on CPU."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._platforms import Platform


def stock_is_faster(
  op: str, shapes: Sequence[tuple[int, ...]], dtype: np.dtype, batch: int, platform: Platform
) -> str | None:
  """The reason to leave `batch` operands of these shapes to stock JAX, if there is one."""
  n = max(shapes[0])
  if op != "tridiagonal_solve" and op != "lu_pivots_to_permutation" and n > min(12 * batch, 128):
    return "faster at this size and batch"
  return None
