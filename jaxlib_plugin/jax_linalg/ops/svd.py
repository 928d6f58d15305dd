"""A = U Σ Vᴴ."""

from typing import Any

import jax.numpy as jnp

from jax_linalg.ops import phases, workloads
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import FreeChoice, Op, SecondBody, check_default_method
from jax_linalg.ops.problem import Problem, Shape, Workload

# On a GPU. Beyond it, stock JAX calls the vendor's solver once for each matrix.
_LONGEST_SIDE_THAT_STOCK_BATCHES = 32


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


def _settle(values: Any, u: Any, vh: Any) -> list[Any]:
  """Takes each pair's phase from its shorter vector. Vectors with no singular value keep theirs."""
  is_tall = u.shape[-2] >= vh.shape[-1]
  factors = phases.settling(vh.mT.conj() if is_tall else u)

  def up_to(count: int) -> Any:
    others = [(0, 0)] * (factors.ndim - 1)
    return jnp.pad(factors, [*others, (0, count - values.shape[-1])], constant_values=1)

  return [values, u * up_to(u.shape[-1]), vh * up_to(vh.shape[-2]).mT.conj()]


def _has_complement(problem: Problem) -> bool:
  """Whether it is the full form of a rectangular matrix, in which any basis would do."""
  ((m, n),) = problem.shapes
  k = min(m, n)
  return problem.results != [(k,), (m, k), (k, n)]


def _workload(problem: Problem, machine: Machine) -> Workload:
  return workloads.of_either_way(
    problem, machine, "svd" if problem.flags["compute_uv"] else "svdvals"
  )


SVD = Op(
  "svd",
  _flags,
  optional_outputs=(None, "compute_uv", "compute_uv"),
  free_choice=FreeChoice(
    "signs",
    real_order=56,
    complex_order=32,
    gpu_order=32,  # No GPU has timed a larger one, and a lone matrix has only one block of threads.
    only_with="compute_uv",
    settle=_settle,
    stays_free=_has_complement,
  ),
  second_body=SecondBody("svd_in_place", always_beyond=_LONGEST_SIDE_THAT_STOCK_BATCHES),
  workload=_workload,
  stock_needs_finite=True,
)
