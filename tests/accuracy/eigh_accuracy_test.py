"""A = V Λ Vᴴ, and the reduction A = Q T Qᴴ."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import accuracy
import matrices
import ratios
import spectral_checks
import spectral_matrices
from jax_features import needs
from serving import DTYPES, run_kernel, run_stock
from spectral_matrices import HERMITIAN

pytestmark = pytest.mark.parametrize("dtype", DTYPES)
forced = pytest.mark.usefixtures("forced")

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 21, 32, 33, 59)
eigh = functools.partial(lax.linalg.eigh, symmetrize_input=False)


@functools.cache
def mixed(n, dtype):
  return spectral_matrices.mixed(HERMITIAN, (n, n), dtype, each=1 + 32 // n)


def random(n, dtype):
  return spectral_matrices.of_kind(HERMITIAN, "random", (n, n), dtype, matrices.BATCH)


def unread(n, lower):
  return ~np.tri(n, dtype=bool) if lower else np.tri(n, k=-1, dtype=bool)


def triangles(dtype):
  """Each order and side, a batch, its kinds, and that batch with NaN in the other triangle."""
  for n in SIZES:
    a, kinds = mixed(n, dtype)
    for lower in (False, True) if n <= 17 else [n % 2 == 0]:
      yield n, lower, a, kinds, matrices.with_nan_where(unread(n, lower), a)


@forced
def test_vectors_are_orthonormal_and_reproduce_the_triangle_that_is_read(dtype):
  cases = [
    accuracy.spectral_case(
      (n, lower), functools.partial(eigh, lower=lower), spectral_checks.eigh, *batch
    )
    for n, lower, *batch in triangles(dtype)
  ]
  accuracy.assert_accurate("eigh", cases)


@forced
def test_reflectors_make_the_triangle_that_is_read_tridiagonal(dtype):
  cases = []
  for n, lower, *batch in triangles(dtype):
    f = functools.partial(lax.linalg.tridiagonal, lower=lower)
    check = functools.partial(spectral_checks.tridiagonal, lower=lower)
    cases.append(accuracy.spectral_case((n, lower), f, check, *batch))
  for case, (packed, *_) in zip(cases, accuracy.assert_accurate("tridiagonal", cases), strict=True):
    assert (np.isnan(packed) == unread(*case.name)).all()


@forced
def test_reflectors_and_taus_are_those_of_stock(dtype):
  # Not Hermitian, so that the other triangle must be passed through.
  batches = [matrices.random((8, n, n), dtype) for n in (1, 2, 3, 6)]
  for a in batches:
    # With nothing to annihilate, LAPACK takes τ = 0 unless it has a phase to remove.
    a[0], a[1], a[2] = 0, np.triu(np.tril(a[1], 1), -1), np.triu(np.tril(a[2].real, 1), -1)
    np.einsum("...ii->...i", a)[:] = np.einsum("...ii->...i", a).real

  def f(batches):
    return [lax.linalg.tridiagonal(a, lower=lower) for a in batches for lower in (False, True)]

  # A reflector is only as well determined as its column is long.
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(run_kernel("tridiagonal", f, batches), run_stock(f, batches), tolerance)


@forced
def test_imaginary_parts_of_the_diagonal_are_ignored(dtype):
  a = random(5, dtype).astype(np.result_type(dtype, np.complex64))
  spoiled = a + 7j * np.eye(5, dtype=a.dtype)
  f = accuracy.each(lambda a: (eigh(a), eigh(a, lower=False), lax.linalg.tridiagonal(a)[1:]))
  accuracy.assert_same_bits(*run_kernel("eigh", f, [spoiled, a]))


@forced
def test_values_alone_have_the_bits_of_the_full_call(dtype):
  batches = [mixed(n, dtype)[0] for n in (1, 2, 3, 4, 7, 17)]
  # Separate programs, or the compiler could share one call.
  alone = run_kernel("eigh", accuracy.each(lambda a: eigh(a)[1]), batches)
  accuracy.assert_same_bits(alone, [w for _, w in run_kernel("eigh", accuracy.each(eigh), batches)])


@forced
def test_values_are_sorted_even_if_they_need_not_be(dtype):
  f = functools.partial(eigh, sort_eigenvalues=False, subset_by_index=(0, 5))
  a = random(5, dtype)
  accuracy.assert_same_bits(*run_kernel("eigh", lambda a: (f(a), eigh(a)), a))


@forced
def test_a_diagonal_matrix_gives_its_entries_exactly(dtype):
  a = spectral_matrices.of_kind(HERMITIAN, "diagonal", (7, 7), dtype, matrices.BATCH)
  w, v = run_kernel("eigh", jnp.linalg.eigh, a)
  np.testing.assert_array_equal(w, np.sort(a.diagonal(axis1=1, axis2=2).real))
  assert np.isin(abs(v), (0, 1)).all()


@forced
def test_scaling_by_a_power_of_two_changes_no_digit(dtype):
  a, d = random(6, dtype), matrices.powers_of_two((matrices.BATCH, 1), dtype) ** 3
  (v, w), scaled = run_kernel("eigh", accuracy.each(eigh), [a, a * d[:, None]])
  accuracy.assert_same_bits(scaled, (v, w * d))


@forced
def test_any_batch_shape_works(dtype):
  a = mixed(5, dtype)[0]
  accuracy.assert_any_batch_shape_works("eigh", lambda a: (eigh(a), lax.linalg.tridiagonal(a)), a)


@pytest.mark.parametrize("n", [3, 16, 32, 48])
def test_signs_do_not_depend_on_the_batch_size(n, dtype):
  accuracy.assert_batch_size_changes_no_choice("eigh", eigh, random(n, dtype)[:8])


@needs("EighImplementation")
def test_an_explicit_implementation_goes_to_stock(dtype):
  f = functools.partial(eigh, implementation=lax.linalg.EighImplementation.QR)
  accuracy.assert_left_to_stock(f, random(3, dtype))
  accuracy.assert_left_to_stock(lambda a: f(a)[1], random(3, dtype))
