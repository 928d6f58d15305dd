"""Takes additions to a sum over the batch out of their loop, since each must cross all lanes."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program

_MOST_STEPS = 256  # A longer loop needs the buffer, which also keeps the rounding errors.
_MOST_TOTALS = 32  # For one loop. More would not stay in registers.


def carry_sums(program: Program) -> Program:
  """Lets each example carry its own total through a short loop, and add that to the sum once.

  loop %0 up to 9:                             loop %0 up to 9 with %1 = 0.0:
    %1 = read float32 operand0[0 + 1 * %0]       %2 = read float32 operand0[0 + 1 * %0]
    result0[0] += %1                     ->      %3 = add float32 %1, %2
                                                 next %3
                                               result0[0] += %1
  """

  def with_totals(loop: ir.Instruction) -> list[ir.Instruction]:
    if not isinstance(loop, ir.Loop) or loop.length is None or loop.length > _MOST_STEPS:
      return [loop]
    writes = [x for x in loop.body if isinstance(x, ir.Write) and _adds_to_fixed_sums(x)]
    if not 0 < sum(len(x.cells) for x in writes) <= _MOST_TOTALS:
      return [loop]
    additions: dict[ir.Instruction, ir.Map] = {}
    for x in writes:
      assert isinstance(x.array, ir.Buffer)
      totals, updated = program.cells.new(x.array.dtype, 2, len(x.cells))
      additions[x] = ir.Map(updated, "add", x.array.dtype, np.stack([totals, x.cells]))
    after = [x.replace(cells=additions[x].operands[0]) for x in writes]
    longer = loop.replace(
      results=np.concatenate([loop.results, *(x.cells for x in after)]),
      initial=np.concatenate([loop.initial, *(np.zeros_like(x.cells) for x in after)]),
      updated=np.concatenate([loop.updated, *(x.results for x in additions.values())]),
      body=[additions.get(x, x) for x in loop.body],
    )
    return [longer, *after]

  return program.with_each_body(lambda body: [y for x in body for y in with_totals(x)])


def _adds_to_fixed_sums(x: ir.Write) -> bool:
  return isinstance(x.array, ir.Buffer) and x.array.sums != "none" and x.positions.is_static
