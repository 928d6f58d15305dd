"""A = Q R, with and without column pivoting, and the reflectors that it is made of."""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lax.linalg import geqrf  # In public only behind a transpose, as mode="raw".

import accuracy
import matrices
import ratios
from jax_features import has, needs
from serving import DTYPES, run_kernel, run_stock

pytestmark = [pytest.mark.usefixtures("forced"), pytest.mark.parametrize("dtype", DTYPES)]

BOTH = (False, True)
FEW_SHAPES = ((1, 1), (2, 2), (4, 4), (5, 3), (3, 5), (9, 9), (8, 13), (17, 16), (35, 11), (66, 6))


@functools.cache
def mixed(shape, dtype):
  return matrices.mixed(matrices.general, shape, dtype)


def reflect(reflectors, taus, c):
  """H₀ H₁ … C from the definition Hₖ = I - τₖ vₖ vₖᴴ, in higher precision."""
  v = ratios.widen(np.tril(reflectors, -1)) + np.eye(*reflectors.shape[1:])
  for k in reversed(range(taus.shape[1])):
    column = v[:, :, k, None]
    c = c - taus[:, k, None, None] * column * (matrices.adjoint(column) @ c)
  return c


def reflectors_by_numpy(shape, count, dtype):
  """The first `count` reflectors of a mixed batch, with NaN where R would be."""
  a, kinds = mixed(shape, dtype)
  transposed, taus = np.linalg.qr(a, mode="raw")
  unread = ~np.tri(*shape, k=-1, dtype=bool) | (np.arange(shape[1]) >= count)
  return matrices.with_nan_where(unread, transposed.mT), taus[:, :count], kinds


def qr_cases(dtype, pivoting):
  for m, n in matrices.SHAPES:
    a, kinds = mixed((m, n), dtype)
    for full in BOTH if m > n else [n % 2 == 0]:  # It matters only to tall matrices.
      f = functools.partial(lax.linalg.qr, pivoting=pivoting, full_matrices=full)
      yield accuracy.Case((m, n, full), f, [a], kinds, lambda r, a=a: ratios.qr(a, *r))


def assert_triangular_with_real_diagonal(r):
  assert not np.tril(r, -1).any()
  assert not r.diagonal(axis1=1, axis2=2).imag.any()


def test_factors_are_orthogonal_and_triangular_and_reproduce_their_input(dtype):
  for _, r in accuracy.assert_accurate("qr", list(qr_cases(dtype, pivoting=False))):
    assert_triangular_with_real_diagonal(r)


def test_pivoting_takes_the_longest_remaining_column(dtype):
  for q, r, permutation in accuracy.assert_accurate("qr", list(qr_cases(dtype, pivoting=True))):
    assert_triangular_with_real_diagonal(r)
    assert (np.sort(permutation) == np.arange(r.shape[2])).all()
    # remaining[k, j] = ‖R[k:, j]‖
    remaining = np.sqrt(np.cumsum(abs(ratios.widen(r))[:, ::-1] ** 2, axis=1)[:, ::-1])
    longest = remaining.max(axis=2)[:, : min(r.shape[1:])]
    slack = q.shape[1] * (ratios.THRESHOLD * matrices.eps(dtype) * longest + np.finfo(dtype).tiny)
    assert (abs(r.diagonal(axis1=1, axis2=2)) >= longest - slack).all()


def test_reflectors_are_orthogonal_and_reproduce_their_input(dtype):
  def ratio(a, results):
    reflectors, taus = results
    q = reflect(reflectors, taus, np.eye(a.shape[1])).astype(dtype)
    return ratios.qr(a, q, np.triu(reflectors))

  cases = []
  for shape in FEW_SHAPES:
    a, kinds = mixed(shape, dtype)
    cases.append(accuracy.Case(shape, geqrf, [a], kinds, functools.partial(ratio, a)))
  accuracy.assert_accurate("geqrf", cases)


