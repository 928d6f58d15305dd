"""Stops loops from carrying what they never change."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program


def fold_carries(program: Program) -> Program:
  """Reads the initial cell in place of a carried one that always equals it.

  loop %1 up to 9 with %2 %3 = %0 %0:          loop %1 up to 9 with %2 = %0:
    %4 = add float32 %2, %3              ->      %3 = add float32 %2, %0
    next %4 %3                                   next %3
  """
  if not any(isinstance(x, ir.Loop) for x in ir.walk(program.instructions)):
    return program
  replacement = np.arange(program.cells.count)

  def fold(body: list[ir.Instruction]) -> list[ir.Instruction]:
    return [fold_loop(x) if isinstance(x, ir.Loop) else fold_other(x) for x in body]

  def fold_other(x: ir.Instruction) -> ir.Instruction:
    return ir.with_bodies(x, list(map(fold, x.bodies))).reading(replacement)

  def fold_loop(loop: ir.Loop) -> ir.Instruction:
    is_fixed = (loop.updated == loop.results) | (loop.updated == loop.initial)
    replacement[loop.results[is_fixed]] = replacement[loop.initial[is_fixed]]
    initial, updated, results = (x[~is_fixed] for x in (loop.initial, loop.updated, loop.results))
    return fold_other(loop.replace(initial=initial, updated=updated, results=results))

  return program.with_instructions(fold(program.instructions))
