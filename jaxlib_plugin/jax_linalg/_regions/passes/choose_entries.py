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
    positions, table = read.positions, program.cells
    indices, which = np.unique(positions.indices, return_inverse=True)
    chosen, selects = cells[positions.offsets], []
    for choice in range(1, positions.limit):
      hits = table.new(BOOL, len(indices))
      results = (
        read.results if choice == positions.limit - 1 else table.new(read.dtype, len(chosen))
      )
      compared = np.stack([indices, table.constants(np.full(len(indices), choice, INT32))])
      operands = np.stack(
        [hits[which], cells[positions.offsets + choice * positions.stride], chosen]
      )
      selects += [
        ir.Map(hits, "equal", INT32, compared),
        ir.Map(results, "select", read.dtype, operands),
      ]
      chosen = results
    return list(selects)

  def change(x: ir.Instruction) -> list[ir.Instruction]:
    if not isinstance(x, ir.Read) or x.array not in collected or x.positions.is_uniform:
      return [x]
    return selects_for(x, collected[x.array]) if 1 < x.positions.limit <= _MOST_CHOICES else [x]

  return program.with_each_body(lambda body: [y for x in body for y in change(x)])
