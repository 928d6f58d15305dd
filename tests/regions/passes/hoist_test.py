"""`hoist` moves out of a loop what no step changes."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.hoist import hoist


def test_work_leaves_as_many_loops_as_it_can():
  before = """
    loop %0 up to 9 with %1 = 0.0:
      loop %2 up to 4 with %3 = %1:
        %4 = read float32 operand0[0]
        %5 = exp float32 %4
        %6 = add float32 %5, %1
        %7 = add float32 %3, %6
        next %7
      next %3
    result0[0] = %1
  """
  after = """
    %0 = read float32 operand0[0]
    %1 = exp float32 %0
    loop %2 up to 9 with %3 = 0.0:
      %4 = add float32 %1, %3
      loop %5 up to 4 with %6 = %3:
        %7 = add float32 %6, %4
        next %7
      next %6
    result0[0] = %3
  """
  assert_changes(hoist, before, after)


def test_what_reads_the_step_or_a_changing_array_stays():
  text = """
    %0 = read int32 operand0[0]
    array0 = allocate 1
    array0[0] = 1.0
    loop %1 up to 9:
      %2 = read float32 operand1[0 + 1 * %1]
      %3 = read float32 array0[0]
      array1 = collect %2 %3
      %4 = read float32 array1[0 + 1 * %0]
      array0[0] += %4
      result0[0] = 1.0
  """
  assert_keeps(hoist, text)


def test_the_result_of_an_inner_loop_changes_but_that_of_an_earlier_one_does_not():
  before = """
    loop %0 up to 9 with %1 = 0:
      next %0
    loop %2 up to 9:
      loop %3 up to 9 with %4 = %2:
        next %3
      %5 = negate int32 %4
      %6 = negate int32 %1
      result0[0 1] = %5 %6
  """
  after = """
    loop %0 up to 9 with %1 = 0:
      next %0
    %2 = negate int32 %1
    loop %3 up to 9:
      loop %4 up to 9 with %5 = %3:
        next %4
      %6 = negate int32 %5
      result0[0 1] = %6 %2
  """
  assert_changes(hoist, before, after)
