"""`choose_entries` turns a read that chooses among a few cells into selects."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.choose_entries import choose_entries


def test_each_further_choice_is_one_select():
  before = """
    %0..%2 = read float32 operand0[0..2]
    %3 = read int32 operand1[0]
    array0 = collect %0..%2
    %4 = read float32 array0[0 + 1 * %3]
    result0[0] = %4
  """
  after = """
    %0..%2 = read float32 operand0[0..2]
    %3 = read int32 operand1[0]
    array0 = collect %0..%2
    %4 = and int32 %3, 1
    %5 = equal int32 %4, 1
    %6 = select float32 %5, %1, %0
    %7 = and int32 %3, 2
    %8 = equal int32 %7, 2
    %9 = select float32 %8, %2, %6
    result0[0] = %9
  """
  assert_changes(choose_entries, before, after)


def test_the_entries_of_a_row_share_their_comparison_within_a_loop_too():
  before = """
    %0..%3 = read float32 operand0[0..3]
    array0 = collect %0..%3
    loop %4 up to 9:
      %5 = read int32 operand1[0 + 1 * %4]
      %6 %7 = read float32 array0[0 1 + 2 * %5]
      result0[0 1 + 2 * %4] = %6 %7
  """
  after = """
    %0..%3 = read float32 operand0[0..3]
    array0 = collect %0..%3
    loop %4 up to 9:
      %5 = read int32 operand1[0 + 1 * %4]
      %6 = equal int32 %5, 1
      %7 %8 = select float32 %6 %6, %2 %3, %0 %1
      result0[0 1 + 2 * %4] = %7 %8
  """
  assert_changes(choose_entries, before, after)


def test_a_read_with_many_choices_stays():
  text = """
    %0..%8 = read float32 operand0[0..8]
    %9 = read int32 operand1[0]
    array0 = collect %0..%8
    %10 = read float32 array0[0 + 1 * %9]
    result0[0] = %10
  """
  assert_keeps(choose_entries, text)


def test_a_read_at_one_place_for_all_examples_stays():
  text = """
    %0..%2 = read float32 operand0[0..2]
    array0 = collect %0..%2
    loop %3 up to 2:
      %4 = read float32 array0[0 + 1 * %3]
      result0[0 + 1 * %3] = %4
  """
  assert_keeps(choose_entries, text)
