"""Empty, singular, indefinite and non-finite input, and the independence of a batch's matrices."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lax.linalg import geqrf

import accuracy
import matrices
import spectral_matrices
from jax_features import needs
from ratios import THRESHOLD
from serving import DTYPES, IS_EMULATED, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")
every_dtype = pytest.mark.parametrize("dtype", DTYPES)

N = 6
cholesky = lax.linalg.cholesky_p.bind
eigh = functools.partial(lax.linalg.eigh, symmetrize_input=False)
pivoted_qr = functools.partial(lax.linalg.qr, pivoting=True)
solve_lower = functools.partial(lax.linalg.triangular_solve, left_side=True, lower=True)

# For each call: its op, and the shapes of its operands after the first, which is N × N or N.
CALLS = {
  "cholesky": ("cholesky", cholesky, []),
  "triangular_solve": ("triangular_solve", solve_lower, [(N, 3)]),
  "lu": ("lu", lax.linalg.lu, []),
  "qr": ("qr", lax.linalg.qr, []),
  "pivoted qr": ("qr", pivoted_qr, []),
  "geqrf": ("geqrf", geqrf, []),
  "householder_product": ("householder_product", lax.linalg.householder_product, [(N,)]),
  "ormqr": ("ormqr", lambda *operands: lax.linalg.ormqr(*operands), [(N,), (N, 3)]),
  "tridiagonal_solve": ("tridiagonal_solve", lax.linalg.tridiagonal_solve, [(N,), (N,), (N, 3)]),
  "perturbed tridiagonal_solve": (
    "tridiagonal_solve",
    functools.partial(lax.linalg.tridiagonal_solve, perturb_singular=True),
    [(N,), (N,), (N, 3)],
  ),
  "eigh": ("eigh", eigh, []),
  "upper eigh": ("eigh", functools.partial(eigh, lower=False), []),
  "eigvalsh": ("eigh", lambda a: eigh(a)[1], []),
  "tridiagonal": ("tridiagonal", lax.linalg.tridiagonal, []),
  "svd": ("svd", lax.linalg.svd, []),
  "svdvals": ("svd", jnp.linalg.svdvals, []),
  "hessenberg": ("hessenberg", lax.linalg.hessenberg, []),
  "schur": ("schur", lax.linalg.schur, []),
  "eig": ("eig", lax.linalg.eig, []),
  "eigvals": ("eig", jnp.linalg.eigvals, []),
}
ITERATIVE = [name for name, (op, *_) in CALLS.items() if op in ("eigh", "svd", "schur", "eig")]
PERTURBED = pytest.param("perturbed tridiagonal_solve", marks=needs("perturb_singular"))
MARKED = [pytest.param("ormqr", marks=needs("ormqr")), PERTURBED]
EVERY_CALL = [name for name in CALLS if all(name not in m.values for m in MARKED)] + MARKED


def positive_definite(batch, dtype):
  return matrices.ordinary(matrices.positive_definite, (N, N), dtype, batch)


def good_operands(name, batch, dtype):
  op, _, shapes = CALLS[name]
  first = matrices.random((batch, N) if op == "tridiagonal_solve" else (batch, N, N), dtype)
  rest = [matrices.random((batch, *shape), dtype, seed) for seed, shape in enumerate(shapes, 1)]
  return [positive_definite(batch, dtype) if op == "cholesky" else first, *rest]


def spoil_odd_matrices(x):
  x, info = x.copy(), np.finfo(x.dtype)
  bad = x.reshape(len(x), -1)[1::2]
  bad[0], bad[1], bad[2], bad[3] = np.nan, np.inf, 0, 1
  bad[4, 0], bad[5, -1], bad[6, 0] = np.nan, np.nan, -np.inf
  bad[7] *= -1
  bad[8] *= info.tiny  # Many of these are subnormal.
  bad[9] *= info.max / 8
  return x


def take(tree, index):
  return jax.tree.map(lambda x: x[index], tree)


def run_call(name, batches):
  op, f, _ = CALLS[name]
  return run_kernel(op, accuracy.each(lambda operands: f(*operands)), batches)


def assert_like_stock(op, f, *operands):
  """The same NaN, infinities and integers as stock JAX, and the same values up to rounding."""
  ours = run_kernel(op, f, *operands)
  tolerance = THRESHOLD * matrices.eps(operands[0].dtype)
  accuracy.assert_close(ours, run_stock(f, *operands), tolerance, allow_non_finite=True)
  return ours


@every_dtype
@pytest.mark.parametrize("name", EVERY_CALL)
def test_no_bit_depends_on_other_matrices_on_the_place_or_on_the_thread(name, dtype):
  good = good_operands(name, 21, dtype)
  mixed = [spoil_odd_matrices(x) for x in good]
  # Enough for several threads, with every matrix in every lane, or for several emulated blocks.
  order = matrices.generator("order").integers(0, 21, 1_001 if IS_EMULATED else 10_001)
  all_good, small, large, alone = run_call(
    name, [good, mixed, take(mixed, order), take(mixed, [4])]
  )
  even = slice(0, None, 2)
  assert all(np.isfinite(x).all() for x in jax.tree.leaves(all_good))
  accuracy.assert_same_bits(take(small, even), take(all_good, even), "bad neighbours")
  accuracy.assert_same_bits(large, take(small, order), "other lanes and threads")
  accuracy.assert_same_bits(alone, take(small, [4]), "alone")


@every_dtype
@pytest.mark.parametrize("name", ITERATIVE)
def test_a_matrix_that_has_converged_keeps_its_bits_while_others_iterate(name, dtype):
  family = spectral_matrices.HERMITIAN if CALLS[name][0] == "eigh" else spectral_matrices.SQUARE
  batches = [spectral_matrices.mixed(family, (n, n), dtype, each=8)[0] for n in (2, 3, 4, 9)]
  # Repeated, a matrix has whole packs to itself.
  results = run_call(name, [[x] for a in batches for x in (a, a.repeat(16, axis=0))])
  accuracy.assert_same_bits(results[::2], take(results[1::2], slice(None, None, 16)))


@every_dtype
@pytest.mark.parametrize("name", ITERATIVE)
def test_nan_or_inf_in_an_iteration_gives_nan_for_that_matrix_alone(name, dtype):
  values = [np.nan, np.inf, -np.inf, *[complex(1, np.inf)] * matrices.is_complex(dtype)]
  batches = []
  for n in 1, 3, N:
    is_read = np.tri(n) if CALLS[name][0] == "eigh" else np.ones((n, n))
    entries = np.argwhere(is_read.T if name == "upper eigh" else is_read)
    # The diagonal of a Hermitian matrix is taken to be real.
    spoils = [(i, j, x) for i, j in entries for x in (values[:3] if i == j else values)]
    a = matrices.random((2 * len(spoils), n, n), dtype)
    for matrix, (i, j, x) in zip(a[1::2], spoils, strict=True):
      matrix[i, j] = x
    batches.append([a])
  for x in jax.tree.leaves(run_call(name, batches)):
    assert np.isfinite(x[::2]).all()
    assert np.isnan(x[1::2]).all()


@every_dtype
@pytest.mark.parametrize("name", ["lu", "pivoted qr"])
def test_permutations_stay_valid_whatever_the_input(name, dtype):
  (results,) = run_call(name, [[spoil_odd_matrices(*good_operands(name, 21, dtype))]])
  assert (np.sort(results[2]) == np.arange(N)).all()


@every_dtype
@pytest.mark.parametrize(
  "name",
  ["cholesky", "triangular_solve", "lu", "qr", "pivoted qr", "geqrf", "tridiagonal", "hessenberg"],
)
def test_nan_in_any_entry_that_is_read_shows_in_the_result(name, dtype):
  # How far it spreads varies with the BLAS, so stock is no reference for that.
  entries = (
    np.tri(N) if name in ("cholesky", "triangular_solve", "tridiagonal") else np.ones((N, N))
  )
  rows, cols = np.nonzero(entries)
  operands = good_operands(name, len(rows), dtype)
  operands[0][np.arange(len(rows)), rows, cols] = np.nan
  (results,) = run_call(name, [operands])
  factor = jax.tree.leaves(results)[1 if CALLS[name][0] == "qr" else 0]
  assert np.isnan(factor).any(axis=(1, 2)).all()


@every_dtype
@pytest.mark.parametrize("name", ["tridiagonal_solve", PERTURBED])
def test_nan_in_any_band_shows_in_the_solution(name, dtype):
  entries = [(band, i) for band in range(3) for i in range(N)][1:-1]
  operands = good_operands(name, len(entries), dtype)
  for matrix, (band, i) in enumerate(entries):
    operands[band][matrix, i] = np.nan
  (x,) = run_call(name, [operands])
  assert np.isnan(x).any(axis=1).all()


@every_dtype
def test_cholesky_of_a_matrix_that_is_not_positive_definite_is_nan(dtype):
  a = positive_definite(N + 4, dtype)
  a[np.arange(N), np.arange(N), np.arange(N)] *= -1  # Fails at each step in turn.
  a[N], a[N + 1], a[N + 2] = 0, 1, np.diag(np.arange(N)[::-1])
  l = assert_like_stock("cholesky", jnp.linalg.cholesky, a)
  assert np.isnan(l[:-1, *np.tril_indices(N)]).all()
  assert np.isfinite(l[-1]).all()


@every_dtype
def test_lu_leaves_zero_pivots_in_u(dtype):
  a = np.zeros((N + 2, N, N), dtype)
  a[:N] = positive_definite(N, dtype)[:, ::-1]
  a[np.arange(N), :, np.arange(N)] = 0
  a[N] = 1
  factors, _, _ = assert_like_stock("lu", lax.linalg.lu, a)
  assert np.isfinite(factors).all()
  assert (factors.diagonal(axis1=1, axis2=2) == 0).any(axis=1).all()


@every_dtype
def test_singular_systems_have_no_finite_solution(dtype):
  a = positive_definite(N, dtype)
  a[np.arange(N), :, np.arange(N)] = 0
  b = matrices.random((N, N, 1), dtype)

  def f(a, b):
    return solve_lower(a, b), jnp.linalg.solve(a, b), jnp.linalg.slogdet(a)

  triangular, general, (sign, logdet) = run_kernel("triangular_solve", f, a, b)
  # Rows above the zero do not depend on it.
  np.testing.assert_array_equal(np.isfinite(triangular[..., 0]), np.tri(N, k=-1, dtype=bool))
  assert not np.isfinite(general).all(axis=1).any()
  assert (sign == 0).all()
  assert (logdet == -np.inf).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_division_by_a_zero_diagonal_gives_signed_infinities(dtype):
  a = np.array([0, 0, -0.0, 0], dtype).reshape(-1, 1, 1)
  b = np.array([1, -1, 1, 0], dtype).reshape(-1, 1, 1)
  x = assert_like_stock("triangular_solve", solve_lower, a, b)
  np.testing.assert_array_equal(x.ravel(), [np.inf, -np.inf, -np.inf, np.nan])


@every_dtype
def test_singular_tridiagonal_systems_give_nan(dtype):
  dl, d, du, b = good_operands("tridiagonal_solve", N + 1, dtype)
  d += 8
  for k in range(N):  # Column k of matrix k is zero.
    du[k, k - 1] = d[k, k] = dl[k, (k + 1) % N] = 0
  x = assert_like_stock("tridiagonal_solve", lax.linalg.tridiagonal_solve, dl, d, du, b)
  assert np.isnan(x[:-1]).all()
  assert np.isfinite(x[-1]).all()


@every_dtype
def test_tridiagonal_systems_with_zero_row_sums_give_nan(dtype):
  # Diffusion between insulated ends. The last pivot is exactly zero provided that c / c is one.
  c = np.arange(1, 101, dtype=dtype)[:, None]
  d = c * np.array([1, *[2] * (N - 2), 1], dtype)
  beside = -c * np.ones(N, dtype)
  b = matrices.random((len(c), N, 1), dtype)
  x = assert_like_stock("tridiagonal_solve", lax.linalg.tridiagonal_solve, beside, d, beside, b)
  assert np.isnan(x).all()


@every_dtype
def test_an_infinite_diagonal_entry_gives_a_zero_in_the_solution(dtype):
  d = np.array([[np.inf, 2], [2, np.inf], [-np.inf, 2]], dtype)
  a, b = np.array([np.diag(row) for row in d]), np.ones((3, 2, 1), dtype)

  def f(a, d, b):
    zero = jnp.zeros_like(d)
    tridiagonal = lax.linalg.tridiagonal_solve(zero, d, zero, b)
    return jnp.linalg.solve(a, b), solve_lower(a, b), tridiagonal

  for x in run_kernel("lu", f, a, d, b):
    np.testing.assert_array_equal(x[..., 0], [[0, 0.5], [0.5, 0], [0, 0.5]])


@every_dtype
def test_factors_of_a_diagonal_matrix_keep_its_infinity(dtype):
  a = np.array([np.diag(np.where(np.arange(9) == k, np.inf, 4)) for k in range(9)])

  def f(a):
    return cholesky(a), lax.linalg.lu(a)[0], *lax.linalg.qr(a)

  l, factors, q, r = run_kernel("qr", f, a.astype(dtype))
  np.testing.assert_array_equal(l, np.sqrt(a))
  np.testing.assert_array_equal(factors, a)
  np.testing.assert_array_equal(q, np.broadcast_to(np.eye(9), a.shape))
  np.testing.assert_array_equal(r, a)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3, 3), (2, 0, 0), (2, 3, 0), (2, 0, 3)])
def test_empty_shapes_give_what_stock_gives(shape):
  *batch, m, n = shape

  def f(a, square, band):
    pivots = jnp.zeros((*batch, min(m, n)), np.int32)
    return (
      cholesky(square) if m == n else None,
      solve_lower(square, a),
      lax.linalg.lu(a),
      lax.linalg.lu_pivots_to_permutation(pivots, m),
      lax.linalg.qr(a),
      pivoted_qr(a, full_matrices=False),
      jnp.linalg.qr(a, mode="r"),
      lax.linalg.tridiagonal_solve(band, 4 * band, band, a),
      lax.linalg.svd(a),
      jnp.linalg.svdvals(a),
      [eigh(a), lax.linalg.schur(a), lax.linalg.eig(a)] if m == n else None,
      [lax.linalg.tridiagonal(a), lax.linalg.hessenberg(a)] if m == n > 0 else None,
    )

  operands = [np.ones(s, np.float32) for s in (shape, (*batch, m, m), (*batch, m))]
  # No kernel need run: there is nothing to compute.
  ours = jax.tree.map(np.asarray, jax.jit(f)(*operands))
  accuracy.assert_same_bits(ours, run_stock(f, *operands))
