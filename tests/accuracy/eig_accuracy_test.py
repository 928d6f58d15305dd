"""A V = V Λ on the right, and Vᴴ A = Λ Vᴴ on the left."""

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
from spectral_matrices import HARMED_BY_BALANCING, SQUARE

pytestmark = pytest.mark.parametrize("dtype", DTYPES)
forced = pytest.mark.usefixtures("forced")

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 32, 33, 49)
eig = lax.linalg.eig


@functools.cache
def mixed(n, dtype):
  return spectral_matrices.mixed(SQUARE, (n, n), dtype, each=1 + 31 // n)


def nearest(w, targets):
  """For each of `targets`, the index of the nearest value in `w`."""
  return abs(targets[:, :, None] - w[:, None, :]).argmin(axis=2)


@forced
def test_vectors_are_normalised_and_have_small_residuals(dtype):
  cases = []
  for n in SIZES:
    a, kinds = mixed(n, dtype)
    kept = ~np.isin(kinds, HARMED_BY_BALANCING)
    cases.append(accuracy.spectral_case(n, eig, spectral_checks.eig, a[kept], kinds[kept]))
  accuracy.assert_accurate("eig", cases)


@forced
@pytest.mark.parametrize("kind", HARMED_BY_BALANCING)
def test_harmful_balancing_spares_the_values_and_is_about_as_rare_as_in_stock(kind, dtype):
  batches = [spectral_matrices.of_kind(SQUARE, kind, (n, n), dtype, 500) for n in (2, 3, 6)]
  f = accuracy.each(eig)
  for a, ours, stock in zip(
    batches, run_kernel("eig", f, batches), run_stock(f, batches), strict=True
  ):
    assert spectral_checks.eig_but_for_residuals(a, ours).checked_ratio().max() < ratios.THRESHOLD
    harmed, harmed_in_stock = ((~spectral_checks.eig(a, x).passed()).sum() for x in (ours, stock))
    # Three standard deviations of such a count.
    assert harmed <= harmed_in_stock + 3 * np.sqrt(harmed_in_stock + 1)


@forced
def test_results_are_those_of_stock_but_for_order_and_sign(dtype):
  # Residuals would not notice one eigenpair given twice.
  a = matrices.random((matrices.BATCH, 6, 6), dtype)
  (w, *sides), (stock_w, *stock_sides) = run_kernel("eig", eig, a), run_stock(eig, a)
  order = nearest(w, stock_w)
  # The gaps and the condition numbers of these eigenvalues cost about a digit.
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(np.take_along_axis(w, order, 1), stock_w, tolerance)
  for v, stock_v in zip(sides, stock_sides, strict=True):
    v = np.take_along_axis(v, order[:, None], 2)
    signs = np.sign((v.conj() * stock_v).real.sum(axis=1, keepdims=True))
    accuracy.assert_close(v * signs, stock_v, tolerance)


@forced
def test_asking_for_less_changes_no_bit(dtype):
  batches = [mixed(n, dtype)[0] for n in (1, 2, 3, 4, 7, 17)]
  # Separate programs, or the compiler could share one call.
  full = run_kernel("eig", accuracy.each(eig), batches)
  for left, right in (False, False), (True, False), (False, True):
    f = functools.partial(eig, compute_left_eigenvectors=left, compute_right_eigenvectors=right)
    expected = [[w, *[vl] * left, *[vr] * right] for w, vl, vr in full]
    accuracy.assert_same_bits(run_kernel("eig", accuracy.each(f), batches), expected)


@forced
def test_a_permuted_triangular_matrix_gives_its_diagonal_exactly(dtype):
  a = spectral_matrices.of_kind(SQUARE, "permuted triangular", (7, 7), dtype, matrices.BATCH)
  w = run_kernel("eig", jnp.linalg.eigvals, a)
  np.testing.assert_array_equal(np.sort(w), np.sort(a.diagonal(axis1=1, axis2=2)))


@forced
def test_balancing_recovers_the_values_of_a_badly_scaled_matrix(dtype):
  a, d = matrices.random((19, 6, 6), dtype), matrices.powers_of_two((19, 6, 1), dtype)
  w, scaled = run_kernel("eig", accuracy.each(jnp.linalg.eigvals), [a, a * d / d.mT])
  tolerance = 10 * ratios.THRESHOLD * matrices.eps(dtype)
  accuracy.assert_close(np.take_along_axis(scaled, nearest(scaled, w), 1), w, tolerance)


@forced
def test_a_repeated_value_of_a_diagonal_matrix_has_independent_vectors(dtype):
  a = spectral_matrices.of_kind(SQUARE, "diagonal", (6, 6), dtype, matrices.BATCH)
  _, left, right = run_kernel("eig", eig, a)
  assert not ratios.orthogonality(left).any() and not ratios.orthogonality(right).any()


@forced
def test_any_batch_shape_works(dtype):
  accuracy.assert_any_batch_shape_works("eig", eig, mixed(5, dtype)[0])


@pytest.mark.parametrize("n", [3, 16, 32, 40])
def test_signs_and_order_do_not_depend_on_the_batch_size(n, dtype):
  accuracy.assert_batch_size_changes_no_choice("eig", eig, matrices.random((8, n, n), dtype))


@needs("EigImplementation")
def test_an_explicit_implementation_goes_to_stock(dtype):
  f = functools.partial(eig, implementation=lax.linalg.EigImplementation.LAPACK)
  accuracy.assert_left_to_stock(f, mixed(3, dtype)[0])
  accuracy.assert_left_to_stock(lambda a: f(a)[0], mixed(3, dtype)[0])
