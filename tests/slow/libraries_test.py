"""Libraries that know nothing of the plugin reach its kernels, and get the results of stock JAX."""

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
import pytest
from numpyro import distributions

import jax_linalg
import matrices
from serving import lower, run_kernel, run_stock, served_ops

BATCH, ORDER = 64, 5


def assert_unchanged(op, f, *args):
  calls = jax_linalg.explain(f, *args)
  explained = {kernel for call in calls for kernel in (call.kernel, *call.parts) if kernel}
  assert explained == {f"jax_linalg_{op}" for op in served_ops(lower(f, *args).as_text())}
  ours, stock = run_kernel(op, f, *args), run_stock(f, *args)
  for x, expected in zip(*map(jax.tree.leaves, (ours, stock)), strict=True):
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-12 * abs(expected).max())


def systems():
  """Positive definite matrices with a condition below 10, and vectors."""
  rng = np.random.default_rng(0)
  a = rng.normal(size=(BATCH, ORDER, ORDER))
  return a @ matrices.adjoint(a) + ORDER * np.eye(ORDER), rng.normal(size=(BATCH, ORDER))


@pytest.mark.parametrize(
  "op, solver, tags",
  [
    ("lu", lineax.LU(), ()),
    ("cholesky", lineax.Cholesky(), lineax.positive_semidefinite_tag),
    ("triangular_solve", lineax.QR(), ()),
    ("svd", lineax.SVD(), ()),
    ("tridiagonal_solve", lineax.Tridiagonal(), lineax.tridiagonal_tag),
  ],
)
def test_lineax_solvers_and_their_gradients(op, solver, tags):
  def loss(a, b):
    x = lineax.linear_solve(lineax.MatrixLinearOperator(a, tags), b, solver).value
    return x @ x

  assert_unchanged(op, jax.vmap(jax.value_and_grad(loss, (0, 1))), *systems())


@pytest.mark.parametrize("given", ["covariance_matrix", "precision_matrix"])
def test_numpyro_normals_sample_and_differentiate(given):
  def loss(a, mean):
    normal = distributions.MultivariateNormal(mean, **{given: a})
    return jnp.sum(normal.log_prob(2 * normal.sample(jax.random.key(0))))

  assert_unchanged("cholesky", jax.value_and_grad(loss, (0, 1)), *systems())


def test_diffrax_takes_the_same_implicit_steps():
  def solve(a, start):
    field = diffrax.ODETerm(lambda t, y, args: jnp.sin(y) - a @ y)
    controller = diffrax.PIDController(rtol=1e-5, atol=1e-7)
    done = diffrax.diffeqsolve(
      field, diffrax.Kvaerno3(), 0, 0.2, 0.01, start, stepsize_controller=controller
    )
    return done.ys, done.stats["num_steps"]

  assert_unchanged("lu", jax.vmap(solve), *systems())


def test_optimistix_finds_the_same_roots():
  def root(a, b):
    newton = optimistix.Newton(rtol=1e-10, atol=1e-10)
    return optimistix.root_find(lambda x, _: a @ x + jnp.sin(x) - b, newton, b).value

  assert_unchanged("lu", jax.vmap(root), *systems())
  calls = jax_linalg.explain(jax.vmap(root), *systems())
  solves = next(call for call in calls if call.op == "triangular_solve")
  assert solves.source.startswith("lineax/") and "libraries_test.py" in solves.source
  assert solves.loops[0].startswith("a while loop")
