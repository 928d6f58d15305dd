"""`solve_block_tridiagonal`, by its kernel and in plain JAX, against LAPACK on the whole matrix."""

import functools

import numpy as np
import pytest
import scipy.linalg

import jax_linalg
import ratios
from matrices import adjoint, generator, normal, random
from serving import run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")

BATCH = 18
each_shape = pytest.mark.parametrize(
  "way, count, n, dtype",
  [
    ("plain", 1, 3, np.float64),
    ("plain", 5, 2, np.complex64),
    # One segment, whole ones, and a last one that is short or a lone block.
    ("kernel", 2, 1, np.complex64),
    ("kernel", 9, 4, np.float32),
    ("kernel", 7, 5, np.float64),
    ("kernel", 40, 2, np.complex128),
  ],
)


def offsets(count, n):
  """Block column minus block row, for each entry."""
  blocks = np.arange(count * n) // n
  return blocks - blocks[:, None]


def check(way, a, count, n, is_hermitian=False, **options):
  """The last matrix is one that fails."""
  b, steps = random((BATCH, count * n, 2), a.dtype), np.arange(count)
  blocks = a.reshape(BATCH, count, n, count, n).swapaxes(2, 3)
  dl, du = blocks[:, steps[1:], steps[:-1]], blocks[:, steps[:-1], steps[1:]]
  sides = b.reshape(BATCH, count, n, 2)
  solve = functools.partial(jax_linalg.solve_block_tridiagonal, **options)
  run = run_stock if way == "plain" else functools.partial(run_kernel, "block_tridiagonal")
  x = run(solve, dl, blocks[:, steps, steps], None if is_hermitian else du, sides)
  assert np.isnan(x[-1]).all()
  a, x, b = a[:-1], np.reshape(x, b.shape)[:-1], b[:-1]
  lapacks = np.array(list(map(scipy.linalg.lu_solve, map(scipy.linalg.lu_factor, a), b)))
  assert ratios.solve(a, np.asarray(x), b).max() <= 10 * ratios.solve(a, lapacks, b).max()


@each_shape
def test_general_blocks(way, count, n, dtype):
  rng = generator(count)
  a = normal(rng, (BATCH, count * n, count * n), dtype) * (abs(offsets(count, n)) <= 1)
  a[:6] *= 10 ** rng.uniform(-4, 4, (6, count * n, 1))
  if count > 1:
    a[6:9, :n, :n] = 0  # As in a saddle-point system.
  a[-1, :, 0] = 0
  check(way, a.astype(dtype), count, n)


@each_shape
def test_positive_definite_blocks(way, count, n, dtype):
  rng = generator(count)
  root = normal(rng, (BATCH, count * n, count * n), dtype) * np.isin(offsets(count, n), (-1, 0))
  a = root @ adjoint(root) + 1000 * np.finfo(dtype).eps * np.eye(count * n)
  units = 10 ** rng.uniform(-4, 4, (6, count * n, 1))
  a[:6] *= units * units.mT
  a[-1, -1, -1] = -1
  check(way, a.astype(dtype), count, n, assume_a="pos")
  a[-1, 0] = a[-1, :, 0] = 0
  check(way, a.astype(dtype), count, n, is_hermitian=True)
