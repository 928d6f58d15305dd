"""A V = V Λ, and the forms on the way to it: A = Q H Qᴴ (Hessenberg) and A = Z T Zᴴ (Schur)."""

import dataclasses
import math
from typing import Any

from jax_linalg.ops import workloads
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import FreeChoice, Op, check_default_method
from jax_linalg.ops.problem import Problem, Shape, Unsupported, Workload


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


def _with_all_vectors(problem: Problem) -> Problem:
  """Whether vectors are wanted must not decide whose order the values have."""
  (matrix,) = problem.shapes
  return dataclasses.replace(
    problem,
    flags={"compute_left": True, "compute_right": True},
    results=[matrix[:1], matrix, matrix],
    result_dtypes=[problem.result_dtypes[0]] * 3,
  )


def _eig_workload(problem: Problem, machine: Machine) -> Workload:
  return workloads.of_matrix(problem, machine, "eig" if any(problem.flags.values()) else "eigvals")


HESSENBERG = Op("hessenberg", stock_lacks_on_gpu=True)
SCHUR = Op(
  "schur",
  _schur_flags,
  optional_outputs=(None, "compute_vectors"),
  free_choice=FreeChoice("order and signs", real_order=96, complex_order=64, gpu_order=math.inf),
  stock_lacks_on_gpu=True,
)
EIG = Op(
  "eig",
  _eig_flags,
  optional_outputs=(None, "compute_left", "compute_right"),
  free_choice=FreeChoice(
    "order and signs", real_order=96, complex_order=64, gpu_deciding_form=_with_all_vectors
  ),
  workload=_eig_workload,
)
