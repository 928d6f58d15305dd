"""A = Z T Zᴴ, and the reduction A = Q H Qᴴ."""

import functools

import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
import spectral_checks
import spectral_matrices
from serving import DTYPES, lower, run_kernel, run_stock
from spectral_matrices import SQUARE

pytestmark = pytest.mark.parametrize("dtype", DTYPES)
forced = pytest.mark.usefixtures("forced")

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 32, 33, 49)
schur, hessenberg = lax.linalg.schur, lax.linalg.hessenberg


@functools.cache
def mixed(n, dtype):
  return spectral_matrices.mixed(SQUARE, (n, n), dtype, each=1 + 31 // n)


def cases(f, check, dtype):
  return [accuracy.spectral_case(n, f, check, *mixed(n, dtype)) for n in SIZES]


@forced
def test_vectors_are_orthonormal_and_give_a_standard_form(dtype):
  accuracy.assert_accurate("schur", cases(schur, spectral_checks.schur, dtype))


@forced
def test_reflectors_give_a_hessenberg_form(dtype):
  accuracy.assert_accurate("hessenberg", cases(hessenberg, spectral_checks.hessenberg, dtype))


@forced
def test_reflectors_and_taus_are_those_of_stock(dtype):
  batches = [matrices.random((8, n, n), dtype) for n in (2, 3, 4, 7)]
  for a in batches:
    # With nothing to annihilate, LAPACK takes τ = 0 unless it has a phase to remove.
    a[0], a[1], a[2], a[3] = 0, np.triu(a[1]), np.triu(a[2], -1), np.triu(a[3].real, -1)
  f = accuracy.each(hessenberg)
  # A reflector is only as well determined as its column is long.
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(run_kernel("hessenberg", f, batches), run_stock(f, batches), tolerance)


@forced
def test_the_form_alone_has_the_bits_of_the_full_call(dtype):
  batches = [mixed(n, dtype)[0] for n in (1, 2, 3, 4, 7, 17)]
  # Separate programs, or the compiler could share one call.
  full = run_kernel("schur", accuracy.each(schur), batches)
  for f in functools.partial(schur, compute_schur_vectors=False), lambda a: schur(a)[0]:
    accuracy.assert_same_bits(run_kernel("schur", accuracy.each(f), batches), [t for t, _ in full])


@forced
def test_a_schur_form_is_left_as_it_is(dtype):
  # Functions of a matrix that is already triangular rely on this to be exact.
  t, _ = run_stock(schur, matrices.random((matrices.BATCH, 7, 7), dtype))
  again, z = run_kernel("schur", schur, t)
  np.testing.assert_array_equal(again, t)
  np.testing.assert_array_equal(z, np.broadcast_to(np.eye(7), z.shape))


@forced
def test_any_batch_shape_works(dtype):
  a = mixed(5, dtype)[0]
  accuracy.assert_any_batch_shape_works("schur", lambda a: (schur(a), hessenberg(a)), a)


@pytest.mark.parametrize("n", [3, 16, 32, 40])
def test_signs_and_order_do_not_depend_on_the_batch_size(n, dtype):
  accuracy.assert_batch_size_changes_no_choice("schur", schur, matrices.random((8, n, n), dtype))


def test_sorting_is_refused_as_by_stock(dtype):
  # On a GPU, stock JAX has no `schur` at all.
  with pytest.raises(NotImplementedError, match=r"sort feature|stock JAX has no schur"):
    lower(functools.partial(schur, sort_eig_vals=True), mixed(3, dtype)[0])
