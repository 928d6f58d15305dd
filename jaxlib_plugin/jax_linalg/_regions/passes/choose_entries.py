"""Spares a short array the trip through memory that picking an entry for each example takes."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import BOOL, INT32, Program

_MOST_CHOICES = 8


def choose_entries(program: Program) -> Program:
  """Turns a read that chooses among a few cells into selects. The array may become dead code.

  array0 = collect %0 %1                       array0 = collect %0 %1
  %3 = read float32 array0[0 + 1 * %2]   ->    %3 = equal int32 %2, 1
                                               %4 = select float32 %3, %1, %0
  """
  collected = {x.array: x.cells for x in ir.walk(program.instructions) if isinstance(x, ir.Collect)}

  def selects_for(read: ir.Read, cells: Cells) -> list[ir.Instruction]:
    """Each bit of the index halves the choices, so few masks are needed."""
    positions, table = read.positions, program.cells
    indices, which = np.unique(positions.indices, return_inverse=True)
    choices = [cells[positions.offsets + i * positions.stride] for i in range(positions.limit)]
    steps: list[ir.Instruction] = []

    def add(operation: str, dtype: np.dtype, results: Cells, *operands: Cells) -> Cells:
      steps.append(ir.Map(results, operation, dtype, np.stack(operands)))
      return results

    for level in range(int(positions.limit - 1).bit_length()):
      bit, tested = table.constants(np.full(len(indices), 1 << level, INT32)), indices
      if positions.limit > 2:
        tested = add("and", INT32, table.new(INT32, len(indices)), indices, bit)
      is_set = add("equal", INT32, table.new(BOOL, len(indices)), tested, bit)[which]
      halved = []
      for if_clear, if_set in zip(choices[::2], choices[1::2], strict=False):
        results = read.results if len(choices) == 2 else table.new(read.dtype, len(which))
        halved.append(add("select", read.dtype, results, is_set, if_set, if_clear))
      choices = halved + choices[2 * len(halved) :]
    return steps

  def change(x: ir.Instruction) -> list[ir.Instruction]:
    if not isinstance(x, ir.Read) or x.array not in collected or x.positions.is_uniform:
      return [x]
    return selects_for(x, collected[x.array]) if 1 < x.positions.limit <= _MOST_CHOICES else [x]

  return program.with_each_body(lambda body: [y for x in body for y in change(x)])
