"""The plugin's own primitives, which stand behind its public functions."""

from collections.abc import Callable, Mapping
from typing import Any

from jax_linalg.ops import workloads
from jax_linalg.ops.problem import Shape
from jax_linalg.ops.op import Op, OpCall, PassedAxis, SecondBody

# Beyond this order, a nearly empty pack costs far more than agreeing on one integer does.
LARGEST_EXPM_KEPT_LOCAL = 128


def _solve_flags(a: Shape, b: Shape | None = None, *, positive_definite: bool) -> dict[str, bool]:
  return {"positive_definite": positive_definite, "has_b": b is not None, "b_is_matrix": True}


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


def _own(name: str, flags: Callable[..., Mapping[str, Any]], **fields: Any) -> Op:
  # The prefix keeps us from taking a primitive that JAX may add one day for one of ours.
  return Op(name, flags, primitive_name=f"jax_linalg_{name}", **fields)


SOLVE = _own(
  "solve",
  _solve_flags,
  second_body=SecondBody("solve_in_registers", sizes_own_team=True),
  workload=workloads.of_system,
  stock_passes_sharding=_solve_passes_sharding,
)
DET = _own("det", lambda a, *, logarithm: {"logarithm": logarithm})
EXPM = _own(
  "expm",
  lambda a: {},
  stock_passes_sharding=_rows_and_columns,
  stock_communicates=_devices_must_agree_on_squarings,
)
SQRTM = _own("sqrtm", lambda a: {}, dtypes=("complex64", "complex128"))
POLAR = _own("polar", lambda a, *, left: {"left": left}, workload=workloads.of_either_way)

SOLVE_BANDED = _own("solve_banded", lambda ab, below_and_main, b: {}, workload=workloads.of_band)
SOLVEH_BANDED = _own(
  "solveh_banded", lambda ab, b, *, lower: {"lower": lower}, workload=workloads.of_band
)
CHOLESKY_UPDATE = _own(
  "cholesky_update",
  lambda row, r, *, downdate: {"downdate": downdate},
  workload=workloads.of_last_matrix,
)

FUNCTIONS = (SOLVE, DET, EXPM, SQRTM, POLAR, SOLVE_BANDED, SOLVEH_BANDED, CHOLESKY_UPDATE)
