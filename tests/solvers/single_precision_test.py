"""The solvers that work in double precision, in a program for which x64 is off."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from fresh_process import run_python
from function_cases import run_sharded
from matrices import eps
from serving import lower, served_ops

pytestmark = pytest.mark.filterwarnings("error")  # JAX warns when it truncates a double.

_PLANT = [[-3, 0, 1], [2, -2, 3], [3, -2, -3]]
_B, _Q = np.float32([[0], [-1], [1]]), np.eye(3, dtype=np.float32)
# For each: a function, and a matrix at which single precision leaves no digit of its derivatives.
HARD = {
  "riccati": (lambda a: jax_linalg.solve_discrete_are(a, _B, _Q, 1.0), _PLANT),
  "lyapunov": (
    lambda a: jax_linalg.solve_discrete_lyapunov(a, _Q),
    scipy.linalg.companion(np.poly([0.99] * 3)),
  ),
  "power": (
    lambda a: jax_linalg.fractional_matrix_power(a, 0.5).real,
    scipy.linalg.companion(np.poly([0.01, 0.02, 0.03])) + 1e-4 * np.eye(3),
  ),
}
each_function = pytest.mark.parametrize("name", HARD)


def batch_of(name):
  return np.float32(HARD[name][1] * np.linspace(1, 0.999, 8)[:, None, None])


def with_derivatives(f):
  """The value, the gradient, and second derivatives in reverse and forward mode."""

  def all_of(a):
    gradient = jax.grad(lambda a: f(a).sum())
    first, pull_back = jax.vjp(gradient, a)
    return f(a), first, pull_back(a)[0], jax.jvp(gradient, (a,), (a,))[1]

  return all_of


@functools.cache
def in_double(name):
  results = jax.jit(with_derivatives(HARD[name][0]))(batch_of(name).astype(float))
  return [np.float32(x) for x in results]


@each_function
def test_values_and_derivatives_are_those_of_double_precision_rounded(name):
  expected = in_double(name)
  with jax.enable_x64(False):
    results = jax.jit(jax.vmap(with_derivatives(HARD[name][0])))(batch_of(name))
    assert not jax.config.jax_enable_x64
  assert_close(list(results), expected, 2 * eps(np.float32))


@pytest.mark.parametrize("mode", ["auto", "explicit", "shard_map"])
def test_a_sharded_batch_needs_no_collective(mode):
  def both(a):
    x, pull_back = jax.vjp(HARD["riccati"][0], a)
    return [x, pull_back(jnp.ones_like(x))[0]]

  expected = in_double("riccati")[:2]
  f = jax.shard_map(both, out_specs=P("x")) if mode == "shard_map" else both
  with jax.enable_x64(False):
    axis_type = AxisType.Auto if mode == "auto" else AxisType.Explicit
    results, _ = run_sharded(f, axis_type, (batch_of("riccati"), P("x")))
  assert_close(results, expected, 2 * eps(np.float32))


def test_a_gradient_through_a_scan_without_jit():
  def total(batch):
    return jax.lax.map(HARD["lyapunov"][0], batch).sum()

  expected = in_double("lyapunov")[1]
  with jax.enable_x64(False):
    assert_close(jax.grad(total)(batch_of("lyapunov")), expected, 2 * eps(np.float32))


@each_function
def test_what_a_region_leaves_to_xla_stays_double(name):
  """The products of order 50 are too large for the region that the other call brings."""
  a = np.eye(50, dtype=np.float32) / 2
  call = {
    "riccati": lambda a: jax_linalg.solve_continuous_are(a, a, a, a),
    "lyapunov": lambda a: jax_linalg.solve_continuous_lyapunov(a, a),
    "power": HARD["power"][0],
  }[name]

  def program(a, batch):
    return jax.grad(lambda a: (call(a) ** 2).sum())(a), jnp.linalg.inv(batch @ batch)

  with jax.enable_x64(False), jax_linalg.forced("region"):
    text = lower(program, a, batch_of(name)).as_text()
  assert "region" in served_ops(text) and "50x50xf64" in text


def test_a_tpu_gets_no_doubles():
  with jax.enable_x64(False):
    exported = jax.export.export(jax.jit(HARD["riccati"][0]), platforms=["tpu"])(
      batch_of("riccati")
    )
  assert "f64" not in exported.mlir_module()


def test_it_works_without_the_plugin():
  script = f"""
    import os
    os.environ["JAX_LINALG"] = "0"
    import jax, jax_linalg, numpy as np
    jax.config.update("jax_enable_x64", False)
    def total(a):
      return jax_linalg.solve_discrete_are(a, np.float32([[0], [-1], [1]]), np.eye(3), 1).sum()
    x, slope = jax.jit(jax.vmap(jax.value_and_grad(total)))(np.float32([{_PLANT}]))
    print(x.item(), *slope.ravel().tolist())
  """
  x, slope, *_ = in_double("riccati")
  stdout, _ = run_python(script, may_turn_off=True)
  assert_close(np.float32(stdout.split()), np.r_[x[0].sum(), slope[0].ravel()], 1e-6)
