"""`prune` drops what no result depends on, and nothing else."""

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.prune import prune


def test_dead_cells_go_even_from_within_an_instruction():
  before = """
    %0 %1 = read float32 operand0[0 1]
    %2 %3 = exp float32 %0 %1
    %4 %5 = sum float32 %0 %2, %1 %3
    %6 = sin float32 %4
    result0[0] = %5
  """
  after = """
    %0 %1 = read float32 operand0[0 1]
    %2 = exp float32 %1
    %3 = sum float32 %1 %2
    result0[0] = %3
  """
  assert_changes(prune, before, after)


def test_a_product_loses_whole_rows_and_columns():
  before = """
    %0..%3 = read float32 operand0[0..3]
    %4..%7 = product float32 2x2x2 %0..%3, %0..%3
    result0[0] = %6
  """
  after = """
    %0..%3 = read float32 operand0[0..3]
    %4 = product float32 1x2x1 %2 %3, %0 %2
    result0[0] = %4
  """
  assert_changes(prune, before, after)


def test_a_load_is_trimmed_only_if_little_of_it_is_live():
  before = """
    %0..%7 = read float32 operand0[0..7]
    result0[0] = %6
  """
  after = """
    %0 = read float32 operand0[6]
    result0[0] = %0
  """
  assert_changes(prune, before, after)


def test_a_carry_lives_if_a_later_pass_needs_it():
  before = """
    loop %0 up to 9 with %1..%3 = 0.0 1.0 2.0:
      %4 %5 = exp float32 %2 %3
      %6 = sin float32 %2
      next %6 %4 %5
    result0[0] = %1
  """
  after = """
    loop %0 up to 9 with %1 %2 = 0.0 1.0:
      %3 = exp float32 %2
      %4 = sin float32 %2
      next %4 %3
    result0[0] = %1
  """
  assert_changes(prune, before, after)


def test_a_write_lives_if_the_next_pass_reads_it():
  text = """
    array0 = allocate 4
    array1 = allocate 4
    array0[0] = 1.0
    array1[0] = 1.0
    loop %0 up to 9:
      %1 = read float32 array0[0]
      result0[0 + 1 * %0] = %1
      %2 = read float32 array1[0]
      array0[0] = %2
      array1[0] += %1
  """
  assert_keeps(prune, text)


def test_a_while_that_only_its_own_test_reads_goes():
  before = """
    %0 = read int32 operand0[0]
    loop with %2 = 0:
      %3 = less int32 %2, %0
      break unless %3
      %4 = add int32 %2, 1
      next %4
    result0[0] = %0
  """
  after = """
    %0 = read int32 operand0[0]
    result0[0] = %0
  """
  assert_changes(prune, before, after)


def test_arrays_loops_and_branches_that_nothing_reads_go():
  before = """
    %0 = read bool operand0[0]
    array0 = allocate 10
    loop %1 up to 9:
      array0[0 + 1 * %1] = %1
    %2 = switch:
      if %0:
        give 1.0
    %3 %4 = switch:
      if %0:
        %5 = exp float32 %2
        give %5 2.0
    result0[0] = %4
  """
  after = """
    %0 = read bool operand0[0]
    %1 = switch:
      if %0:
        give 2.0
    result0[0] = %1
  """
  assert_changes(prune, before, after)
