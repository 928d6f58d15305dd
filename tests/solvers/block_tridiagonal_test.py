"""`solve_block_tridiagonal`, against LAPACK on the whole matrix."""

import numpy as np
import pytest
import scipy.linalg
from jax.test_util import check_grads

import jax_linalg
import ratios
from matrices import adjoint, generator, normal, random

BATCH = 18
each_shape = pytest.mark.parametrize(
  "count, n, dtype",
  [(1, 3, np.float64), (2, 1, np.complex64), (9, 4, np.float32), (40, 2, complex)],
)


def offsets(count, n):
  """Block column minus block row, for each entry."""
  blocks = np.arange(count * n) // n
  return blocks - blocks[:, None]


def check(a, count, n, **options):
  """The last matrix is one that fails."""
  b, steps = random((BATCH, count * n, 2), a.dtype), np.arange(count)
  blocks = a.reshape(BATCH, count, n, count, n).swapaxes(2, 3)
  dl, du = blocks[:, steps[1:], steps[:-1]], blocks[:, steps[:-1], steps[1:]]
  sides = b.reshape(BATCH, count, n, 2)
  x = jax_linalg.solve_block_tridiagonal(dl, blocks[:, steps, steps], du, sides, **options)
  assert np.isnan(x[-1]).all()
  a, x, b = a[:-1], np.reshape(x, b.shape)[:-1], b[:-1]
  lapacks = np.array(list(map(scipy.linalg.lu_solve, map(scipy.linalg.lu_factor, a), b)))
  assert ratios.solve(a, np.asarray(x), b).max() <= 10 * ratios.solve(a, lapacks, b).max()


@each_shape
def test_general_blocks(count, n, dtype):
  rng = generator(count)
  a = normal(rng, (BATCH, count * n, count * n), dtype) * (abs(offsets(count, n)) <= 1)
  a[:6] *= 10 ** rng.uniform(-4, 4, (6, count * n, 1))
  if count > 1:
    a[6:9, :n, :n] = 0  # As in a saddle-point system.
  a[-1, :, 0] = 0
  check(a.astype(dtype), count, n)


@each_shape
def test_positive_definite_blocks(count, n, dtype):
  rng = generator(count)
  root = normal(rng, (BATCH, count * n, count * n), dtype) * np.isin(offsets(count, n), (-1, 0))
  a = root @ adjoint(root) + 1000 * np.finfo(dtype).eps * np.eye(count * n)
  units = 10 ** rng.uniform(-4, 4, (6, count * n, 1))
  a[:6] *= units * units.mT
  a[-1, -1, -1] = -1
  check(a.astype(dtype), count, n, assume_a="pos")


def test_a_vector_with_a_hermitian_matrix():
  dl, d, b = np.array([[[1j]]]), np.array([[[2]], [[3]]]), np.array([[3], [4j]])
  np.testing.assert_allclose(jax_linalg.solve_block_tridiagonal(dl, d, None, b), [[1], [1j]])


def test_the_derivative_by_cholesky_holds_in_directions_that_are_not_hermitian():
  def solve(dl, d, du):
    return jax_linalg.solve_block_tridiagonal(dl, d, du, np.ones((2, 2)), assume_a="pos")

  dl = random((1, 2, 2), np.float64)
  check_grads(solve, (dl, np.tile(8 * np.eye(2), (2, 1, 1)), dl.mT), order=1)
