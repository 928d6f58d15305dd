"""A = U Σ Vᴴ."""

from typing import Any

from jax_linalg.ops.op import Op, Shape, check_default_method


def _flags(
  a: Shape,
  *,
  full_matrices: bool,
  compute_uv: bool,
  subset_by_index: tuple[int, int] | None,
  algorithm: Any = None,
) -> dict[str, bool]:
  # The kernel reads `full_matrices` from the shapes of U and Vᴴ.
  check_default_method(algorithm, subset_by_index, min(a[-2:]))
  return {"compute_uv": compute_uv}


SVD = Op(
  "svd", _flags, optional_outputs=(None, "compute_uv", "compute_uv"), stock_needs_finite=True
)
