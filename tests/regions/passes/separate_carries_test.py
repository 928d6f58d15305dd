"""`separate_carries` saves the carried cells that others take over."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.separate_carries import separate_carries


def test_exchanged_carries_are_copied_first():
  before = """
    loop %0 up to 9 with %1..%3 = 0 1 2:
      next %2 %1 %0
    result0[0..2] = %1..%3
  """
  after = """
    loop %0 up to 9 with %1..%3 = 0 1 2:
      %4 %5 = copy uint32 %2 %1
      next %4 %5 %0
    result0[0..2] = %1..%3
  """
  assert_changes(separate_carries, before, after)


def test_computed_ones_are_not():
  text = """
    loop %0 up to 9 with %1 %2 = 0 1:
      %3 %4 = negate int32 %2 %1
      next %3 %4
    result0[0 1] = %1 %2
  """
  assert_keeps(separate_carries, text)
