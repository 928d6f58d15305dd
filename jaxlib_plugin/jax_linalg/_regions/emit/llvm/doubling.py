"""Decides whether machine code takes two packs at once, with two vectors for each cell.

A small program is mostly a chain of operations that wait for each other. The second pack gives the
processor a second chain to work on meanwhile. A large program has such work of its own, and would
only run out of registers.
"""

import dataclasses

from jax_linalg._regions.emit.llvm.coverage import Coverage
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.passes.allocate import Allocation

# So many packs leave threads enough to share, and make spare lanes matter little.
_FEWEST_PACKS = 16
_SHORTEST_VECTOR_BYTES = 32  # It has been measured only with AVX2 and AVX-512.
_LARGEST_SIZE = 3000
_MOST_SCRATCH_BYTES = 160 << 10  # Twice as much must still fit in the second cache.


def may_double(coverage: Coverage, program: Program, allocation: Allocation, budget: float) -> bool:
  """`budget` is the largest size that LLVM may be given."""
  instructions = [x for x in ir.walk(program.instructions) if x not in allocation.without_code]
  vector_bytes = coverage.processor.vector_bytes
  return (
    vector_bytes >= _SHORTEST_VECTOR_BYTES
    and program.batch >= _FEWEST_PACKS * coverage.lanes
    and coverage.size <= min(_LARGEST_SIZE, budget / 2)
    and allocation.size * vector_bytes <= _MOST_SCRATCH_BYTES
    # The interpreter takes only single packs.
    and all(x in coverage.generated for x in instructions)
    # In a `while`, each example would wait for twice as many others.
    and not any(isinstance(x, ir.BreakUnless) for x in instructions)
    and _adds_once_to_each_sum(program)
  )


def doubled(coverage: Coverage) -> Coverage:
  return dataclasses.replace(coverage, lanes=2 * coverage.lanes, packs=2, size=2 * coverage.size)


def smallest_group(program: Program, widest_pack: int) -> int:
  """Two packs that may run at once must add to the same row of sums."""
  return widest_pack * (2 if program.batch >= _FEWEST_PACKS * widest_pack else 1)


def _adds_once_to_each_sum(program: Program) -> bool:
  """Only then can two packs add to the sums in the interpreter's order, and so round alike."""
  places = []
  for x in ir.walk(program.instructions):
    if isinstance(x, ir.Write) and isinstance(x.array, ir.Buffer) and x.array.sums != "none":
      if x not in program.instructions or not x.positions.is_static:
        return False
      places += [(x.array, offset) for offset in x.positions.offsets.tolist()]
  return len(set(places)) == len(places)
