"""P A = L U, and the permutation that its pivots amount to."""

import functools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")
every_dtype = pytest.mark.parametrize("dtype", DTYPES)

lu_of_each = accuracy.each(lax.linalg.lu)


def exchanged(pivots, size):
  """The rows of each matrix after its exchanges."""
  permutations = np.tile(np.arange(size, dtype=np.int32), (len(pivots), 1))
  for rows, partners in zip(permutations, pivots.tolist(), strict=True):
    for k, partner in enumerate(partners):
      rows[k], rows[partner] = rows[partner], rows[k]
  return permutations


def make_case(shape, dtype):
  a, kinds = matrices.mixed(matrices.general, shape, dtype)
  return accuracy.Case(shape, lax.linalg.lu, [a], kinds, lambda r: ratios.lu(a, r[0], r[2]))


@every_dtype
def test_factors_reproduce_their_input_with_partial_pivoting(dtype):
  cases = [make_case(shape, dtype) for shape in matrices.SHAPES]
  # Complex pivots are ranked by |re| + |im|, which is within √2 of the modulus.
  bound = (2**0.5 if matrices.is_complex(dtype) else 1) * (1 + 4 * matrices.eps(dtype))
  for factors, pivots, permutation in accuracy.assert_accurate("lu", cases):
    assert abs(np.tril(factors, -1)).max() <= bound
    assert (pivots >= np.arange(pivots.shape[1])).all()
    np.testing.assert_array_equal(permutation, exchanged(pivots, factors.shape[1]), strict=True)


@every_dtype
def test_pivots_and_factors_are_those_of_stock(dtype):
  batches = [matrices.random((19, *shape), dtype) for shape in ((9, 9), (17, 5), (5, 17))]
  # The factors are only as well determined as the leading blocks are conditioned.
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  ours, stock = run_kernel("lu", lu_of_each, batches), run_stock(lu_of_each, batches)
  accuracy.assert_close(ours, stock, tolerance)


@every_dtype
def test_the_first_of_equal_candidates_is_the_pivot(dtype):
  # Elimination is exact on these, and its entries double at each step: the worst growth there is.
  n = 18
  a = 2 * np.eye(n) - np.tri(n)
  a[:, -1] = 1
  signs = matrices.generator("signs").choice([-1, 1], (19, n, 1))
  factors, pivots, _ = run_kernel("lu", lax.linalg.lu, (signs * a).astype(dtype))
  np.testing.assert_array_equal(pivots, np.tile(np.arange(n), (19, 1)))
  np.testing.assert_array_equal(factors[:, :, -1], signs[..., 0] * 2.0 ** np.arange(n))


@every_dtype
def test_every_lane_can_choose_a_different_row(dtype):
  n = 19
  shifts = np.array([np.roll(np.eye(n, dtype=dtype), shift, axis=0) for shift in range(n)])
  factors, _, permutation = run_kernel("lu", lax.linalg.lu, shifts)
  np.testing.assert_array_equal(factors, np.broadcast_to(np.eye(n), shifts.shape))
  np.testing.assert_array_equal(permutation, np.add.outer(range(n), range(n)) % n)


@every_dtype
def test_grading_columns_by_powers_of_two_costs_no_accuracy(dtype):
  a = matrices.random((19, 11, 11), dtype)
  d = matrices.powers_of_two((19, 1, 11), dtype)
  (factors, pivots, _), (graded, graded_pivots, _) = run_kernel("lu", lu_of_each, [a, a * d])
  np.testing.assert_array_equal(graded_pivots, pivots)
  np.testing.assert_array_equal(graded, np.tril(factors, -1) + np.triu(factors) * d)


@every_dtype
def test_pivots_with_subnormal_reciprocals_divide_accurately(dtype):
  a = np.array([[[2, 1], [1, 2]]], dtype) * (np.finfo(dtype).max / 3)
  factors, _, permutation = run_kernel("lu", lax.linalg.lu, a)
  assert ratios.lu(a, factors, permutation).max() < ratios.THRESHOLD


@every_dtype
def test_any_batch_shape_works(dtype):
  accuracy.assert_any_batch_shape_works("lu", lax.linalg.lu, matrices.random((19, 6, 5), dtype))


def to_permutation(size):
  return functools.partial(lax.linalg.lu_pivots_to_permutation, permutation_size=size)


def random_pivots(count, low, high):
  return matrices.generator(count, low, high).integers(low, high, (19, count), np.int32)


def test_permutation_is_the_product_of_the_exchanges():
  counts, sizes = (1, 1, 4, 5, 17, 300), (1, 6, 4, 16, 17, 1000)
  pivots = [random_pivots(count, 0, size) for count, size in zip(counts, sizes, strict=True)]

  def f(pivots):
    return [to_permutation(size)(p) for p, size in zip(pivots, sizes, strict=True)]

  expected = [exchanged(p, size) for p, size in zip(pivots, sizes, strict=True)]
  accuracy.assert_same_bits(run_kernel("lu_pivots_to_permutation", f, pivots), expected)


def test_pivots_out_of_range_give_what_stock_gives():
  pivots = random_pivots(6, -20, 20)
  pivots[:2, 3] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
  f = to_permutation(8)
  accuracy.assert_same_bits(run_kernel("lu_pivots_to_permutation", f, pivots), run_stock(f, pivots))


def test_any_batch_shape_of_pivots_works():
  pivots = random_pivots(5, 0, 7)
  accuracy.assert_any_batch_shape_works("lu_pivots_to_permutation", to_permutation(7), pivots)
