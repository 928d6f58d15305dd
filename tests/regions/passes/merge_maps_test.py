"""`merge_maps` joins short maps of one function."""

import functools

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.merge_maps import merge_maps

in_order = functools.partial(merge_maps, maps_go_in_order=True)
in_parallel = functools.partial(merge_maps, maps_go_in_order=False)


def test_a_map_joins_an_earlier_one_if_its_operands_are_ready():
  before = """
    %0 %1 = read float32 operand0[0 1]
    %2 = exp float32 %0
    %3 = negate float32 %2
    %4 = exp float32 %1
    %5 = exp float32 %3
    result0[0 1] = %4 %5
  """
  after = """
    %0 %1 = read float32 operand0[0 1]
    %2 %3 = exp float32 %0 %1
    %4 = negate float32 %2
    %5 = exp float32 %4
    result0[0 1] = %3 %5
  """
  assert_changes(in_parallel, before, after)


def test_it_reads_its_own_results_only_where_maps_go_in_order():
  before = """
    %0 = read float32 operand0[0]
    %1 = exp float32 %0
    %2 = exp float32 %1
    result0[0] = %2
  """
  after = """
    %0 = read float32 operand0[0]
    %1 %2 = exp float32 %0 %1
    result0[0] = %2
  """
  assert_changes(in_order, before, after)
  assert_keeps(in_parallel, before)


def test_none_passes_a_loop():
  text = """
    %0 %1 = read float32 operand0[0 1]
    %2 = exp float32 %0
    loop %3 up to 9:
      result0[0 + 1 * %3] = %2
    %4 = exp float32 %1
    result1[0] = %4
  """
  assert_keeps(in_order, text)
