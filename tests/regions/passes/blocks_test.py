"""`Blocks` knows which instructions only give a second name to some cells."""

import pytest

from ir_text import parse
from jax_linalg._regions.passes.blocks import Blocks

START = "%0..%2 = read float32 operand0[0..2]\n"
FILLED = "array0 = allocate 3\narray0[0..2] = %0..%2\n"


@pytest.mark.parametrize(
  "text, place, needs_code",
  [
    ("array0 = collect %1 %2", 1, False),
    ("array0 = collect %2 %1", 1, True),
    ("array0 = collect 2.0 1.0", 1, False),
    ("%3 %4 = copy uint32 2 1", 1, False),
    (FILLED + "%3 = read float32 array0[1]", 3, False),
    (FILLED + "%3 = read float32 array0[1]\narray0[1] = %0", 3, True),
    (FILLED + "%3 = example index along 0\n%4 = read float32 array0[0 + 1 * %3]", 4, True),
  ],
)
def test_only_what_already_lies_right_needs_no_code(text, place, needs_code):
  program = parse(START + text)
  assert (program.instructions[place] not in Blocks(program).without_code) == needs_code


def test_an_array_that_the_next_pass_writes_is_not_final():
  program = parse(
    START + FILLED + "loop %3 up to 9:\n  array0[0] = %1\n  %4 = read float32 array0[0]"
  )
  assert program.instructions[-1].body[-1] not in Blocks(program).without_code
