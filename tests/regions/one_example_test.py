"""Loops around small factorisations that have no batch, or one that the factorisation lacks."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax

import jax_linalg
from accuracy import assert_close, assert_same_bits
from regions import count_regions, forcing_regions, run_with_regions
from serving import DTYPES, lower, run_stock

RNG = np.random.default_rng(0)
F = 0.9 * np.eye(4) + 0.1 * np.eye(4, k=2)


def log_likelihood(f, ys):
  """Of a linear filter, whose covariances do not depend on the data."""

  def step(state, y):
    mean, cov = f @ state[0], f @ state[1] @ f.T + jnp.eye(4) / 9
    factor, residual = jnp.linalg.cholesky(cov[:2, :2] + jnp.eye(2)), y - mean[:2]
    gain = jsl.cho_solve((factor, True), cov[:2]).T
    z = jsl.solve_triangular(factor, residual, lower=True)
    term = z @ z / 2 + jnp.log(factor.diagonal()).sum()
    return (mean + gain @ residual, cov - gain @ cov[:2]), term

  return -lax.scan(step, (jnp.zeros(4), jnp.eye(4)), ys)[1].sum()


def run_without_loops(f, *args):
  results, text = run_with_regions(f, *args)
  assert "stablehlo.while" not in text and "lapack" not in text
  return results


@pytest.mark.parametrize("steps", [3, 1153, 20_000])
def test_a_filter_and_its_gradient_on_one_series(steps):
  f, ys = jax.value_and_grad(log_likelihood, (0, 1)), RNG.standard_normal((steps, 2))
  assert_close(run_without_loops(f, F, ys), run_stock(f, F, ys), 1e-11)


def test_a_series_of_any_length_gives_the_same_program():
  f = jax.grad(log_likelihood)
  with forcing_regions():
    short, long = (
      lower(f, F, jax.ShapeDtypeStruct((n, 2), float)).as_text() for n in (10**5, 10**7)
    )
  assert count_regions(long) == count_regions(short) > 0 and len(long) < 1.1 * len(short)


def test_explain_says_that_it_is_one_example():
  explained = jax_linalg.explain(log_likelihood, F, np.ones((99, 2)))
  assert "equations for one example" in str(explained)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("examples", [(), (19,)])
def test_every_kind_of_series_is_streamed(reverse, examples):
  def f(xs, zs, flags, keys):
    def step(a, row):
      x, twice, z, flag, key = row
      a = jnp.linalg.cholesky(a @ a.T / 4 + jnp.outer(x, twice) / 99 + jnp.eye(2))
      return a, (a, z * a[0, 0], flag & (x[0] > 0), x, 1.5, jax.random.bits(key))

    return lax.scan(step, jnp.eye(2), (xs, xs, zs, flags, keys), reverse=reverse)

  xs = RNG.standard_normal((*examples, 2500, 2))
  args = xs, xs[..., 0] * 1j, xs[..., 1] > 0, jax.random.split(jax.random.key(0), xs.shape[:-1])
  f = jax.vmap(f) if examples else f
  ours = run_without_loops(f, *args)
  for x, y in zip(*map(jax.tree.leaves, (ours, run_stock(f, *args))), strict=True):
    np.testing.assert_allclose(x, y, rtol=1e-12, strict=True)


def test_a_counted_loop_reads_a_long_table_in_place():
  def f(ys):
    def step(i, a):
      return jnp.linalg.inv(a @ a.T + jnp.diag(ys[i]))

    return lax.fori_loop(0, len(ys), step, jnp.eye(3))

  ys = 1 + RNG.random((5000, 3))
  assert_close(run_without_loops(f, ys), run_stock(f, ys), 1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pivots_failures_and_signs_are_those_of_the_kernels(dtype):
  a = RNG.standard_normal((2, 20, 4, 4))
  a = (a[0] + 1j * a[1] if np.dtype(dtype).kind == "c" else a[0]).astype(dtype)
  a[3], a[7, 1], a[9] = 0, np.nan, np.eye(4)

  def ops(a):
    return lax.linalg.lu(a), lax.linalg.cholesky(a), lax.linalg.eigh(a), lax.linalg.svd(a)

  with jax_linalg.forced("all"):
    by_kernels = jax.tree.map(np.asarray, lower(ops, a).compile()(a))
  assert_same_bits(run_without_loops(lambda a: lax.map(ops, a), a), by_kernels)


def test_one_matrix_outside_a_loop_starts_no_region():
  assert not count_regions(lower(lambda a: jnp.linalg.inv(a @ a.T) @ a, F).as_text())


def test_a_loop_carries_a_long_array_whose_rows_meet():
  def f(xs):
    def step(xs, _):
      return jnp.tanh(xs @ jnp.linalg.inv(xs[:4] + 9 * jnp.eye(4)))[::-1], None

    return lax.scan(step, xs, length=5)[0]

  xs = RNG.standard_normal((500, 4))
  assert_close(run_with_regions(f, xs)[0], run_stock(f, xs), 1e-12)


def test_a_kernel_that_may_seldom_run_does_not_pay_for_its_loop():
  def step(i, state):
    a, x = state
    return lax.cond(i % 5000 == 0, jnp.linalg.inv, jnp.negative, a), jnp.roll(x, 1) + a[0, 0]

  text = lower(lambda a, x: lax.fori_loop(0, 20_000, step, (a, x)), F, np.ones(2048)).as_text()
  assert "stablehlo.while" in text


@pytest.mark.parametrize("series", [33, 1000])
def test_series_that_share_their_covariances_are_a_batch(series):
  f = jax.value_and_grad(lambda f, ys: jax.vmap(log_likelihood, (None, 0))(f, ys).mean(), (0, 1))
  ys = RNG.standard_normal((series, 7, 2))
  with forcing_regions():
    assert f"each of {series} examples" in str(jax_linalg.explain(f, F, ys))
  assert_close(run_without_loops(f, F, ys), run_stock(f, F, ys), 1e-12)
