"""A = V Λ Vᴴ for Hermitian A, and the reduction A = Q T Qᴴ to tridiagonal form."""

from typing import Any

from jax_linalg.ops import phases, workloads
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import FreeChoice, Op, SecondBody, check_default_method, triangle_in_flags
from jax_linalg.ops.problem import Problem, Shape, Workload


def _eigh_flags(
  a: Shape,
  *,
  lower: bool,
  sort_eigenvalues: bool,
  subset_by_index: tuple[int, int] | None,
  algorithm: Any = None,
) -> dict[str, bool]:
  # The values are always sorted, as stock JAX's are on CPU and GPU.
  check_default_method(algorithm, subset_by_index, a[-1])
  return {"lower": lower, "compute_vectors": True}


def _workload(problem: Problem, machine: Machine) -> Workload:
  name = "eigh" if problem.flags["compute_vectors"] else "eigvalsh"
  return workloads.of_matrix(problem, machine, name)


EIGH = Op(
  "eigh",
  _eigh_flags,
  triangle_read=triangle_in_flags,
  optional_outputs=("compute_vectors",),
  free_choice=FreeChoice(
    "signs",
    real_order=64,
    complex_order=32,
    only_with="compute_vectors",
    settle=lambda vectors, values: [vectors * phases.settling(vectors), values],
  ),
  second_body=SecondBody("eigh_in_place"),
  workload=_workload,
)
TRIDIAGONAL = Op("tridiagonal", lambda a, *, lower: {"lower": lower})
