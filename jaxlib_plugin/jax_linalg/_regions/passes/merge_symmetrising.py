"""Recognises the Cholesky factor of (x + xᴴ) / 2, for which there is one kernel."""

import dataclasses

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_dtype
from jax_linalg._regions.passes.uses import Uses

KERNEL = "symmetrised_cholesky"  # Its result is always zero above the diagonal.


def merge_symmetrising(program: Program) -> Program:
  """Has the kernel take the Hermitian part itself. The steps that did so become dead code.

  sum = add float32 x, xᵀ
  mean = multiply float32 sum, 0.5
  l = kernel cholesky mean               ->    l = kernel symmetrised_cholesky x
  """
  uses = Uses(program)

  def merged(x: ir.Instruction) -> ir.Instruction:
    if not isinstance(x, ir.Kernel) or x.call.name != "cholesky":
      return x
    (mean,), (factor,) = x.inputs(), x.outputs()
    half = program.cells.constants(np.array(0.5, part_dtype(x.call.operands[0][0])))
    # If it fails, `cholesky` gives NaN above the diagonal too. Usually `tril` drops that.
    above = factor[:, ~np.tri(factor.shape[1], dtype=bool)]
    if not above.size or (a := _unsymmetrised(mean, half, uses)) is None or uses.readers_of(above):
      return x
    return ir.Kernel(
      x.results, dataclasses.replace(x.call, name=KERNEL, flags=()), a.reshape(len(a), -1)
    )

  return program.with_each_body(lambda body: list(map(merged, body)))


def _unsymmetrised(mean: Cells, half: Cells, uses: Uses) -> Cells | None:
  """The x for which the lower triangle of `mean` is that of (x + xᴴ) / 2, if there is one."""
  rows, columns = np.tril_indices(mean.shape[1])
  halved = uses.operands_of(mean[:, rows, columns], "multiply")
  if (
    halved is None
    or (halved[1] != half).any()
    or (terms := uses.operands_of(halved[0], "add")) is None
  ):
    return None
  below, mirrored = terms
  if mean.shape[-1] == 2:  # The mirrored imaginary parts were negated.
    if (negated := uses.operands_of(mirrored[..., 1], "negate")) is None:
      return None
    mirrored[..., 1] = negated[0]
  x = np.empty_like(mean)
  x[:, rows, columns], x[:, columns, rows] = below, mirrored
  return x if np.array_equal(x[:, rows, columns], below) else None
