"""`merge_symmetrising` finds the Cholesky factor of a Hermitian part."""

import pytest

from ir_text import assert_changes, assert_keeps
from jax_linalg._regions.passes.merge_symmetrising import merge_symmetrising

STEPS = """
    %0..%3 = read float32 operand0[0..3]
    %4..%6 = add float32 %0 %2 %3, %0 %1 %3
    %7..%9 = multiply float32 %4..%6, 0.5 0.5 0.5
    %10..%13 = kernel cholesky float32 %7 0.0 %8 %9
    result0[0..3] = %10 0.0 %12 %13
"""


def test_the_kernel_takes_the_matrix_itself():
  after = STEPS.replace("cholesky float32 %7 0.0 %8 %9", "symmetrised_cholesky float32 %0..%3")
  assert_changes(merge_symmetrising, STEPS, after)


@pytest.mark.parametrize(
  "old, new",
  [
    ("0.5 0.5 0.5", "0.5 0.25 0.5"),
    (", %0 %1 %3", ", %3 %1 %0"),
    ("= add", "= subtract"),
    ("%10 0.0 %12 %13", "%10..%13"),
  ],
)
def test_other_means_stay_and_so_does_a_factor_whose_upper_part_is_read(old, new):
  assert_keeps(merge_symmetrising, STEPS.replace(old, new))
