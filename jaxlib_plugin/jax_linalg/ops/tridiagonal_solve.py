"""A X = B, for tridiagonal A."""

from jax_linalg.ops import workloads
from jax_linalg.ops.op import Op

TRIDIAGONAL_SOLVE = Op(
  "tridiagonal_solve",
  flags=lambda dl, d, du, b, *, perturb_singular=False: {"perturb_singular": perturb_singular},
  core_rank=1,
  workload=workloads.of_recurrence,
  stock_refuses_empty=True,
)
