"""`narrow_rows` takes the unwritten columns out of what a loop stacks."""

from ir_text import assert_changes
from jax_linalg._regions.passes.narrow_rows import narrow_rows


def test_every_read_follows_its_column():
  before = """
    array0 = allocate 40
    loop %0 up to 9:
      %1 = negate int32 %0
      array0[1 3 + 4 * %0] = %0 %1
    %2 %3 = read int32 array0[5 39]
    loop %4 down from 4:
      %5 = read int32 array0[7 + 4 * %4]
      result0[0..2 + 3 * %4] = %2 %3 %5
  """
  after = """
    array0 = allocate 20
    loop %0 up to 9:
      %1 = negate int32 %0
      array0[0 1 + 2 * %0] = %0 %1
    %2 %3 = read int32 array0[2 19]
    loop %4 down from 4:
      %5 = read int32 array0[3 + 2 * %4]
      result0[0..2 + 3 * %4] = %2 %3 %5
  """
  assert_changes(narrow_rows, before, after)
