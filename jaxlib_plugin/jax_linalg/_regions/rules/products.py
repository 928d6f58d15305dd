"""`dot_general`."""

import math
from collections.abc import Hashable
from typing import Any

import jax

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.instructions import Cells, Product
from jax_linalg._regions.rules.reductions import sum_last_axis
from jax_linalg._regions.rules.rule import EITHER_OPERAND, Kind, Labels, Use, rule
from jax_linalg._regions.symbols import Symbols, part_count

_LONGEST_SIDE = 32
_WORK_FOR_A_LIBRARY = 16**3  # From here on XLA's products fill its vectors, as in attention.


def _labels(node: Node) -> Labels:
  summed, batch = node.params["dimension_numbers"]
  labels: list[list[Hashable]] = []
  result: list[Hashable] = [("batch", i) for i in range(len(batch[0]))]
  for side, value in enumerate(node.inputs):
    known = {axis: ("batch", i) for i, axis in enumerate(batch[side])}
    known |= {axis: ("summed", i) for i, axis in enumerate(summed[side])}
    labels.append([known.get(axis, (side, axis)) for axis in range(len(value.shape))])
    result += [(side, axis) for axis in range(len(value.shape)) if axis not in known]
  return list(zip((*node.inputs, *node.outputs), (*labels, result), strict=True))


def _objection(node: Node) -> str | None:
  precision = node.params["precision"]
  if precision is not None and not (
    isinstance(precision, tuple) and all(isinstance(p, jax.lax.Precision) for p in precision)
  ):
    return f"{precision} was asked for"
  if any(value.dtype != node.outputs[0].dtype for value in node.inputs):
    return "it mixes dtypes"
  return None


def product_sizes(
  dimension_numbers: Any, a: tuple[int, ...], b: tuple[int, ...]
) -> tuple[int, int, int, int]:
  """How many products operands of these shapes make, and their rows, depth and columns."""
  (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
  return (
    math.prod(a[axis] for axis in a_batch),
    math.prod(size for axis, size in enumerate(a) if axis not in (*a_summed, *a_batch)),
    math.prod(a[axis] for axis in a_summed),
    math.prod(size for axis, size in enumerate(b) if axis not in (*b_summed, *b_batch)),
  )


def is_small_and_batched(dimension_numbers: Any, a: tuple[int, ...], b: tuple[int, ...]) -> bool:
  """Whether a region may start from this product. XLA fuses one that has no sum, or only one."""
  if not dimension_numbers[1][0]:
    return False
  count, rows, depth, columns = product_sizes(dimension_numbers, a, b)
  is_small = max(rows, depth, columns) <= _LONGEST_SIDE
  is_small = is_small and rows * depth * columns < _WORK_FOR_A_LIBRARY
  return is_small and min(count, depth, rows * columns) > 1


@rule(
  "dot_general",
  _labels,
  kind=Kind.MULTIPLIES,
  dtype_kinds="iufc",
  objection=_objection,
  linear_in=EITHER_OPERAND,
)
def _product(
  use: Use,
  a: Symbols,
  b: Symbols,
  *,
  dimension_numbers: Any,
  precision: Any,
  preferred_element_type: Any,
) -> Symbols:
  count, rows, depth, columns = product_sizes(dimension_numbers, a.shape, b.shape)
  (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
  a_free = [axis for axis in range(len(a.shape)) if axis not in (*a_summed, *a_batch)]
  b_free = [axis for axis in range(len(b.shape)) if axis not in (*b_summed, *b_batch)]
  a = a.transpose(*a_batch, *a_free, *a_summed).reshape(count, rows, depth)
  b = b.transpose(*b_batch, *b_summed, *b_free).reshape(count, depth, columns)

  has_no_tiles = depth <= 1 or rows * columns == 1
  if has_no_tiles or a.dtype.kind not in "fc" or (a.is_constant and b.is_constant):
    terms = a[:, :, None, :] * b.transpose(0, 2, 1)[:, None, :, :]
    return sum_last_axis(terms).reshape(*use.shape)

  def multiply() -> Cells:
    results = use.builder.new_cells(count, rows, columns, part_count(a.dtype))
    use.builder.emit(Product(a.dtype, a.parts(), b.parts(), results))
    return results

  key = ("product", a.dtype, a.shape, a.entries.tobytes(), b.entries.tobytes())
  return Symbols.of_parts(use.builder, use.builder.once(key, multiply), a.dtype).reshape(*use.shape)
