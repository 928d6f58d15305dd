"""`contract` merges a multiplication into the addition that reads it."""

import pytest

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.contract import contract

START = """
    %0..%2 = read float32 operand0[0..2]
    %3 = multiply float32 %0, %1
    %4 = {}
    result0[0] = %4
"""


@pytest.mark.parametrize(
  "before, after",
  [
    ("add float32 %3, %2", "multiply_add float32 %0, %1, %2"),
    ("add float32 %2, %3", "multiply_add float32 %0, %1, %2"),
    ("subtract float32 %3, %2", "multiply_subtract float32 %0, %1, %2"),
    ("subtract float32 %2, %3", "subtract_product float32 %0, %1, %2"),
    ("sum float32 %3", "sum float32 %0 * %1"),
    ("subtract float32 %3, %3", "subtract float32 %3, %3"),  # It must stay zero.
    ("sum float32 %3 %2", "sum float32 %3 %2"),
  ],
)
def test_a_product_with_one_reader_is_merged(before, after):
  assert_changes(contract, START.format(before), START.format(after))


def test_integers_are_left():
  assert_keeps(contract, START.format("add int32 %3, %2").replace("float32", "int32"))


def test_a_product_does_not_move_into_a_loop():
  text = """
    %0 %1 = read float32 operand0[0 1]
    %2 = multiply float32 %0, %1
    loop %3 up to 9 with %4 = 0.0:
      %5 = add float32 %4, %2
      next %5
    result0[0] = %4
  """
  assert_keeps(contract, text)
