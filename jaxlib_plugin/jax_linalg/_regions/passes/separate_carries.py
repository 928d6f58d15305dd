"""Lets a loop update its carried cells by one plain copy."""

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import UINT32, Program
from jax_linalg._regions.passes.blocks import BLOCK_SHIFT, Blocks


def separate_carries(program: Program) -> Program:
  """Saves each carried cell that another one takes over, before the update overwrites it.

  loop %0 up to 9 with %1 %2 = 0 1:            loop %0 up to 9 with %1 %2 = 0 1:
                                         ->      %3 %4 = copy uint32 %2 %1
    next %2 %1                                   next %3 %4
  """
  if not any(isinstance(x, ir.Loop) for x in ir.walk(program.instructions)):
    return program
  block_of = Blocks(program).of_cell >> BLOCK_SHIFT

  def separated(x: ir.Instruction) -> ir.Instruction:
    if not isinstance(x, ir.Loop) or not len(x.results):
      return x
    is_carried = block_of[x.updated] == block_of[x.results[0]]
    if not is_carried.any():
      return x
    updated = x.updated.copy()
    updated[is_carried] = program.cells.new_like(x.updated[is_carried])
    saving = ir.Map(updated[is_carried], "copy", UINT32, x.updated[None, is_carried])
    loop: ir.Loop = x.replace(body=[*x.body, saving], updated=updated)
    return loop

  return program.with_each_body(lambda body: list(map(separated, body)))
