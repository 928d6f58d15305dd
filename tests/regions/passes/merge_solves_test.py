"""`merge_solves` finds the steps in which JAX solves a linear system."""

import pytest

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.merge_solves import merge_solves
from jax_linalg._regions.passes.prune import prune

STEPS = """
    %0..%5 = read float32 operand0[0..5]
    %6..%13 = kernel lu float32 %0..%3
    %14 %15 = to_int32 float32 %12 %13
    array0 = collect %4 %5
    %16 %17 = read float32 array0[0 0 + 1 * %14 %15]
    %18 %19 = kernel triangular_solve left_side lower unit_diagonal float32 %6 0.0 %8 %9, %16 %17
    %20 %21 = kernel triangular_solve left_side float32 %6 %7 0.0 %9, %18 %19
    result0[0 1] = %20 %21
"""


def test_they_become_one_kernel():
  after = """
    %0..%5 = read float32 operand0[0..5]
    %6 %7 = kernel solve has_b b_is_matrix float32 %0..%3, %4 %5
    result0[0 1] = %6 %7
  """
  assert_changes(lambda program: prune(merge_solves(program)), STEPS, after)


@pytest.mark.parametrize(
  "old, new",
  [
    ("result0[0 1] = %20 %21", "result0[0..2] = %20 %21 %6"),
    ("result0[0 1] = %20 %21", "result0[0..2] = %20 %21 %18"),
    ("* %14 %15", "* %15 %14"),
    ("to_int32 float32 %12 %13", "to_int32 float32 %10 %11"),
    ("lower unit_diagonal", "lower"),
    ("%6 %7 0.0 %9", "%6 %8 0.0 %9"),
    (", %18 %19", ", %19 %18"),
  ],
)
def test_other_steps_stay(old, new):
  assert_keeps(merge_solves, STEPS.replace(old, new))
