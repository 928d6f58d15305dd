"""Inputs of the kinds on which users have met wrong results or hangs in batched linear algebra."""

import faulthandler
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import matrices
import ratios
from ratios import THRESHOLD
from serving import DTYPES, run_kernel

pytestmark = pytest.mark.usefixtures("unrouted")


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


def test_independent_batched_inverses_in_one_program_finish():
  # Calls that wait for XLA's pool from inside it deadlock once they outnumber its threads.
  batches = [matrices.random((2000, 12, 12), np.float32, seed) for seed in range(4)]
  faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
  try:
    inverses = run_kernel("lu", lambda batches: jax.tree.map(jnp.linalg.inv, batches), batches)
  finally:
    faulthandler.cancel_dump_traceback_later()
  for a, inverse in zip(batches, inverses, strict=True):
    assert ratios.solve(a, inverse, np.eye(12, dtype=a.dtype)).max() < THRESHOLD
