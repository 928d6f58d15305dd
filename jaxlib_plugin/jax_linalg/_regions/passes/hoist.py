"""Moves work that no step changes out of its loop."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program

_ONLY_COMPUTES = (ir.Map, ir.Sum, ir.Product, ir.Kernel, ir.Collect, ir.Read, ir.ExampleIndex)


def hoist(program: Program) -> Program:
  """Moves out of each loop the instructions whose operands do not change in it.

  loop %1 up to 9 with %2 = 0.0:               %1 = exp float32 %0
    %3 = exp float32 %0                        loop %2 up to 9 with %3 = 0.0:
    %4 = add float32 %2, %3              ->      %4 = add float32 %3, %1
    next %4                                      next %4
  """
  changes = np.zeros(program.cells.count, bool)  # Within the loop that is being looked at.

  def hoist_from(loop: ir.Loop) -> list[ir.Instruction]:
    arrays = {x.array for x in ir.walk(loop.body) if isinstance(x, ir.Write | ir.Allocate)}
    changes[loop.results] = changes[loop.step] = True
    before: list[ir.Instruction] = []
    body: list[ir.Instruction] = []
    for x in loop.body:
      is_invariant = isinstance(x, _ONLY_COMPUTES) and not (
        any(changes[cells].any() for cells in x.cells_read())
        or (isinstance(x, ir.Read) and x.array in arrays)
      )
      (before if is_invariant else body).append(x)
      changes[x.results] = not is_invariant
      if isinstance(x, ir.Collect) and not is_invariant:
        arrays.add(x.array)
    changes[loop.results] = False  # A later loop may read them.
    return [*before, loop.replace(body=body)]

  return program.with_each_body(
    lambda body: [y for x in body for y in (hoist_from(x) if isinstance(x, ir.Loop) else [x])]
  )
