"""Where LAPACK does better than its normwise bound, so do we: small values, zeros and the range."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import extended
import matrices
from matrices import adjoint, eps, generator, normal, rounded
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")
each_dtype = pytest.mark.parametrize("dtype", DTYPES)

COUNT = 100  # Matrices in a family.


def eigh(a, lower=True):
  return lax.linalg.eigh(a, lower=lower, symmetrize_input=False)


def svdvals(a):
  return lax.linalg.svd(a, compute_uv=False)


def run_both(op, f, *args):
  return run_kernel(op, f, *args), run_stock(f, *args)


def median_errors(values, exact, dtype):
  """For each family of `COUNT` matrices, the median of their worst relative errors, in ε."""
  errors = (abs(values - exact) / abs(exact)).max(-1) / eps(dtype)
  return np.median(errors.reshape(-1, COUNT), axis=1).astype(float)


def assert_level_with_stock(ours, stock, exact, dtype):
  ours, stock = (median_errors(values, exact, dtype) for values in (ours, stock))
  assert np.all(ours <= 10 * np.maximum(stock, 0.5)), f"{ours}; stock has {stock}"


def grades(rng, n, least):
  """Three families of n factors from one to `least`: falling, rising and shuffled."""
  falling = np.tile(np.geomspace(1, least, n), (COUNT, 1))
  return np.concatenate([falling, falling[:, ::-1], rng.permuted(falling, axis=1)])


def hermitian(a, dtype):
  return rounded((a + adjoint(a)) / 2, dtype)


def covariances(rng, count, n, dtype):
  samples = normal(rng, (count, n, 3 * n), dtype)
  return samples @ adjoint(samples) / (3 * n)


def decoupled(first, second):
  zeros = np.zeros((len(first), first.shape[1], second.shape[2]))
  return np.block([[first, zeros], [zeros.swapaxes(1, 2), second]])


@each_dtype
@pytest.mark.parametrize("n", [3, 6])
def test_eigh_of_graded_matrices_from_either_triangle(n, dtype):
  rng = generator("graded", n)
  definite, indefinite = (
    covariances(rng, 3 * COUNT, n, dtype),
    normal(rng, (3 * COUNT, n, n), dtype),
  )
  d = grades(rng, n, eps(dtype) ** 0.5)
  kinds = [definite, indefinite, np.triu(np.tril(definite, 1), -1)]
  a = hermitian(np.concatenate([d[:, :, None] * m * d[:, None] for m in kinds]), dtype)
  exact = extended.eigvalsh(a)
  ours, stock = run_both("eigh", lambda a: [eigh(a)[1], eigh(a, lower=False)[1]], a)
  for our_values, stock_values in zip(ours, stock, strict=True):
    assert_level_with_stock(our_values, stock_values, exact, dtype)
  # LAPACK is accurate for one direction from each triangle. We are for both, from both.
  falling_or_rising = np.arange(9) % 3 < 2
  best = np.minimum(*(median_errors(values, exact, dtype) for values in stock))
  for values in ours:
    assert np.all((median_errors(values, exact, dtype) <= 10 * best)[falling_or_rising])


@each_dtype
def test_eigh_turns_each_block_its_own_way(dtype):
  rng = generator("blocks")
  d = grades(rng, 4, eps(dtype) ** 0.5)[: 2 * COUNT]
  block = (
    d[:, :, None] * np.triu(np.tril(covariances(rng, 2 * COUNT, 4, dtype), 1), -1) * d[:, None]
  )
  a = hermitian(decoupled(block, block[::-1]), dtype)
  (v, w), (_, stock) = run_both("eigh", eigh, a)
  assert_level_with_stock(w, stock, extended.eigvalsh(a), dtype)
  assert abs(a @ v - v * w[:, None]).max() < 30 * eps(dtype)


@each_dtype
@pytest.mark.parametrize("shape", [(3, 3), (6, 6), (9, 4), (4, 5)])
def test_svd_of_graded_matrices(shape, dtype):
  rng = generator("graded", shape)
  m, least = normal(rng, (3 * COUNT, *shape), dtype), eps(dtype) ** 0.75
  rows, columns = grades(rng, shape[0], least)[:, :, None], grades(rng, shape[1], least)[:, None]
  bidiagonal = np.triu(np.tril(m, 1))
  kinds = [rows * m, m * columns, np.sqrt(rows * columns) * m, bidiagonal * columns]
  a = rounded(np.concatenate(kinds), dtype)
  exact = extended.svdvals(a)
  for f in svdvals, lax.linalg.svd:
    ours, stock = (x if f is svdvals else x[1] for x in run_both("svd", f, a))
    assert_level_with_stock(ours, stock, exact, dtype)


def scales_of_blocks(dtype):
  """Two factors for each matrix. The families have the small block last, first, and far out."""
  small = float(np.finfo(dtype).tiny) ** 0.7
  pairs = [(1, small), (small, 1), (small**-0.6, small**0.6)]
  return np.repeat(pairs, COUNT, axis=0).T[:, :, None, None]


@each_dtype
@pytest.mark.parametrize("n", [2, 4])
def test_decoupled_blocks_each_have_their_own_accuracy(n, dtype):
  scales = 2 ** np.round(np.log2(scales_of_blocks(dtype)))
  rng = generator("decoupled", n)
  blocks = [hermitian(covariances(rng, 3 * COUNT, n, dtype), dtype) for _ in scales]
  a = rounded(decoupled(*(blocks * scales)), dtype)
  exact = np.sort(np.hstack([extended.eigvalsh(b) for b in blocks] * scales[..., 0]))
  results = {
    "eigh": run_kernel("eigh", lambda a: eigh(a)[1], a),
    "svd": run_kernel("svd", svdvals, a),
    "schur": run_kernel("schur", lambda a: lax.linalg.schur(a)[0], a).diagonal(axis1=1, axis2=2),
    "eig": run_kernel("eig", jnp.linalg.eigvals, a),
  }
  for op, values in results.items():
    assert median_errors(np.sort(values.real), exact, dtype).max() < 4 * n, op


@each_dtype
def test_eig_of_decoupled_blocks_has_accurate_values_and_vectors(dtype):
  scales = 2 ** np.round(np.log2(scales_of_blocks(dtype)))
  blocks = matrices.random((2, 3 * COUNT, 3, 3), dtype)
  a = rounded(decoupled(*(blocks * scales)), dtype)
  exact = np.hstack([extended.eigvals(b) for b in blocks] * scales[..., 0])
  (w, v), (stock, _) = run_both("eig", jnp.linalg.eig, a)

  def matched(values):
    return np.take_along_axis(values, abs(values[:, None] - exact[:, :, None]).argmin(-1), -1)

  assert_level_with_stock(matched(w), matched(stock), exact, dtype)
  wide = extended.widen(v)
  residuals = abs(a @ wide - wide * w[:, None]).max(1) / abs(w)
  assert np.median(residuals.max(1)) < 30 * eps(dtype)


def test_the_reported_spectra():
  covariance = np.float32([[2, 100, 1e4], [100, 2e4, 1e6], [1e4, 1e6, 2e8]])
  assert run_kernel("eigh", jnp.linalg.eigvalsh, covariance)[0] == pytest.approx(1.3333, 1e-4)
  rising = np.float32([[1e-6, 1e-3, 0], [0, 1e-3, 1], [0, 0, 1]])
  least = extended.svdvals(rising[None])[0, -1]
  assert abs(run_kernel("svd", svdvals, rising)[-1] / least - 1) < 4 * eps(np.float32)


def small_integers(rng, shape, dtype, most=9):
  parts = rng.integers(-most, most + 1, (2, *shape))
  return (parts[0] + 1j * parts[1] if matrices.is_complex(dtype) else parts[0]).astype(dtype)


def assert_noticed_as_often(ours, stock, families):
  ours, stock = (noticed.reshape(families, -1).mean(1) for noticed in (ours, stock))
  assert np.all(ours >= 0.9 * stock), f"{ours}; stock has {stock}"


@each_dtype
@pytest.mark.parametrize("n", [2, 3, 4, 6, 9])
def test_lu_finds_the_zero_pivot_of_singular_integer_matrices(n, dtype):
  rng, count = generator("singular", n), 300
  repeated, combined = small_integers(rng, (2, count, n, n), dtype)
  repeated[:, :, -1] = repeated[:, :, n // 3]
  combined[:, -1] = combined[:, 0] + 2 * combined[:, -2]
  a = np.concatenate([repeated, repeated.swapaxes(1, 2), combined])
  results = run_both("lu", lambda a: lax.linalg.lu(a)[0], a)
  assert_noticed_as_often(*((lu.diagonal(axis1=1, axis2=2) == 0).any(1) for lu in results), 3)


@each_dtype
def test_tridiagonal_solve_refuses_singular_integer_matrices(dtype):
  count = 5000  # A third go unnoticed in complex dtypes, so a small sample would be mostly chance.
  u, v = small_integers(generator("rank one"), (2, count, 2), dtype)
  diagonals = [u * v[:, ::-1] * [0, 1], u * v, u * v[:, ::-1] * [1, 0]]
  operands = [x.astype(dtype) for x in (*diagonals, np.ones((count, 2, 1)))]
  results = run_both("tridiagonal_solve", lax.linalg.tridiagonal_solve, *operands)
  assert_noticed_as_often(*(~np.isfinite(x).all((1, 2)) for x in results), 1)


@each_dtype
@pytest.mark.parametrize("n", [2, 3, 6])
def test_cholesky_refuses_semidefinite_integer_matrices(n, dtype):
  factors = small_integers(generator("semidefinite", n), (2, 500, n, n - 1), dtype, most=3)
  factors[0, :, :, 1:] = 0
  a = np.concatenate(factors @ adjoint(factors))
  results = run_both("cholesky", jnp.linalg.cholesky, a)
  assert_noticed_as_often(*(np.isnan(x).any((1, 2)) for x in results), 2)


@each_dtype
def test_one_rounding_from_singular_is_not_singular(dtype):
  a = np.array([[[1, 1], [1, 1 + eps(dtype)]], [[1, 1], [1, 1 - eps(dtype) / 2]]], dtype)
  lu = run_kernel("lu", lambda a: lax.linalg.lu(a)[0], a)
  np.testing.assert_array_equal(lu[:, 1, 1], a[:, 1, 1] - 1)
  assert np.isfinite(run_kernel("cholesky", jnp.linalg.cholesky, a[0])).all()


def test_the_reported_singular_matrices():
  for a in [[1, 2], [3, 6]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]:
    assert not np.isfinite(run_kernel("lu", jnp.linalg.inv, np.float32(a))).all()
  assert np.isnan(run_kernel("cholesky", jnp.linalg.cholesky, np.full((3, 3), 2, np.float32))).any()


@each_dtype
def test_quotients_reach_both_ends_of_the_range(dtype):
  info = np.finfo(dtype)
  # Each part of a complex number must be normal, or XLA reads it as zero.
  top, bottom = (
    0.98 * float(info.max),
    float(info.tiny) * (32 if matrices.is_complex(dtype) else 1.1),
  )
  pairs = [(top, 0.75), (top, 2 / top**0.5), (top, bottom), (1, top), (bottom * 4, top)]
  pairs += [(bottom, 1.9), (bottom, top**0.5), (1, bottom)]
  phases = np.exp([0.8j, 0.1j]) if matrices.is_complex(dtype) else np.ones(2)
  x, y = np.array([(x * phases[0], y * phases[1]) for x, y in pairs if x * y <= top]).T
  a, b = rounded(y, dtype)[:, None, None], rounded(x * y, dtype)[:, None, None]
  exact = extended.widen(b) / a
  triangular = functools.partial(lax.linalg.triangular_solve, left_side=True)

  def tridiagonal(a, b):
    return lax.linalg.tridiagonal_solve(0 * a[..., 0], a[..., 0], 0 * a[..., 0], b)

  for op, f in ("triangular_solve", triangular), ("tridiagonal_solve", tridiagonal):
    assert np.all(abs(run_kernel(op, f, a, b) - exact) <= 4 * eps(dtype) * abs(exact)), op
