"""Banded solves and rank-one updates, by their kernels and in plain JAX, against LAPACK."""

import functools

import numpy as np
import pytest
import scipy.linalg

import jax_linalg
from matrices import adjoint, eps, generator, normal, random
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")

BATCH = 18
WAYS = {"kernel": run_kernel, "plain": lambda op, f, *args: run_stock(f, *args)}
each_way = pytest.mark.parametrize(
  "way, dtype", [*(("kernel", dtype) for dtype in DTYPES), ("plain", np.complex64)]
)


def to_band(a, below, above):
  """With NaN in its corners, which nothing may read."""
  n = a.shape[-1]
  ab = np.full((len(a), below + above + 1, n), np.nan, a.dtype)
  for k in range(-min(below, n - 1), min(above, n - 1) + 1):
    ab[:, above - k, max(k, 0) : n + min(k, 0)] = np.diagonal(a, k, 1, 2)
  return ab


def backward_error(a, x, b):
  a, x = a.astype(np.clongdouble), x.astype(np.clongdouble)
  return abs(a @ x - b).max((1, 2)) / (abs(a) @ abs(x)).max((1, 2))


def assert_near_lapack(a, x, b):
  errors = (
    backward_error(a, x, b),
    backward_error(
      a, np.array(list(map(scipy.linalg.lu_solve, map(scipy.linalg.lu_factor, a), b))), b
    ),
  )
  assert errors[0].max() <= 10 * max(errors[1].max(), eps(a.dtype) / 2)


@each_way
def test_general_bands(way, dtype):
  shapes = [(1, 0, 0), (3, 4, 5), (9, 0, 2), (9, 2, 0), (16, 1, 1), (33, 3, 2), (129, 2, 3)]
  for n, below, above in shapes:
    rng = generator(n, below)
    a = np.triu(np.tril(normal(rng, (BATCH, n, n), dtype), above), -below)
    a[:6] *= 10 ** rng.uniform(-6, 6, (6, n, 1))
    if below and above:
      a[6:9, 0, 0] = 0  # It cannot do without an exchange.
    a[-1, :, n // 2] = 0
    a, b = a.astype(dtype), random((BATCH, n, 2), dtype)
    solve = functools.partial(jax_linalg.solve_banded, (below, above))
    x = WAYS[way]("solve_banded", solve, to_band(a, below, above), b)
    assert np.isnan(x[-1]).all()
    assert_near_lapack(a[:-1], x[:-1], b[:-1])


@each_way
@pytest.mark.parametrize("lower", [False, True])
def test_positive_definite_bands(lower, way, dtype):
  for n, width in (1, 0), (3, 4), (16, 1), (33, 3), (130, 2):
    rng = generator(n, width)
    root = np.triu(np.tril(normal(rng, (BATCH, n, n), dtype)), -width)
    a = root @ adjoint(root) + 1000 * eps(dtype) * np.eye(n)
    units = 10 ** rng.uniform(-6, 6, (6, n, 1))
    a[:6] *= units * units.mT
    a[-1, n // 2, n // 2] = -1
    a, b = a.astype(dtype), random((BATCH, n, 2), dtype)
    ab = to_band(a, *((width, 0) if lower else (0, width)))
    x = WAYS[way]("solveh_banded", functools.partial(jax_linalg.solveh_banded, lower=lower), ab, b)
    assert np.isnan(x[-1]).all()
    assert_near_lapack(a[:-1], x[:-1], b[:-1])


@each_way
@pytest.mark.parametrize("downdate", [False, True])
def test_rank_one_updates(downdate, way, dtype):
  for n in 1, 2, 3, 4, 7, 17:
    rng = generator(n)
    r = np.triu(normal(rng, (BATCH, n, n), dtype)) + 3 * np.eye(n)
    r[:6] *= 10 ** rng.uniform(-6, 6, (6, 1, n))
    r[6:8] *= np.array([np.finfo(dtype).max ** 0.6, np.finfo(dtype).tiny ** 0.6])[:, None, None]
    # The difference is positive definite if this is shorter than one.
    p = normal(rng, (BATCH, n, 1), dtype)
    p *= np.r_[1 - np.geomspace(0.9, 1e-3, BATCH - 1), 2][:, None, None] / np.linalg.norm(
      p, axis=1, keepdims=True
    )
    r, w = r.astype(dtype), (adjoint(r) @ p).astype(dtype)
    update = functools.partial(jax_linalg.cholesky_update, downdate=downdate)
    junk = np.where(np.tri(n, k=-1, dtype=bool), np.nan, r).astype(dtype)
    new = WAYS[way]("cholesky_update", update, junk, w[..., 0])
    if downdate:
      assert np.isnan(new[-1]).all()
      r, w, new = r[:-1], w[:-1], new[:-1]
    diagonal = np.diagonal(new, 0, 1, 2)
    assert (diagonal.real > 0).all() and not diagonal.imag.any() and not np.tril(new, -1).any()
    r, w, new = (x.astype(np.clongdouble) for x in (r, w, new))
    error = adjoint(new) @ new - adjoint(r) @ r - (-1 if downdate else 1) * w @ adjoint(w)
    lengths = np.sqrt((abs(r) ** 2).sum(1, keepdims=True) + abs(w.mT) ** 2)
    assert (abs(error) <= 4 * (n + 1) * eps(dtype) * lengths * lengths.mT).all()
