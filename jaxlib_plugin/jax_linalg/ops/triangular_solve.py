"""op(A) X = B or X op(A) = B, for triangular A."""

from jax_linalg.ops import workloads
from jax_linalg.ops.op import Op, OpCall, PassedAxis, triangle_in_flags
from jax_linalg.ops.problem import Shape


def _flags(
  a: Shape,
  b: Shape,
  *,
  left_side: bool,
  lower: bool,
  transpose_a: bool,
  conjugate_a: bool,
  unit_diagonal: bool,
) -> dict[str, bool]:
  return {
    "left_side": left_side,
    "lower": lower,
    "transpose_a": transpose_a,
    "conjugate_a": conjugate_a,
    "unit_diagonal": unit_diagonal,
  }


def _stock_passes_sharding(call: OpCall) -> list[PassedAxis]:
  """On a GPU it is plain HLO, and X is sharded as a factor of the product that gives B."""
  if call.platform == "cpu":
    return []
  rows, columns = -2, -1
  summed, free = (rows, columns) if call.params["left_side"] else (columns, rows)
  summed_in_a = summed if call.params["transpose_a"] else free
  axes = [PassedAxis(0, summed_in_a, summed), PassedAxis(1, free, free)]
  # Where the two conflict, XLA follows the larger operand.
  return sorted(axes, key=lambda axis: -call.operands[axis.operand].size)


TRIANGULAR_SOLVE = Op(
  "triangular_solve",
  _flags,
  triangle_read=triangle_in_flags,
  axis_of_sides=lambda flags: -1 if flags["left_side"] else -2,
  workload=workloads.of_system,
  stock_is_plain_hlo=True,
  stock_passes_sharding=_stock_passes_sharding,
)
