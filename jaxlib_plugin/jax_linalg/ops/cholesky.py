"""A = L Lᴴ."""

from jax_linalg.ops.op import Op

CHOLESKY = Op("cholesky", triangle_read=lambda flags: "lower", stock_is_plain_hlo=True)
