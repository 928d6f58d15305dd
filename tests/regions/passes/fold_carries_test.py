"""`fold_carries` stops a loop from carrying what it never changes."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.fold_carries import fold_carries


def test_a_carry_that_keeps_or_gets_its_first_value_becomes_that():
  before = """
    %0 %1 = read float32 operand0[0 1]
    loop %2 up to 9 with %3..%5 = %0 %0 %1:
      %6 = multiply_add float32 %3, %4, %5
      next %6 %4 %1
    result0[0..2] = %3..%5
  """
  after = """
    %0 %1 = read float32 operand0[0 1]
    loop %2 up to 9 with %3 = %0:
      %4 = multiply_add float32 %3, %0, %1
      next %4
    result0[0..2] = %3 %0 %1
  """
  assert_changes(fold_carries, before, after)


def test_one_that_is_set_to_another_fixed_value_differs_in_the_first_pass():
  text = """
    loop %0 up to 9 with %1 = 0.0:
      result0[0 + 1 * %0] = %1
      next 1.0
  """
  assert_keeps(fold_carries, text)
