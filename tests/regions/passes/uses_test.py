"""`Uses` knows who defines a cell, and who reads it."""

import numpy as np

from ir_text import parse
from jax_linalg._regions.passes.uses import Uses

PROGRAM = parse("""
  %0 %1 = read float32 operand0[0 1]
  %2 = exp float32 %1
  %3 = exp float32 %0
  loop %4 up to 9 with %5 = %2:
    %6 = add float32 %5, %0
    next %6
""")
READ, FIRST, SECOND, LOOP = PROGRAM.instructions


def test_readers_come_in_order_and_from_within_bodies():
  assert Uses(PROGRAM).readers_of(READ.results[:1]) == [SECOND, *LOOP.body]
  assert Uses(PROGRAM).readers_of(FIRST.results) == [LOOP]
  assert Uses(PROGRAM).readers_of(SECOND.results) == []


def test_operands_are_found_across_maps_of_one_operation():
  both = np.concatenate([FIRST.results, SECOND.results])
  assert Uses(PROGRAM).operands_of(both, "exp").tolist() == [READ.results[::-1].tolist()]
  assert Uses(PROGRAM).operands_of(both, "log") is None
  assert Uses(PROGRAM).operands_of(np.append(both, READ.results), "exp") is None
