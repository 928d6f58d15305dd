"""The values of the public functions, from their kernels and from the plain JAX behind them."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import jax_linalg
import matrices
import ratios
from matrices import adjoint, eps, general, positive_definite
from ratios import THRESHOLD
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")

_KERNEL_CASES = [("kernel", n, dtype) for n in (1, 2, 3, 4, 7, 17) for dtype in DTYPES]
_PLAIN_CASES = [("plain", 5, np.float32), ("plain", 5, np.complex128)]
everywhere = pytest.mark.parametrize("way, n, dtype", _KERNEL_CASES + _PLAIN_CASES)
both_ways = pytest.mark.parametrize("way", ["kernel", "plain"])


def run(way, op, f, *args):
  return run_kernel(op, f, *args) if way == "kernel" else run_stock(f, *args)


def nonsingular(n, dtype):
  a, kinds = matrices.mixed(general, (n, n), dtype)
  return a[~np.isin(kinds, ["rank-deficient", "zero columns", "zero", "triangular"])]


def doubled(a):
  return a.astype(np.promote_types(a.dtype, np.float64))


@everywhere
def test_solve_and_inv_are_backward_stable(way, n, dtype):
  a, p = nonsingular(n, dtype), matrices.mixed(positive_definite, (n, n), dtype)[0]
  b, c = matrices.right_hand_sides(a, (n, 1)), matrices.right_hand_sides(p, (n, 3))
  g = matrices.ordinary(general, (n, n), dtype)

  def solve(a, b, p, c, g):
    return jax_linalg.solve(a, b), jax_linalg.solve(p, c, assume_a="pos"), jax_linalg.inv(g)

  x, y, z = run(way, "solve", solve, a, b, p, c, g)
  assert ratios.solve(a, x, b).max() < THRESHOLD
  assert ratios.solve(p, y, c).max() < THRESHOLD
  assert ratios.solve(g, z, np.eye(n, dtype=dtype)).max() < THRESHOLD


@both_ways
def test_an_indefinite_matrix_fails_alone(way):
  a = matrices.ordinary(positive_definite, (4, 4), np.float32)
  a[5] *= -1
  x = run(way, "solve", functools.partial(jax_linalg.solve, assume_a="pos"), a, a)
  assert np.flatnonzero(np.isnan(x).any(axis=(1, 2))).tolist() == [5]


@everywhere
def test_determinants_match_numpy(way, n, dtype):
  a = matrices.ordinary(general, (n, n), dtype)
  det, (sign, log) = run(way, "det", lambda a: (jax_linalg.det(a), jax_linalg.slogdet(a)), a)
  exact, bound = np.linalg.det(doubled(a)), THRESHOLD * eps(dtype) * np.linalg.cond(a)
  assert np.all(abs(det / exact - 1) < bound)
  assert np.all(abs(sign * np.exp(doubled(log)) / exact - 1) < bound)


@both_ways
def test_slogdet_beyond_the_range_and_at_zero(way):
  a = np.float32([np.diag([1e30, -1e30, 1e30]), 1e-30 * np.eye(3), np.ones((3, 3))])
  sign, log = run(way, "det", jax_linalg.slogdet, a)
  assert sign.tolist() == [-1, 1, 0]
  np.testing.assert_allclose(log, [90 * np.log(10), -90 * np.log(10), -np.inf], 4 * eps(a.dtype))


def test_det_survives_partial_products_out_of_range():
  a = np.diag(np.float32([2**100, 2**100, 2**-100, 2**-99]))
  assert run_kernel("det", jax_linalg.det, a) == 2


@everywhere
def test_expm_is_accurate_at_each_norm_in_a_batch(way, n, dtype):
  a = matrices.ordinary(general, (n, n), dtype)
  norms = np.geomspace(1e-6, 50, len(a))
  a = (a * (norms / ratios.norm(a))[:, None, None]).astype(dtype)
  # Taylor's series in extended precision: SciPy's own error can exceed ours.
  small = ratios.widen(a) / 256
  exact = functools.reduce(lambda x, k: np.eye(n) + small @ x / k, range(16, 0, -1), np.eye(n))
  exact = np.linalg.matrix_power(exact, 256)
  error = ratios.difference(run(way, "expm", jax_linalg.expm, a), exact, n)
  assert np.all(error < THRESHOLD * np.maximum(norms, 1))  # The norm is the least condition number.


@both_ways
def test_expm_squares_as_often_as_it_must(way):
  a = 1e30 * np.array([[[-1.0, 0], [0, 0]]])
  assert run(way, "expm", jax_linalg.expm, a).tolist() == [[[0, 0], [0, 1]]]


@everywhere
def test_sqrtm_is_the_principal_root(way, n, dtype):
  a = nonsingular(n, dtype)
  x = run(way, "sqrtm", jax_linalg.sqrtm, a)
  assert x.dtype == np.promote_types(dtype, np.complex64)
  size = ratios.norm(wide := ratios.widen(x))
  assert ratios.in_roundings(ratios.norm(wide @ wide - a), n * size**2, dtype).max() < THRESHOLD
  assert np.all(np.linalg.eigvals(x).real.min(-1) > -size * eps(dtype) ** 0.5)


@everywhere
def test_polar_factors_are_orthonormal_and_positive(way, n, dtype):
  side, shape = ("left", (n, n + 2)) if n in (2, 7) else ("right", (n + n % 2, n))
  a, _ = matrices.mixed(general, shape, dtype)
  u, p = run(way, "polar", functools.partial(jax_linalg.polar, side=side), a)
  assert ratios.product(a, *((p, u) if side == "left" else (u, p))).max() < THRESHOLD
  assert ratios.orthogonality(adjoint(u) if side == "left" else u).max() < THRESHOLD
  assert np.array_equal(p, adjoint(p))
  values = np.linalg.eigvalsh(doubled(p))
  assert np.all(values[:, 0] >= -THRESHOLD * eps(dtype) * values[:, -1])


@both_ways
@pytest.mark.parametrize("side, shape", [("left", (5, 3)), ("right", (3, 5)), ("left", (3, 3))])
def test_polar_matches_scipy_on_its_other_side(way, side, shape):
  a = matrices.ordinary(general, shape, np.complex128)
  results = run(way, "polar", functools.partial(jax_linalg.polar, side=side), a)
  for i, x in enumerate(results):
    exact = np.array([scipy.linalg.polar(m, side)[i] for m in a])
    assert np.all(ratios.difference(x, exact, 5) < THRESHOLD * np.linalg.cond(a))


@both_ways
@pytest.mark.parametrize("op", ["expm", "polar"])
def test_nan_and_inf_spare_the_rest_of_the_batch(way, op):
  a = matrices.ordinary(positive_definite, (3, 3), np.float32)
  a[2, 0, 0], a[7, 1, 2] = np.inf, np.nan
  x = np.reshape(run(way, op, getattr(jax_linalg, op), a), (-1, *a.shape))
  assert np.flatnonzero(~np.isfinite(x).all(axis=(0, 2, 3))).tolist() == [2, 7]


@pytest.mark.parametrize("dtype", DTYPES)
def test_hermitian_function_may_be_complex(dtype):
  a = matrices.ordinary(positive_definite, (5, 5), dtype)
  x = run_kernel("eigh", lambda a: jax_linalg.hermitian_function(a, lambda w: jnp.exp(1j * w)), a)
  assert x.dtype == np.promote_types(dtype, np.complex64)
  assert ratios.difference(x, scipy.linalg.expm(1j * doubled(a)), 5).max() < THRESHOLD
