"""A = L Lᴴ."""

from jax_linalg.ops.op import Op

CHOLESKY = Op("cholesky", stock_is_plain_hlo=True)
