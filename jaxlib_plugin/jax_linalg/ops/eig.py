"""A V = V Λ, and the forms on the way to it: A = Q H Qᴴ (Hessenberg) and A = Z T Zᴴ (Schur)."""

from typing import Any

from jax_linalg.ops.op import Op, Shape, Unsupported, check_default_method


def _schur_flags(
  a: Shape, *, compute_schur_vectors: bool, sort_eig_vals: bool, select_callable: Any
) -> dict[str, bool]:
  if sort_eig_vals:
    raise Unsupported("sorted eigenvalues were asked for")
  return {"compute_vectors": compute_schur_vectors}


def _eig_flags(
  a: Shape,
  *,
  compute_left_eigenvectors: bool,
  compute_right_eigenvectors: bool,
  enable_eigvec_derivs: bool = False,
  implementation: Any = None,
  use_magma: bool | None = None,
) -> dict[str, bool]:
  if use_magma:
    raise Unsupported("MAGMA was asked for")
  check_default_method(implementation)
  return {"compute_left": compute_left_eigenvectors, "compute_right": compute_right_eigenvectors}


HESSENBERG = Op("hessenberg")
SCHUR = Op("schur", _schur_flags, optional_outputs=(None, "compute_vectors"))
EIG = Op("eig", _eig_flags, optional_outputs=(None, "compute_left", "compute_right"))
