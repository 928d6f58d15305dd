"""The solvers' arguments, transformations and sharding."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from function_cases import run_sharded, with_gradient
from matrices import eps, random
from regions import count_regions
from serving import lower, run_kernel, run_stock, served_ops
from solver_cases import CALLS, operands

ROUNDING = 1000 * eps(float)
each_solver = pytest.mark.parametrize("name", CALLS)


@functools.cache
def by_stock(name):
  return run_stock(with_gradient(CALLS[name]), *operands(name, [16]))


@each_solver
def test_batches_broadcast_and_a_failure_spares_its_neighbours(name):
  f, (first, *others) = CALLS[name], operands(name, [16])
  first = np.stack([first, first])
  first[1, 5] = np.nan
  lowered = lower(f, first, *others)
  assert served_ops(lowered.as_text()) and "@lapack" not in lowered.as_text()
  good, spoilt = np.asarray(lowered.compile()(first, *others))
  assert_close(good, by_stock(name)[0], ROUNDING)
  assert np.isnan(spoilt[5]).all()
  np.testing.assert_array_equal(np.delete(spoilt, 5, 0), np.delete(good, 5, 0))


@each_solver
def test_vmap_strict_promotion_and_dtypes(name):
  f, (first, *others) = CALLS[name], operands(name, [2], dtype=np.float32)
  whole = jax.eval_shape(f, first, *others)
  is_complex = name in ("logm", "fractional_matrix_power")
  assert whole.dtype == (np.complex64 if is_complex else np.float32)
  with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
    mapped = jax.vmap(f, (-1, *[None] * len(others)))
    assert jax.eval_shape(mapped, np.moveaxis(first, 0, -1), *(x[0] for x in others)) == whole
  halves = [x.astype(jnp.bfloat16) for x in (first, *others)]
  assert jax.eval_shape(f, *halves).dtype == (np.complex64 if is_complex else jnp.bfloat16)


@pytest.mark.parametrize("mode", ["auto", "explicit", "shard_map"])
@each_solver
def test_a_sharded_batch_needs_no_collective(name, mode):
  f, expected = with_gradient(CALLS[name]), by_stock(name)
  if mode == "shard_map":
    f = jax.shard_map(f, out_specs=P("x"))
  axis_type = AxisType.Auto if mode == "auto" else AxisType.Explicit
  results, _ = run_sharded(
    lambda *args: _used(f(*args)), axis_type, *((x, P("x")) for x in operands(name, [16]))
  )
  assert_close(results, _used(expected), ROUNDING)


def _used(results):
  """The value and the first gradient. That of an unused operand is a constant, and not sharded."""
  return results[0], results[1][0]


def test_one_plant_with_sharded_costs_needs_no_collective():
  a, b, q, r, *_ = operands("solve_discrete_are, general", [16])
  specs = (a[0], P()), (b[0], P()), (q, P("x")), (r[0], P())
  x, _ = run_sharded(jax_linalg.solve_discrete_are, AxisType.Auto, *specs)
  assert_close(x, jax_linalg.solve_discrete_are(a[0], b[0], q, r[0]), ROUNDING)


@each_solver
def test_an_empty_batch(name):
  assert CALLS[name](*operands(name, [0])).shape == (0, *by_stock(name)[0].shape[1:])


@pytest.mark.parametrize(
  "name", ["logm", "solve_discrete_lyapunov", "solve_continuous_are, general"]
)
def test_a_solver_without_a_kernel_is_one_region(name):
  with jax.enable_x64(False):
    text = lower(CALLS[name], *operands(name, [256], dtype=np.float32)).as_text()
  assert count_regions(text) == 1 and "stablehlo.while" not in text


def test_export_with_a_symbolic_batch():
  for name in "solve_banded, general", "solve_discrete_are, general":
    args = operands(name, [16])
    (batch,) = jax.export.symbolic_shape("b")
    shapes = (jax.ShapeDtypeStruct((batch, *x.shape[1:]), x.dtype) for x in args)
    exported = jax.export.export(jax.jit(CALLS[name]))(*shapes)
    assert not served_ops(exported.mlir_module())
    assert_close(exported.call(*args), by_stock(name)[0], ROUNDING)


def test_jaxs_own_update_gets_a_kernel_under_vmap():
  r, w = operands("cholesky_update", [20], n=5)
  r[3, 1] *= -1
  w[4, :2] = 0
  expected = [lax.linalg.cholesky_update(*pair) for pair in zip(r, w, strict=True)]
  batched = run_kernel("cholesky_update", jax.vmap(lax.linalg.cholesky_update), r, w)
  assert_close(batched, np.array(expected), ROUNDING)
  shared = jax.vmap(lax.linalg.cholesky_update, (None, 1))(r[0], w.T)
  assert_close(shared[0], expected[0], ROUNDING)


def test_a_power_may_be_whole_or_an_array():
  a = random((3, 3), float)
  singular = np.triu(a, 1)
  power = jax_linalg.fractional_matrix_power
  assert_close(power(singular, 2), singular @ singular, ROUNDING, same_dtype=False)
  np.testing.assert_array_equal(power(singular, 0.0), np.eye(3))
  expected = np.stack([np.linalg.inv(a), a @ a])
  assert_close(power(a, -1), expected[0], ROUNDING, same_dtype=False)
  assert_close(power(a, np.array([-1, 2])), expected, ROUNDING, same_dtype=False)


@pytest.mark.parametrize(
  "name, scalars",
  [
    ("solve_continuous_are", (2.0, 1, 3.0, 0.5, 2.0, 0.25)),
    ("solve_discrete_are", (2.0, np.array([1.0, 2]), np.array([3.0]), np.eye(2))),
    ("solve_continuous_lyapunov", (-2.0, 3)),
    ("solve_discrete_lyapunov", (np.array([[0.5]]), 3.0)),
    ("expm", (2.0,)),
    ("solve", (2.0, 3.0)),
  ],
)
def test_a_scalar_is_a_matrix_where_it_is_for_scipy(name, scalars):
  ours, theirs = (getattr(module, name)(*scalars) for module in (jax_linalg, scipy.linalg))
  assert ours.shape == ((1,) if name == "solve" else (1, 1))
  np.testing.assert_allclose(ours, theirs, rtol=ROUNDING)


def test_a_scalar_keeps_single_precision_and_broadcasts():
  a, b, q, _ = operands("solve_continuous_are", [5], dtype=np.float32)
  assert jax.eval_shape(jax_linalg.solve_continuous_are, a, b, q, 1.0) == jax.eval_shape(
    jnp.array, q
  )
  assert jax.eval_shape(jax_linalg.sqrtm, 4.0).shape == jax.eval_shape(jax_linalg.logm, 4).shape


BLOCKS = np.ones((4, 3, 3))


@pytest.mark.parametrize(
  "call, error, message",
  [
    (lambda a: jax_linalg.solve_banded((1, 2), a, a), ValueError, r"`ab` .* \(..., 4, n\)"),
    (lambda a: jax_linalg.solve_banded(1, a, a), TypeError, "`l_and_u`"),
    (lambda a: jax_linalg.solve_banded((-1, 3), a, a), ValueError, "`l_and_u`"),
    (lambda a: jax_linalg.solveh_banded(a, a[:2]), ValueError, r"pass b\[..., None\]"),
    (lambda a: jax_linalg.solveh_banded(a[:0], a), ValueError, "`ab` must hold"),
    (lambda a: jax_linalg.solve_block_tridiagonal(BLOCKS, BLOCKS, None, a), ValueError, "`dl`"),
    (lambda a: jax_linalg.solve_block_tridiagonal(BLOCKS[1:], BLOCKS, a, a), ValueError, "`du`"),
    (lambda a: jax_linalg.solve_block_tridiagonal(BLOCKS[1:], BLOCKS, None, a), ValueError, "`b`"),
    (lambda a: jax_linalg.logm(a[:2]), ValueError, "logm: `A`"),
    (lambda a: jax_linalg.fractional_matrix_power(a, 1j), TypeError, "`t` must be real"),
    (lambda a: jax_linalg.fractional_matrix_power(BLOCKS, a[0]), ValueError, "`t` .* broadcast"),
    (lambda a: jax_linalg.solve_continuous_lyapunov(a, a[:2]), ValueError, "`q`"),
    (lambda a: jax_linalg.solve_discrete_lyapunov(a, a, "schur"), ValueError, "`method`"),
    (lambda a: jax_linalg.solve_discrete_are(a, a[:, :2], a, a), ValueError, r"`r` .* 2, 2\)"),
    (lambda a: jax_linalg.solve_continuous_are(a, a, None, a), TypeError, "`q` must be an array"),
    (lambda a: jax_linalg.solve_continuous_are(a, a, a, a, s=a[:2]), ValueError, "`s`"),
    (lambda a: jax_linalg.cholesky_update(a, a[0, :2]), ValueError, "`w_vector`"),
    (lambda a: jax_linalg.polar(a[:2], proper=True), ValueError, "`proper`"),
    (lambda a: jax_linalg.polar(a * 1j, proper=True), ValueError, "`proper`"),
  ],
)
def test_errors_name_the_argument(call, error, message):
  with pytest.raises(error, match=message):
    call(np.eye(3))
