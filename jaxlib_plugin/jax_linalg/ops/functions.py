"""The plugin's own primitives, which stand behind its public functions."""

from collections.abc import Callable, Mapping
from typing import Any

from jax_linalg.ops import workloads
from jax_linalg.ops.op import Op, OpCall, PassedAxis, SecondBody
from jax_linalg.ops.problem import Shape

# On a sharded batch, stock JAX needs an all-reduce to agree on the number of squarings. Up to this
# order the kernel serves any such batch to avoid it. Beyond, a nearly empty pack costs far more.
LARGEST_EXPM_KEPT_LOCAL = 128


def _solve_flags(a: Shape, b: Shape | None = None, *, positive_definite: bool) -> dict[str, bool]:
  return {"positive_definite": positive_definite, "has_b": b is not None, "b_is_matrix": True}


def _block_tridiagonal_flags(
  dl: Shape, d: Shape, du: Shape, b: Shape, *, positive_definite: bool, mirrored: bool
) -> dict[str, bool]:
  return {"positive_definite": positive_definite, "mirrored": mirrored}


def _devices_must_agree_on_squarings(call: OpCall) -> bool:
  return call.operands[0].shape[-1] <= LARGEST_EXPM_KEPT_LOCAL


def _solve_passes_sharding(call: OpCall) -> list[PassedAxis]:
  """Where the operands' batches are sharded at odds, the plain function follows A.

  It ends in a triangular solve, which on a GPU passes on the sharding of its columns.
  """
  last = len(call.operands) - 1
  batch = range(-call.operands[0].ndim, -2) if last else ()
  columns = [] if call.platform == "cpu" else [PassedAxis(last, -1, -1)]
  return [*(PassedAxis(0, axis, axis) for axis in batch), *columns]


def _rows_and_columns(call: OpCall) -> list[PassedAxis]:
  return [PassedAxis(0, -2, -2), PassedAxis(0, -1, -1)]


def _function(name: str, flags: Callable[..., Mapping[str, Any]], **fields: Any) -> Op:
  # The prefix keeps us from taking a primitive that JAX may add one day for one of ours.
  return Op(name, flags, primitive_name=f"jax_linalg_{name}", **fields)


SOLVE = _function(
  "solve",
  _solve_flags,
  second_body=SecondBody("solve_in_registers", ignores_team_threads=True),
  workload=workloads.of_system,
  stock_passes_sharding=_solve_passes_sharding,
)
DET = _function("det", lambda a, *, logarithm: {"logarithm": logarithm})
EXPM = _function(
  "expm",
  lambda a: {},
  stock_passes_sharding=_rows_and_columns,
  stock_communicates=_devices_must_agree_on_squarings,
)
SQRTM = _function("sqrtm", lambda a: {}, dtypes=("complex64", "complex128"))
POLAR = _function("polar", lambda a, *, left: {"left": left}, workload=workloads.of_either_way)

SOLVE_BANDED = _function(
  "solve_banded", lambda ab, below_and_main, b: {}, workload=workloads.of_band
)
SOLVEH_BANDED = _function(
  "solveh_banded", lambda ab, b, *, lower: {"lower": lower}, workload=workloads.of_band
)
BLOCK_TRIDIAGONAL = _function(
  "block_tridiagonal", _block_tridiagonal_flags, workload=workloads.of_stacked_blocks
)
CHOLESKY_UPDATE = _function(
  "cholesky_update",
  lambda row, r, *, downdate: {"downdate": downdate},
  workload=workloads.of_last_matrix,
)

FUNCTIONS = (
  SOLVE,
  DET,
  EXPM,
  SQRTM,
  POLAR,
  SOLVE_BANDED,
  SOLVEH_BANDED,
  BLOCK_TRIDIAGONAL,
  CHOLESKY_UPDATE,
)
