"""Merges a multiplication into the addition that reads it, as XLA does too."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program

# For an operation, and the operand that is a product.
_CONTRACTED = {
  ("add", 0): "multiply_add",
  ("add", 1): "multiply_add",
  ("subtract", 0): "multiply_subtract",
  ("subtract", 1): "subtract_product",
}


def contract(program: Program) -> Program:
  """Moves a product into its one reader, if that adds. The multiplication becomes dead code.

  %3 = multiply float32 %0, %1                 %3 = multiply float32 %0, %1
  %4 = add float32 %3, %2                ->    %4 = multiply_add float32 %0, %1, %2
  """
  count = program.cells.count
  readers = np.bincount(ir.all_cells_read(program.instructions), minlength=count)
  factors, is_product = np.zeros((count, 2), np.int64), np.zeros(count, bool)

  def contract_map(x: ir.Map) -> ir.Map:
    for side in 0, 1:
      if is_product[x.operands[side]].all():
        operands = np.vstack([factors[x.operands[side]].T, x.operands[1 - side]])
        return ir.Map(x.results, _CONTRACTED[x.operation, side], x.dtype, operands)
    return x

  def contract_body(body: list[ir.Instruction]) -> list[ir.Instruction]:
    contracted: list[ir.Instruction] = []
    for x in body:
      is_real = isinstance(x, ir.Map | ir.Sum) and x.dtype.kind == "f"
      if is_real and isinstance(x, ir.Sum) and is_product[x.terms].all():
        x = ir.Sum(x.results, x.dtype, factors[x.terms])
      elif is_real and isinstance(x, ir.Map) and x.operation == "multiply":
        factors[x.results] = x.operands.T
        is_product[x.results] = readers[x.results] == 1
      elif is_real and isinstance(x, ir.Map) and x.operation in ("add", "subtract"):
        x = contract_map(x)
      contracted.append(x)
    for x in body:  # A product that another body computes must not be done again in each pass.
      is_product[x.results] = False
    return contracted

  return program.with_each_body(contract_body)
