"""Inputs of the kinds on which users have met wrong results or hangs in batched linear algebra."""

import faulthandler
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import matrices
import ratios
import spectral_checks
import spectral_matrices
from fresh_process import run_python
from ratios import THRESHOLD
from serving import DTYPES, run_kernel

pytestmark = pytest.mark.usefixtures("forced")


def assert_spectral_op_is_accurate(op, a, **parameters):
  results = run_kernel(op, lambda a: getattr(lax.linalg, op)(a, **parameters), a)
  assert getattr(spectral_checks, op)(a, results).checked_ratio().max() < THRESHOLD


def test_many_3x3_systems_are_solved_with_pivoting():
  a, b = matrices.random((50_000, 3, 3), np.float32), matrices.random((50_000, 3, 1), np.float32)
  a[::3, 0, 0] = 0
  a[1::3, 0, 0] *= 1e-7
  assert ratios.solve(a, run_kernel("lu", jnp.linalg.solve, a, b), b).max() < THRESHOLD


def test_many_tridiagonal_systems_are_solved_with_pivoting():
  dl, d, du = matrices.random((3, 4096, 64), np.float32)
  d[::2, 0] = 0
  b = matrices.random((4096, 64, 1), np.float32)
  x = run_kernel("tridiagonal_solve", lax.linalg.tridiagonal_solve, dl, d, du, b)
  assert ratios.tridiagonal_solve(dl, d, du, x, b).max() < THRESHOLD


@pytest.mark.parametrize("dtype", DTYPES)
def test_tridiagonal_system_with_a_zero_diagonal_has_the_dense_solution(dtype):
  dl, d, du = np.array([[0, 1, 2, 3], [0, 0, 0, 0], [4, 5, 6, 0]], dtype)
  b = np.array([[1], [2], [3], [4]], dtype)
  batch = [np.stack([x] * matrices.BATCH) for x in (dl, d, du, b)]
  x = run_kernel("tridiagonal_solve", lax.linalg.tridiagonal_solve, *batch)
  exact = np.linalg.solve(np.diag(dl[1:], -1) + np.diag(du[:-1], 1), b.astype(np.complex128))
  assert ratios.difference(x, exact, 4).max() < THRESHOLD


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_every_factorisation_survives_entries_whose_squares_are_out_of_range(scale):
  a = matrices.ordinary(matrices.positive_definite, (4, 4), np.float32) * np.float32(scale)

  def f(a):
    qrs = [lax.linalg.qr(a, pivoting=pivoting) for pivoting in (False, True)]
    return jnp.linalg.cholesky(a), lax.linalg.lu(a), qrs, jnp.linalg.inv(a)

  l, (factors, _, permutation), qrs, inverse = run_kernel("qr", f, a)
  assert ratios.cholesky(a, l).max() < THRESHOLD
  assert ratios.lu(a, factors, permutation).max() < THRESHOLD
  assert all(ratios.qr(a, *qr).max() < THRESHOLD for qr in qrs)
  assert ratios.solve(a, inverse, np.eye(4, dtype=a.dtype)).max() < THRESHOLD


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("op", ["eigh", "tridiagonal", "svd", "hessenberg", "schur", "eig"])
def test_every_spectral_op_survives_entries_whose_squares_are_out_of_range(op, scale):
  a = matrices.ordinary(matrices.positive_definite, (4, 4), np.float32) * np.float32(scale)
  assert_spectral_op_is_accurate(op, a)


@pytest.mark.parametrize("op", ["schur", "eig"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_cyclic_shifts_and_skew_symmetric_matrices_do_not_stall(op, dtype):
  for n in 3, 4, 8, 15:
    shifts = [np.roll(np.eye(n, dtype=dtype), k, axis=0) for k in range(1, n)]
    skew = [
      spectral_matrices.of_kind(spectral_matrices.SQUARE, kind, (n, n), dtype, 50)
      for kind in ("skew-symmetric", "skew tridiagonal")
    ]
    assert_spectral_op_is_accurate(op, np.concatenate([shifts, *skew]))


@pytest.mark.parametrize("op, shape", [("svd", (1000, 60, 3)), ("eig", (512, 3, 3))])
def test_many_small_spectra_are_right(op, shape):
  parameters = {"full_matrices": False} if op == "svd" else {}
  assert_spectral_op_is_accurate(op, matrices.random(shape, np.float32), **parameters)


def test_svd_of_a_matrix_with_an_infinity_is_nan_at_once_whoever_serves_it():
  # In a process of its own, with the real routes, since LAPACK cannot be interrupted.
  script = """
    import functools, jax, numpy as np
    import matrices
    from jax_features import has
    from serving import lower, served_ops

    calls = [(3, {}), (300, {}), (300, {"compute_uv": False})]
    if has("choice of SVD algorithm on CPU"):
      calls.append((3, {"algorithm": jax.lax.linalg.SvdAlgorithm.QR}))
    for n, options in calls:
      a = matrices.ordinary(matrices.positive_definite, (n, n), np.float32, 2)
      a[0, 0, 0] = np.inf
      lowered = lower(functools.partial(jax.lax.linalg.svd, **options), a)
      for x in jax.tree.leaves(lowered.compile()(a)):
        assert np.isnan(x[0]).all() and np.isfinite(x[1]).all(), (n, options)
      print("kernel" if "svd" in served_ops(lowered.as_text()) else "stock")
  """
  first, *others = run_python(script, timeout=60)[0].split()
  assert (first, set(others)) == ("kernel", {"stock"})


def test_independent_batched_inverses_and_eigenproblems_in_one_program_finish():
  # Calls that wait for XLA's pool from inside it deadlock once they outnumber its threads.
  batches = [matrices.random((2000, 12, 12), np.float32, seed) for seed in range(4)]
  batches = [a + a.mT for a in batches]

  def f(batches):
    return [(jnp.linalg.inv(a), lax.linalg.eigh(a)) for a in batches]

  faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
  try:
    results = run_kernel("eigh", f, batches)
  finally:
    faulthandler.cancel_dump_traceback_later()
  for a, (inverse, eigh) in zip(batches, results, strict=True):
    assert ratios.solve(a, inverse, np.eye(12, dtype=a.dtype)).max() < THRESHOLD
    assert spectral_checks.eigh(a, eigh).passed().all()
