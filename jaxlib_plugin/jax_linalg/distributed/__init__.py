"""Transforms and factorisations of one array that is too large for a device.

Each function takes an optional `sharding=`, a `NamedSharding`. It is needed only where tracing
hides the operand's, as it does on a mesh with Auto axes.
"""

import jax

from jax_linalg._jax import versions as _versions

if not _versions.CAN_DISTRIBUTE:
  raise ImportError(f"jax_linalg.distributed needs jax 0.10.2 or newer, not {jax.__version__}")

from jax_linalg.distributed._cholesky import cholesky
from jax_linalg.distributed._fft import fftn, ifftn, irfftn, rfftn
from jax_linalg.distributed._triangular import cho_solve, solve_triangular
from jax_linalg.distributed._tsqr import lstsq, qr, svd

__all__ = [
  "cho_solve",
  "cholesky",
  "fftn",
  "ifftn",
  "irfftn",
  "lstsq",
  "qr",
  "rfftn",
  "solve_triangular",
  "svd",
]
