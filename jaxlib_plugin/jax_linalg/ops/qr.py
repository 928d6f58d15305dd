"""A = Q R, and the pieces that it is made of."""

from jax_linalg.ops import workloads
from jax_linalg.ops.op import Op
from jax_linalg.ops.problem import Shape, Unsupported


def _qr_flags(
  a: Shape, *, pivoting: bool, full_matrices: bool, use_magma: bool | None = None
) -> dict[str, bool]:
  # The kernel reads `full_matrices` from the shape of R.
  if use_magma:
    raise Unsupported("MAGMA was asked for")
  return {"compute_q": True, "pivoting": pivoting}


def _ormqr_flags(
  a: Shape, taus: Shape, c: Shape, *, left: bool, transpose: bool
) -> dict[str, bool]:
  if taus[-1] > min(a[-2:]):
    raise Unsupported("more taus than reflectors")
  return {"left": left, "transpose": transpose}


QR = Op("qr", _qr_flags, optional_outputs=("compute_q",))
GEQRF = Op("geqrf")
HOUSEHOLDER_PRODUCT = Op("householder_product")
ORMQR = Op("ormqr", _ormqr_flags, workload=workloads.of_system)
