"""Closes the gaps that pruning leaves in the rows of an array."""

import dataclasses

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program


def narrow_rows(program: Program) -> Program:
  """Takes out of each array that a loop stacks the columns that are no longer written.

  array0 = allocate 30                       array0 = allocate 10
  loop %0 up to 9:                           loop %0 up to 9:
    array0[2 + 3 * %0] = %0            ->      array0[0 + 1 * %0] = %0
  %1 = read int32 array0[5]                  %1 = read int32 array0[1]
  """
  narrowed: dict[ir.Array, tuple[ir.Scratch, np.ndarray]] = {}  # With the columns that it keeps.
  for write in ir.walk(program.instructions):
    if isinstance(write, ir.Write) and isinstance(array := write.array, ir.Scratch):
      columns = write.positions.offsets
      if len(columns) < array.width:
        rows = array.size // array.width
        narrowed[array] = ir.Scratch(rows * len(columns), len(columns)), columns

  def change(x: ir.Instruction) -> ir.Instruction:
    if not isinstance(x, ir.Allocate | ir.Read | ir.Write) or x.array not in narrowed:
      return x
    assert isinstance(x.array, ir.Scratch)
    array, columns = narrowed[x.array]
    if isinstance(x, ir.Allocate):
      return dataclasses.replace(x, array=array)
    row, column = np.divmod(x.positions.offsets, x.array.width)
    offsets = row * array.width + np.searchsorted(columns, column)
    stride = x.positions.stride // x.array.width * array.width
    positions = dataclasses.replace(x.positions, offsets=offsets, stride=stride)
    return dataclasses.replace(x, array=array, positions=positions)

  return program.with_each_body(lambda body: list(map(change, body))) if narrowed else program
