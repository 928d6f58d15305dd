"""Gives each product operands that it can walk with two strides."""

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells
from jax_linalg._regions.ir.program import UINT32, Program
from jax_linalg._regions.ir.symbols import part_dtype
from jax_linalg._regions.passes.blocks import Blocks, matrix_strides


def align_factors(program: Program) -> Program:
  """Copies each factor of a product whose cells lie scattered.

  %0 %1 = exp float32 …                        %0 %1 = exp float32 …
  %2 %3 = sin float32 …                        %2 %3 = sin float32 …
                                         ->    %4..%7 = copy uint32 %0 %2 %1 %3
  … = product float32 2x2x2 %0 %2 %1 %3, …     … = product float32 2x2x2 %4..%7, …
  """
  if not any(isinstance(x, ir.Product) for x in ir.walk(program.instructions)):
    return program
  addresses = Blocks(program).of_cell

  def align_in(body: list[ir.Instruction]) -> list[ir.Instruction]:
    aligned: list[ir.Instruction] = []
    copies: dict[bytes, Cells] = {}

    def factor(cells: Cells, product: ir.Product) -> Cells:
      # The order of the constants is not final yet.
      if (cells >= FIRST_VARIABLE).all() and matrix_strides(addresses[cells]):
        return cells
      if (key := cells.tobytes()) not in copies:
        copies[key] = program.cells.new(part_dtype(product.dtype), cells.size)
        aligned.append(ir.Map(copies[key], "copy", UINT32, cells.reshape(1, -1)))
      return copies[key].reshape(cells.shape)

    for x in body:
      aligned.append(
        x.replace(a=factor(x.a, x), b=factor(x.b, x)) if isinstance(x, ir.Product) else x
      )
    return aligned

  return program.with_each_body(align_in)
