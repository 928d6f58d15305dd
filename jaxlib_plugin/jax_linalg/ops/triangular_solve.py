"""op(A) X = B or X op(A) = B, for triangular A."""

from jax_linalg.ops.calls import Shape
from jax_linalg.ops.op import Op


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


TRIANGULAR_SOLVE = Op("triangular_solve", _flags, stock_is_plain_hlo=True)
