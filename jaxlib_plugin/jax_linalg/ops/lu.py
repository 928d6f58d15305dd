"""P A = L U."""

from jax_linalg.ops import workloads
from jax_linalg.ops.op import Op, SecondBody

LU = Op("lu", second_body=SecondBody("lu_in_registers", ignores_team_threads=True))

# The kernel reads `permutation_size` from the shape of its result.
LU_PIVOTS_TO_PERMUTATION = Op(
  "lu_pivots_to_permutation",
  flags=lambda pivots, *, permutation_size: {},
  core_rank=1,
  dtypes=("int32",),
  workload=workloads.of_recurrence,
  stock_is_plain_hlo=True,
)
