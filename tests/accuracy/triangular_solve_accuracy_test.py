"""op(A) X = B and X op(A) = B, for triangular A."""

import functools
import itertools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
from serving import DTYPES, run_kernel, run_stock

pytestmark = [pytest.mark.usefixtures("forced"), pytest.mark.parametrize("dtype", DTYPES)]

OP = "triangular_solve"
NAMES = ("transpose_a", "conjugate_a", "unit_diagonal", "left_side", "lower")
FLAGS = [
  dict(zip(NAMES, values, strict=True)) for values in itertools.product((False, True), repeat=5)
]
solve_upper = functools.partial(lax.linalg.triangular_solve, left_side=True)


def make_case(upper, kinds, count, flags):
  """A system with `count` right-hand sides, and NaN wherever the solver must not look."""
  n = upper.shape[-1]
  b = matrices.right_hand_sides(upper, (n, count) if flags["left_side"] else (count, n))
  a, unread = upper, np.tri(n, k=0 if flags["unit_diagonal"] else -1, dtype=bool)
  if flags["unit_diagonal"]:
    wide = ratios.widen(upper)
    a = np.triu(wide / wide.diagonal(axis1=1, axis2=2)[..., None], 1) + np.eye(n)
    a = matrices.rounded(a, upper.dtype)
  if flags["lower"]:
    a, unread = a.mT, unread.T

  def ratio(x):
    op_a = a.mT if flags["transpose_a"] else a
    op_a = op_a.conj() if flags["conjugate_a"] else op_a
    return ratios.solve(op_a, x, b) if flags["left_side"] else ratios.solve(op_a.mT, x.mT, b.mT)

  f = functools.partial(lax.linalg.triangular_solve, **flags)
  return accuracy.Case((n, count, flags), f, [matrices.with_nan_where(unread, a), b], kinds, ratio)


def mixed(n, dtype):
  return matrices.mixed(matrices.upper_triangular, (n, n), dtype)


def ordinary_system(n, count, dtype):
  a = matrices.ordinary(matrices.upper_triangular, (n, n), dtype)
  return a, matrices.right_hand_sides(a, (n, count))


def test_residual_is_small_for_every_combination_of_flags(dtype):
  a, kinds = mixed(7, dtype)
  accuracy.assert_accurate(OP, [make_case(a, kinds, 5, flags) for flags in FLAGS])


def test_residual_is_small_at_every_size(dtype):
  # Three in a row include both triangles and both sides, and the cycles are coprime.
  flags, counts = itertools.cycle(FLAGS), itertools.cycle((1, 2, 3, 4, 7, 16, 17))
  batches = [mixed(n, dtype) for n in matrices.SIZES]
  cases = [make_case(*batch, next(counts), next(flags)) for batch in batches for _ in range(3)]
  accuracy.assert_accurate(OP, cases)


def test_grading_by_powers_of_two_costs_no_accuracy(dtype):
  a, b = ordinary_system(11, 3, dtype)
  rows, cols = (matrices.powers_of_two((len(a), 11, 1), dtype, seed) for seed in (0, 1))
  systems = [(a, b), (rows * a * cols.mT, rows * b)]
  x, graded = run_kernel(OP, accuracy.each(lambda system: solve_upper(*system)), systems)
  np.testing.assert_array_equal(graded * cols, x)


def test_diagonals_at_the_ends_of_the_range_divide_accurately(dtype):
  # Their reciprocals are subnormal, or their squares out of range.
  info = np.finfo(dtype)
  phase = 1 - 0.875j if matrices.is_complex(dtype) else 1
  a = matrices.rounded(np.array([info.max, info.max / 3, 8 * info.tiny], float) * phase, dtype)
  b = matrices.rounded([info.max / 2, 1 << 20, 16 * info.tiny], dtype)
  a, b = a.reshape(-1, 1, 1), b.reshape(-1, 1, 1)
  exact = ratios.widen(b) / ratios.widen(a)
  assert ratios.difference(run_kernel(OP, solve_upper, a, b), exact, 1).max() < ratios.THRESHOLD


def test_vector_right_hand_sides_give_what_stock_gives(dtype):
  a = matrices.ordinary(matrices.positive_definite, (6, 6), dtype)  # Well-conditioned triangles.
  b = matrices.random((len(a), 6), dtype)

  def f(a, b):
    return [lax.linalg.triangular_solve(a, b, left_side=side) for side in (False, True)]

  tolerance = ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(run_kernel(OP, f, a, b), run_stock(f, a, b), tolerance)


def test_any_batch_shape_works(dtype):
  accuracy.assert_any_batch_shape_works(OP, solve_upper, *ordinary_system(5, 3, dtype))
