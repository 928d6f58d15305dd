"""The verifier names the rule that a program breaks."""

import pytest

from ir_text import assert_keeps, parse
from jax_linalg._regions.ir.verifier import InvalidProgram, verify


def test_a_program_with_every_instruction_passes_and_prints_as_it_was_written():
  text = """
    %0..%3 = read float64 operand0[0..3]
    %4 = example index along 0
    %5..%8 = product float64 2x2x2 %0..%3, %0..%3
    %9..%12 = kernel cholesky float64 %5..%8
    %13 = sum float64 %9 %11 * %0 2.0
    array0 = collect %9..%12
    %14 = read float64 array0[0 + 1 * %4]
    array1 = allocate 3
    loop %15 down from 2:
      array1[0 + 1 * %15] = %13
      %16 = less int32 %15, 1
      switch:
        if %16:
          result0[0] += %14
  """
  assert_keeps(lambda program: program, text)


START = "%0 = read float32 operand0[0]\n"


@pytest.mark.parametrize(
  "text, rule",
  [
    ("%1 = exp float32 %2", "read where it is not defined"),
    ("loop %1 up to 9:\n  %2 = exp float32 %0\nresult0[0] = %2", "read where it is not defined"),
    ("loop %1 up to 9:\n  result0[0] = %0\nresult1[0] = %1", "read where it is not defined"),
    (
      "switch:\n  if true:\n    %1 = exp float32 %0\n  if false:\n    result0[0] = %1",
      "read where it is not defined",
    ),
    ("%0 = exp float32 1.0", "defined twice"),
    ("%1 %1 = exp float32 %0 1.0", "defined twice"),
    ("%1 %2 = exp float32 %2 %0", "reads a later result"),
    ("%1 %2 = exp float32 %0", "operands and results differ"),
    ("%1 = exp float64 %0", "another width"),
    ("%1 = sum float64 %0 %0", "another width"),
    ("break unless true", "a break has no loop"),
    ("loop %1 up to 9:\n  break unless true", "a break has no loop"),
    ("loop %1 up to 9 with %2 = %0:\n  next %0 %0", "carries differ"),
    ("%1 = switch:\n  if true:\n    give %0 %0", "values differ"),
    ("array0 = allocate 2\narray0 = allocate 2", "made twice"),
    ("%1 = read float32 array0[0]", "outside its life"),
    ("loop %1 up to 9:\n  array0 = allocate 2\n%2 = read float32 array0[0]", "outside its life"),
    ("operand0[0] = %0", "written that may not be"),
    ("array0 = collect %0\narray0[0] = %0", "written that may not be"),
    ("result0[0 1] = %0", "places are missing"),
    ("array0 = allocate 2\narray0[2] = %0", "outside its array"),
    ("array0 = allocate 9\nloop %1 up to 9:\n  array0[0 + 1 * %1] = %0", "outside its array"),
    ("array0 = allocate 99\nloop %1 up to 9:\n  array0[8 + -1 * %1] = %0", "outside its array"),
  ],
)
def test_each_broken_rule_is_named(text, rule):
  with pytest.raises(InvalidProgram, match=rule):
    verify(parse(START + text))
