"""A = U Σ Vᴴ, thin and full."""

import functools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import spectral_checks
import spectral_matrices
from jax_features import needs
from serving import DTYPES, run_kernel
from spectral_matrices import RECTANGULAR

pytestmark = pytest.mark.parametrize("dtype", DTYPES)
forced = pytest.mark.usefixtures("forced")

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 32, 33, 65)
TALL = ((2, 1), (17, 1), (3, 2), (4, 3), (7, 4), (11, 8), (60, 3), (32, 16))
SHAPES = (*((n, n) for n in SIZES), *TALL, *((n, m) for m, n in TALL))
svd = lax.linalg.svd


@functools.cache
def mixed(shape, dtype):
  return spectral_matrices.mixed(RECTANGULAR, shape, dtype, each=1 + 24 // max(shape))


@forced
def test_vectors_are_orthonormal_and_complete_and_reproduce_their_input(dtype):
  cases = []
  for m, n in SHAPES:
    for full in (False, True) if m != n else [n % 2 == 0]:
      f = functools.partial(svd, full_matrices=full)
      cases.append(
        accuracy.spectral_case((m, n, full), f, spectral_checks.svd, *mixed((m, n), dtype))
      )
  for _, s, _ in accuracy.assert_accurate("svd", cases):
    assert not np.signbit(s).any()


@forced
def test_asking_for_less_changes_no_bit(dtype):
  shapes = ((1, 1), (2, 2), (3, 3), (4, 4), (7, 4), (4, 7), (17, 17), (60, 3))
  batches = [mixed(shape, dtype)[0] for shape in shapes]
  # Separate programs, or the compiler could share one call.
  full, thin, values, trimmed = (
    run_kernel("svd", accuracy.each(f), batches)
    for f in (
      svd,
      functools.partial(svd, full_matrices=False),
      functools.partial(svd, compute_uv=False),
      lambda a: svd(a)[1],
    )
  )
  accuracy.assert_same_bits(values, [s for _, s, _ in full])
  accuracy.assert_same_bits(trimmed, values)
  leading = [(u[:, :, : s.shape[1]], s, vh[:, : s.shape[1]]) for u, s, vh in full]
  accuracy.assert_same_bits(thin, leading)


@forced
def test_a_permuted_diagonal_matrix_keeps_its_small_values(dtype):
  p = spectral_matrices.of_kind(RECTANGULAR, "permutation", (6, 6), dtype, matrices.BATCH)
  d = matrices.powers_of_two((matrices.BATCH, 6), dtype)
  s = run_kernel("svd", functools.partial(svd, compute_uv=False), p * d[:, None])
  np.testing.assert_allclose(s, np.sort(d)[:, ::-1], rtol=6 * matrices.eps(dtype))


@forced
def test_scaling_by_a_power_of_two_changes_no_digit(dtype):
  a, d = matrices.random((19, 7, 5), dtype), matrices.powers_of_two((19, 1), dtype) ** 3
  (u, s, vh), scaled = run_kernel("svd", accuracy.each(svd), [a, a * d[:, None]])
  accuracy.assert_same_bits(scaled, (u, s * d, vh))


@forced
def test_any_batch_shape_works(dtype):
  accuracy.assert_any_batch_shape_works("svd", svd, mixed((7, 4), dtype)[0])


@pytest.mark.parametrize("shape", [(3, 3), (60, 3), (16, 32), (48, 48)])
def test_signs_do_not_depend_on_the_batch_size(shape, dtype):
  accuracy.assert_batch_size_changes_no_choice("svd", svd, matrices.random((8, *shape), dtype))


@needs("choice of SVD algorithm on CPU")
def test_an_explicit_algorithm_goes_to_stock(dtype):
  a = matrices.random((matrices.BATCH, 3, 3), dtype)
  f = functools.partial(svd, algorithm=lax.linalg.SvdAlgorithm.QR)
  accuracy.assert_left_to_stock(f, a)
  accuracy.assert_left_to_stock(lambda a: f(a)[1], a)
  default = functools.partial(svd, algorithm=lax.linalg.SvdAlgorithm.DEFAULT)
  accuracy.assert_same_bits(run_kernel("svd", default, a), run_kernel("svd", svd, a))
