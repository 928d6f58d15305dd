"""`dot_general`."""

import math
import operator
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.instructions import Cells, Product
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.rules.reductions import sum_last_axis
from jax_linalg._regions.rules.rule import Kind, Labels, Use, rule


def _labels(node: Node) -> Labels:
  summed, batch = node.params["dimension_numbers"]
  labels: list[list[Hashable]] = []
  result: list[Hashable] = [("batch", i) for i in range(len(batch[0]))]
  for side, value in enumerate(node.inputs):
    known = {axis: ("batch", i) for i, axis in enumerate(batch[side])}
    known |= {axis: ("summed", i) for i, axis in enumerate(summed[side])}
    labels.append([known.get(axis, (side, axis)) for axis in range(len(value.shape))])
    result += [(side, axis) for axis in range(len(value.shape)) if axis not in known]
  return [*labels, result]


def is_stacking(label: Hashable) -> bool:
  """Whether a product's axis with this label runs over separate products."""
  return isinstance(label, tuple) and label[0] == "batch"


def _objection(node: Node) -> str | None:
  precision = node.params["precision"]
  if precision is not None and not (
    isinstance(precision, tuple) and all(isinstance(p, jax.lax.Precision) for p in precision)
  ):
    return f"{precision} was asked for"
  result = node.outputs[0].dtype
  narrows = any(x.dtype.kind in "fc" and not np.can_cast(x.dtype, result) for x in node.inputs)
  return (
    "its result has a narrower dtype than an operand" if narrows or result.kind == "b" else None
  )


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


@rule(
  "dot_general",
  _labels,
  kind=Kind.MULTIPLIES,
  dtype_kinds="biufc",
  objection=_objection,
  combine=operator.add,
  in_xla="product",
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
  a, b = a.astype(use.dtype), b.astype(use.dtype)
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
    results = Symbols.new(use.builder, (count, rows, columns), a.dtype).parts()
    return use.builder.emit(Product(results, a.dtype, a.parts(), b.parts()))

  key = ("product", a.dtype, a.shape, a.entries.tobytes(), b.entries.tobytes())
  return Symbols.of_parts(use.builder, use.builder.once(key, multiply), a.dtype).reshape(*use.shape)
