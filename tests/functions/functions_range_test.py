"""The public functions on matrices that are badly scaled, far from normal, or singular."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import extended
import jax_linalg
import matrices
import ratios
from matrices import adjoint, eps, generator, normal, rounded
from serving import DTYPES, run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("forced")
both_ways = pytest.mark.parametrize("way", ["kernel", "plain"])
each_dtype = pytest.mark.parametrize("dtype", DTYPES)

COUNT = 15  # Matrices in a family.


def run(way, op, f, *args):
  return run_kernel(op, f, *args) if way == "kernel" else run_stock(f, *args)


def hard_to_exponentiate(n, dtype):
  rng = generator("expm", n)
  m = normal(rng, (COUNT, n, n), dtype)
  diagonal, above = m * np.eye(n), np.triu(m, 1)
  d = rng.permuted(np.tile(np.geomspace(1, 1e8, n), (COUNT, 1)), axis=1)
  q = np.linalg.qr(normal(rng, (COUNT, n, n), dtype))[0]
  order = rng.permutation(n)
  return {
    "badly scaled": m * d[:, :, None] / d[:, None],
    "upper triangular": diagonal + 1e4 * above,
    "lower triangular": 15 * np.tril(m),
    "permuted triangular": (10 * diagonal + 100 * above)[:, order][:, :, order],
    "stiff": above - d[:, None] * np.eye(n),
    "far from normal": q @ (diagonal + 10 * above) @ adjoint(q),
  }


@both_ways
@each_dtype
@pytest.mark.parametrize("n", [2, 5])
def test_expm_and_its_derivative_are_level_with_scipy(way, n, dtype):
  families = hard_to_exponentiate(n, dtype)
  a = rounded(np.concatenate(list(families.values())), dtype)
  e = matrices.random(a.shape, dtype)
  block = np.block([[a, e], [0 * a, a]])
  exact = extended.expm(block)
  ours = run(way, "expm", lambda a, e: jax.jvp(jax_linalg.expm, (a,), (e,)), a, e)
  with np.errstate(all="ignore"):
    scipys = scipy.linalg.expm(a), scipy.linalg.expm(block)[:, :n, n:]

  def median_errors(x, exact):
    errors = ratios.norm(x - exact) / ratios.norm(exact) / eps(dtype)
    return np.median(errors.reshape(-1, COUNT), axis=1).astype(float)

  for x, theirs, part in zip(ours, scipys, (exact[:, :n, :n], exact[:, :n, n:]), strict=True):
    errors, bounds = median_errors(x, part), np.fmax(10 * median_errors(theirs, part), 4)
    assert np.all(errors <= bounds), f"{errors} exceed {bounds} for {list(families)}"


@both_ways
def test_the_reported_exponentials_are_right_in_every_entry(way):
  a = np.float32([[[0, 1e-4], [-1e4, 0]], [[1, 1e8], [0, -1]], [[-1e8, 0], [0, 1]]])
  a = np.concatenate([a, a.mT, np.float32([[[-60, 1], [0, 70]], [[0, 1e-25], [-1e25, 0]]])])
  exact = extended.expm(a).astype(np.float32)
  np.testing.assert_allclose(run(way, "expm", jax_linalg.expm, a), exact, 4 * eps(np.float32))


@both_ways
@each_dtype
def test_the_diagonal_of_a_triangular_exponential_is_exact(way, dtype):
  real = np.linspace(-1, 1, 60) * np.log(np.finfo(dtype).max) * 0.9
  values = rounded(real + 30j * real[::-1] if matrices.is_complex(dtype) else real, dtype)
  a = rounded(values.reshape(-1, 1, 2) * np.eye(2) + np.eye(2, k=-1), dtype)
  diagonal = run(way, "expm", jax_linalg.expm, a).diagonal(axis1=1, axis2=2).ravel()
  assert abs(diagonal / np.exp(extended.widen(values)) - 1).max() < 3 * eps(dtype)


@both_ways
@each_dtype
def test_det_and_its_gradient_survive_partial_products_out_of_range(way, dtype):
  big = 2.0 ** (np.finfo(dtype).maxexp // 8)
  d = np.repeat([[big, 1 / big], [1 / big, big]], 9, axis=1)[:, None] + np.zeros((18, 1))
  scales = np.concatenate([d**5, d**3, d.swapaxes(1, 2) ** 3])  # Of columns, columns and rows.
  triangle = np.eye(18) + np.triu(matrices.random((18, 18), dtype)) / 8
  unscaled = np.repeat([np.eye(18), triangle, triangle], 2, axis=0).astype(dtype)
  a, exact = (unscaled * scales).astype(dtype), extended.widen(unscaled).diagonal(0, 1, 2).prod(-1)

  def f(a):
    value, pull_back = jax.vjp(jax_linalg.det, a)
    return value, pull_back(jnp.ones_like(value))[0]

  value, gradient = run(way, "det", f, a)
  assert abs(value / exact - 1).max() < 30 * eps(dtype)
  assert abs(
    gradient * scales / exact[:, None, None] - np.linalg.inv(unscaled).mT
  ).max() < 100 * eps(dtype)


def test_plain_det_of_many_pivots_that_are_all_near_one():
  a = np.diag(np.repeat(np.float32([1.4, 1 / 1.4]), 300))
  exact = np.prod(a.diagonal(), dtype=np.float64)
  assert run_stock(jax_linalg.det, a) == pytest.approx(exact, 600 * eps(np.float32))


def test_inv_solve_and_det_notice_singular_integer_matrices():
  a = generator("singular").integers(-9, 10, (500, 3, 3)).astype(np.float32)
  a[:, :, 2] = a[:, :, 0]

  def noticed(a):
    finite = [jnp.isfinite(x).all((1, 2)) for x in (jax_linalg.inv(a), jax_linalg.solve(a, a.mT))]
    return jnp.stack([~finite[0], ~finite[1], jax_linalg.det(a) == 0]).mean(1)

  assert np.all(run_kernel("solve", noticed, a) >= 0.9 * run_stock(noticed, a))


@both_ways
def test_sqrtm_and_polar_of_decoupled_blocks(way):
  scale = np.float32([1, 2**-84, 2**-84])
  root = np.float32([[1, 0, 0], [0, 2, 1], [0, 1, 2]])
  a = root @ root * scale
  tolerance = 30 * eps(np.float32)
  assert abs(run(way, "sqrtm", jax_linalg.sqrtm, a) / np.sqrt(scale) - root).max() < tolerance
  u, p = run(way, "polar", jax_linalg.polar, a)
  assert abs(u - np.eye(3)).max() < tolerance and abs((p - a) / scale).max() < tolerance
