"""`carry_sums` takes additions to a sum over the batch out of short loops."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.carry_sums import carry_sums


def carry_with_sums(program):
  """The text of a program does not say which of its results are sums."""
  program.results[0].sums = "with errors"
  return carry_sums(program)


def test_each_example_carries_its_total():
  before = """
    loop %0 up to 9:
      %1 = read float32 operand0[0 + 1 * %0]
      result0[0] += %1
  """
  after = """
    loop %0 up to 9 with %1 = 0.0:
      %2 = read float32 operand0[0 + 1 * %0]
      %3 = add float32 %1, %2
      next %3
    result0[0] += %1
  """
  assert_changes(carry_with_sums, before, after)


def test_a_long_loop_still_adds_to_the_buffer_which_keeps_the_errors():
  text = """
    %0 = read float32 operand0[0]
    loop %1 up to 9999:
      result0[0] += %0
  """
  assert_keeps(carry_with_sums, text)


def test_a_sum_for_each_step_stays_in_the_loop():
  text = """
    %0 = read float32 operand0[0]
    loop %1 up to 9:
      result0[0 + 1 * %1] += %0
  """
  assert_keeps(carry_with_sums, text)
