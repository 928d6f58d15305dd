"""A = L Lᴴ."""

from jax_linalg.ops.op import Op

CHOLESKY = Op("cholesky")