def test_householder_product_multiplies_the_reflectors(dtype):
  cases = []
  for m, n in ((1, 1), (2, 2), (4, 4), (5, 3), (9, 9), (17, 16), (33, 33), (66, 6)):
    for count in {1, (n + 1) // 2, n}:
      reflectors, taus, kinds = reflectors_by_numpy((m, n), count, dtype)
      ratio = functools.partial(
        ratios.difference, exact=reflect(reflectors, taus, np.eye(m, n)), n=m
      )
      f = lax.linalg.householder_product
      cases.append(accuracy.Case((m, n, count), f, [reflectors, taus], kinds, ratio))
  accuracy.assert_accurate("householder_product", cases)


@needs("ormqr")
def test_ormqr_multiplies_by_the_reflectors(dtype):
  cases, widths = [], itertools.cycle((1, 2, 3, 4, 7, 16, 17))
  for m, n in FEW_SHAPES:
    count = min(m, n) - (m > 9)  # Some with fewer taus than columns.
    reflectors, taus, kinds = reflectors_by_numpy((m, n), count, dtype)
    q = reflect(reflectors, taus, np.eye(m))
    for left, transpose in itertools.product(BOTH, BOTH):
      width = next(widths)
      c = matrices.random((len(q), m, width) if left else (len(q), width, m), dtype)
      op_q = matrices.adjoint(q) if transpose else q
      ratio = functools.partial(ratios.difference, exact=op_q @ c if left else c @ op_q, n=m)
      f = functools.partial(lax.linalg.ormqr, left=left, transpose=transpose)
      cases.append(accuracy.Case((m, n, left, transpose), f, [reflectors, taus, c], kinds, ratio))
  accuracy.assert_accurate("ormqr", cases)


def test_signs_taus_and_pivots_are_those_of_stock(dtype):
  # With nothing below the diagonal, LAPACK takes τ = 0 unless it has a phase to remove.
  kinds = ["random"] * 8 + ["diagonal", "triangular", "zero"]
  batches = [matrices.stack(matrices.general, kinds, s, dtype) for s in ((9, 6), (5, 9))]
  for a in batches:
    a[0] = np.triu(a[0].real)
    a[1, 0, 0] = 0
    a[2, 1:, 0] *= np.finfo(dtype).tiny ** 0.75  # Not nothing, though its squares underflow.

  def f(batches):
    return [(geqrf(a), lax.linalg.qr(a), lax.linalg.qr(a[3:], pivoting=True)) for a in batches]

  # The factors are only as well determined as the leading columns are conditioned.
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(run_kernel("qr", f, batches), run_stock(f, batches), tolerance)


def test_r_alone_has_the_bits_of_the_full_call(dtype):
  batches = [mixed(shape, dtype)[0] for shape in ((3, 3), (17, 16), (8, 13))]
  pivoted = functools.partial(lax.linalg.qr, pivoting=True)
  # Separate programs, or the compiler could share one call.
  alone = run_kernel(
    "qr", accuracy.each(lambda a: (jnp.linalg.qr(a, mode="r"), pivoted(a)[1:])), batches
  )
  full = run_kernel("qr", accuracy.each(lambda a: (jnp.linalg.qr(a), pivoted(a))), batches)
  accuracy.assert_same_bits(alone, [(plain[1], with_p[1:]) for plain, with_p in full])


def test_grading_columns_by_powers_of_two_costs_no_accuracy(dtype):
  a = matrices.random((19, 13, 11), dtype)
  d = matrices.powers_of_two((19, 1, 11), dtype) ** 3  # Squares of these are out of range.
  (q, r), (graded_q, graded_r) = run_kernel("qr", accuracy.each(lax.linalg.qr), [a, a * d])
  np.testing.assert_array_equal(graded_q, q)
  np.testing.assert_array_equal(graded_r, r * d)


def test_columns_with_subnormal_reciprocal_norms_are_reflected_accurately(dtype):
  a = np.array([[[2, 1], [1, 2]]], dtype) * (np.finfo(dtype).max / 6)
  assert ratios.qr(a, *run_kernel("qr", lax.linalg.qr, a)).max() < ratios.THRESHOLD


def test_any_batch_shape_works(dtype):
  def f(a, c):
    reflectors, taus = geqrf(a)
    q = lax.linalg.householder_product(reflectors, taus)
    product = lax.linalg.ormqr(reflectors, taus, c) if has("ormqr") else None
    return lax.linalg.qr(a, pivoting=True), q, product

  a, c = matrices.random((19, 6, 5), dtype), matrices.random((19, 6, 2), dtype)
  accuracy.assert_any_batch_shape_works("qr", f, a, c)
