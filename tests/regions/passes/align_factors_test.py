"""`align_factors` gives a product operands that two strides can walk."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.align_factors import align_factors


def test_a_scattered_factor_is_copied_once():
  before = """
    %0 %1 = read float32 operand0[0 1]
    %2 %3 = sin float32 %0 %1
    %4..%7 = product float32 2x2x2 %0 %2 %1 %3, %0 %2 %1 %3
    result0[0..3] = %4..%7
  """
  after = """
    %0 %1 = read float32 operand0[0 1]
    %2 %3 = sin float32 %0 %1
    %4..%7 = copy uint32 %0 %2 %1 %3
    %8..%11 = product float32 2x2x2 %4..%7, %4..%7
    result0[0..3] = %8..%11
  """
  assert_changes(align_factors, before, after)


def test_transposed_reversed_and_repeated_factors_are_not():
  text = """
    %0..%3 = read float32 operand0[0..3]
    %4..%7 = product float32 2x2x2 %0 %2 %1 %3, %3 %2 %3 %2
    result0[0..3] = %4..%7
  """
  assert_keeps(align_factors, text)
