"""A = L Lᴴ."""

import functools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
from serving import DTYPES, run_kernel, run_stock

pytestmark = [pytest.mark.usefixtures("forced"), pytest.mark.parametrize("dtype", DTYPES)]

# The public function masks the upper triangle, which would hide what the kernel leaves there.
cholesky = lax.linalg.cholesky_p.bind


def positive_definite(n, dtype):
  return matrices.ordinary(matrices.positive_definite, (n, n), dtype)


def test_factor_is_lower_triangular_and_reproduces_its_input(dtype):
  cases = []
  for n in matrices.SIZES:
    a, kinds = matrices.mixed(matrices.positive_definite, (n, n), dtype)
    cases.append(accuracy.Case(n, cholesky, [a], kinds, functools.partial(ratios.cholesky, a)))
  for l in accuracy.assert_accurate("cholesky", cases):
    diagonal = l.diagonal(axis1=1, axis2=2)
    assert not np.triu(l, 1).any()
    assert (diagonal.real > 0).all()
    assert not diagonal.imag.any()


def test_only_the_lower_triangle_and_the_real_diagonal_are_read(dtype):
  clean = [positive_definite(n, dtype) for n in (2, 5, 9, 16, 35)]
  spoiled = [matrices.with_nan_where(~np.tri(a.shape[1], dtype=bool), a) for a in clean]
  if matrices.is_complex(dtype):
    for a in spoiled:
      np.einsum("bii->bi", a).imag = 3
  accuracy.assert_same_bits(
    *run_kernel("cholesky", accuracy.each(accuracy.each(cholesky)), [spoiled, clean])
  )


def test_grading_by_powers_of_two_costs_no_accuracy(dtype):
  # A ratio of norms cannot see errors in the small entries of a graded matrix.
  a = positive_definite(11, dtype)
  d = matrices.powers_of_two((len(a), 11, 1), dtype)
  l, graded = run_kernel("cholesky", accuracy.each(cholesky), [a, d * a * d.mT])
  np.testing.assert_array_equal(graded, d * l)


def test_unsymmetric_input_gives_what_stock_gives(dtype):
  a = positive_definite(6, dtype)
  a += np.triu(matrices.random(a.shape, dtype), 1) / 8

  def f(a):
    return [lax.linalg.cholesky(a, symmetrize_input=flag) for flag in (False, True)]

  tolerance = ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(run_kernel("cholesky", f, a), run_stock(f, a), tolerance)


def test_any_batch_shape_works(dtype):
  accuracy.assert_any_batch_shape_works("cholesky", cholesky, positive_definite(5, dtype))
