"""The public functions' arguments, switches, transformations and sharding."""

import doctest
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import jax_linalg
import ratios
from accuracy import assert_close
from fresh_process import run_python
from function_cases import CALLS, operand, run_sharded, with_gradient
from jax_linalg import _functions
from matrices import eps, random
from serving import lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("without_regions")

each_call = pytest.mark.parametrize("op, f", CALLS.values(), ids=CALLS)
ROUNDING = 1000 * eps(float)  # For two routes to one result, on well-conditioned matrices.


@pytest.mark.parametrize("name", _functions.__all__)
def test_docstring_examples(name):
  names = {"jax": jax, "jnp": jnp, "jax_linalg": jax_linalg}
  text = getattr(jax_linalg, name).__doc__
  result = doctest.DocTestRunner().run(
    doctest.DocTestParser().get_doctest(text, names, name, "", 0)
  )
  assert result.attempted and not result.failed


@pytest.mark.parametrize("name", ["solve", "inv", "det", "slogdet", "expm", "sqrtm", "polar"])
def test_a_call_is_one_kernel_and_nothing_else(name):
  a, op = operand(6, np.complex64), CALLS[name][0]
  f, args = getattr(jax_linalg, name), [a] * (2 if name == "solve" else 1)
  assert [call.kernel for call in jax_linalg.explain(f, *args)] == [f"jax_linalg_{op}"]
  text = lower(f, *args).compile().as_text()
  instructions = set(re.findall(r" ([a-z-]+)\(%", text)) - {"tuple", "get-tuple-element"}
  assert instructions == {"custom-call"}
  with jax_linalg.disabled(op):
    assert not served_ops(lower(f, *args).as_text())


@each_call
def test_dtypes(op, f):
  def dtypes(dtype):
    results = jax.eval_shape(f, jax.ShapeDtypeStruct((3, 3), dtype))
    return {x.dtype.name for x in jax.tree.leaves(results)}

  for given, real in (np.int32, "float32"), (np.int64, "float64"), (jnp.bfloat16, "bfloat16"):
    complex_name = "complex128" if real == "float64" else "complex64"
    assert dtypes(given) == {complex_name if op == "sqrtm" else real}


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_half_precision_is_computed_in_float32(dtype):
  def everything(a):
    unary = ("inv", "det", "slogdet", "expm", "sqrtm", "polar", "hermitian_function")
    return [jax_linalg.solve(a, a[0]), *(CALLS[name][1](a) for name in unary)]

  a = operand(3, np.float32).astype(dtype)
  narrow, wide = (jax.tree.leaves(jax.jit(everything)(x)) for x in (a, a.astype(np.float32)))
  for x, y in zip(narrow, wide, strict=True):
    assert x.dtype in (dtype, np.complex64) and np.array_equal(x, y.astype(x.dtype))


@pytest.mark.parametrize("n", [3, 9])  # A shared matrix is copied, or factored once.
@pytest.mark.parametrize("assume_a", ["gen", "pos"])
def test_solve_broadcasts_as_numpy_does(n, assume_a):
  a, b = operand(n, float, 6), random((4, 1, n, 2), np.float32)
  pairs = [(a, b), (a[0], b), (a, b[0, 0]), (a, b[0, 0, :, 0])]
  solve = jax.jit(lambda pairs: [jax_linalg.solve(*pair, assume_a=assume_a) for pair in pairs])
  assert_close(solve(pairs), [np.linalg.solve(*pair) for pair in pairs], ROUNDING)


@pytest.mark.parametrize(
  "call, error, message",
  [
    (lambda a: jax_linalg.inv(a[:2]), ValueError, r"inv: `a` .* not \(2, 3\)"),
    (lambda a: jax_linalg.polar(a[0]), ValueError, r"polar: `a` must have shape \(..., m, n\)"),
    (lambda a: jax_linalg.det(a.tolist()), TypeError, "det: `a` must be an array, not list"),
    (lambda a: jax_linalg.expm(a.astype(jnp.float8_e5m2)), TypeError, "`a` .* not float8_e5m2"),
    (lambda a: jax_linalg.solve(a, a.astype(str)), TypeError, "`b` must hold"),
    (lambda a: jax_linalg.solve(a, 1.0), ValueError, r"`b` must have shape \(3,\)"),
    (lambda a: jax_linalg.solve(a, a[:2]), ValueError, r"pass b\[..., None\]"),
    (lambda a: jax_linalg.solve(np.stack([a] * 2), np.stack([a] * 3)), ValueError, "broadcast"),
    (lambda a: jax_linalg.solve(a, a, assume_a="sym"), ValueError, "`assume_a`"),
    (lambda a: jax_linalg.polar(a, "up"), ValueError, "`side`"),
    (lambda a: jax_linalg.hermitian_function(a, "log"), TypeError, "`f` must be a function"),
    (lambda a: jax_linalg.hermitian_function(a, lambda w: w * a), ValueError, "`f` .* scalar"),
  ],
)
def test_errors_name_the_argument(call, error, message):
  with pytest.raises(error, match=message):
    call(np.eye(3))


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 0)])
def test_empty_arrays(shape):
  results = jax.jit(lambda a: {name: f(a) for name, (_, f) in CALLS.items()})(np.zeros(shape))
  assert results.pop("det").tolist() == [1] * shape[0]
  assert np.array(results.pop("slogdet")).tolist() == [[1] * shape[0], [0] * shape[0]]
  assert not any(x.size for x in jax.tree.leaves(results))


@each_call
def test_vmap_and_strict_promotion(op, f):
  a = operand(4, float)
  expected = run_kernel(op, f, a)
  with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
    assert_close(run_kernel(op, jax.vmap(f, in_axes=2), np.moveaxis(a, 0, 2)), expected, ROUNDING)
    assert op in served_ops(lower(with_gradient(f), a).as_text())


@each_call
def test_export_with_symbolic_shapes(op, f):
  a = operand(4, float)
  shape = jax.export.symbolic_shape("b, n, n", constraints=["n >= 4"])
  exported = jax.export.export(jax.jit(f))(jax.ShapeDtypeStruct(shape, a.dtype))
  assert not served_ops(exported.mlir_module())
  assert_close(exported.call(a), run_kernel(op, f, a), ROUNDING)


def test_gradient_of_det_with_a_symbolic_order():
  a, shape = np.diag([2.0, 3, 4, 0]), jax.export.symbolic_shape("n, n", constraints=["n >= 4"])
  export = jax.export.export(jax.jit(jax.grad(jax_linalg.det)))
  assert_close(
    export(jax.ShapeDtypeStruct(shape, a.dtype)).call(a), np.diag([0, 0, 0, 24.0]), ROUNDING
  )


@pytest.mark.parametrize(
  "setup",
  ["os.environ['JAX_LINALG'] = '0'", "sys.modules['jax_linalg._jax.internals'] = None"],
  ids=["turned off", "failed to load"],
)
def test_functions_work_without_the_plugin(setup):
  script = f"""
    import os, sys
    {setup}
    import jax, jax_linalg, numpy as np
    def f(a):
      return jax_linalg.inv(a), jax.grad(jax_linalg.det)(a), jax_linalg.sqrtm(a)
    a = np.float32([[4, 4], [0, 4]])
    lowered = jax.jit(f).lower(a)
    assert "@jax_linalg" not in lowered.as_text()
    print(*np.ravel(lowered.compile()(a)).real)
  """
  expected = np.ravel([[0.25, -0.25, 0, 0.25], [4, 0, -4, 4], [2, 1, 0, 2]])
  stdout, _ = run_python(script, may_turn_off=True)
  assert_close(np.array(stdout.split(), float), expected, 8 * eps(np.float32))


# Sharding.


@each_call
@pytest.mark.parametrize("mode", ["auto", "explicit", "shard_map"])
def test_a_sharded_batch_needs_no_collective(op, f, mode):
  a, both = operand(4, float, 64), with_gradient(f)
  mapped = jax.shard_map(both, out_specs=P("x")) if mode == "shard_map" else both
  axis_type = AxisType.Auto if mode == "auto" else AxisType.Explicit
  results, served = run_sharded(mapped, axis_type, (a, P("x")))
  assert op in served
  assert_close(results, _on_one_device(f), ROUNDING)


@functools.cache
def _on_one_device(f):
  return jax.jit(with_gradient(f))(operand(4, float, 64))


@pytest.mark.parametrize("name", ["solve_pos", "inv", "det", "sqrtm", "polar"])
def test_plain_jax_takes_an_explicitly_sharded_batch(name):
  a, f = operand(4, float), CALLS[name][1]
  results, served = run_sharded(jax_linalg.disabled()(f), AxisType.Explicit, (a, P("x")))
  assert not served
  assert_close(results, run_stock(f, a), ROUNDING)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("n", [3, 40])
def test_one_matrix_and_sharded_vectors_need_no_collective(n, axis_type):
  a, b = operand(n, float, 1)[0], random((64, n), float)
  x, _ = run_sharded(jax.vmap(jax_linalg.solve, (None, 0)), axis_type, (a, P()), (b, P("x")))
  assert_close(x, np.linalg.solve(a, b.T).T, ROUNDING)


@pytest.mark.parametrize("assume_a", ["gen", "pos"])
def test_a_shared_ill_conditioned_matrix_is_solved_stably_for_sharded_vectors(assume_a):
  q = np.linalg.qr(random((19, 19), float))[0]
  a = np.float32(q * np.geomspace(1, 1e-7 if assume_a == "gen" else 1e-6, 19) @ q.T)
  b = a @ random((64, 19, 2), np.float32)
  solve = functools.partial(jax_linalg.solve, assume_a=assume_a)
  x, _ = run_sharded(solve, AxisType.Auto, (a, P()), (b, P("x")))
  assert ratios.solve(a, np.asarray(x), b).max() < 2


def test_matrices_that_are_shared_along_one_batch_axis_need_no_collective():
  a, b = random((3, 17, 17), float) + 3 * np.eye(17)[::-1], random((16, 3, 17, 2), float)
  x, _ = run_sharded(jax_linalg.solve, AxisType.Auto, (a, P()), (b, P("x")))
  assert_close(x, np.linalg.solve(a, b), ROUNDING)


def test_shard_map_sums_the_gradient_of_a_shared_matrix():
  def loss(solve, a, b):
    return (solve(a, b) ** 2).sum()

  a, b = operand(3, float, 1)[0], random((64, 3, 1), float)
  mesh = jax.make_mesh((8,), ("x",), (AxisType.Auto,), devices=jax.devices("cpu"))
  mapped = jax.shard_map(jax_linalg.solve, mesh=mesh, in_specs=(P(), P("x")), out_specs=P("x"))
  gradient = jax.jit(jax.grad(loss, argnums=1), static_argnums=0)
  assert_close(gradient(mapped, a, b), gradient(jnp.linalg.solve, a, b), ROUNDING)


def test_hermitian_function_has_a_parameter_in_shard_map():
  def traces(a, t):
    return jax_linalg.hermitian_function(a, lambda w: t * w**2).trace(0, 1, 2)

  a = operand(3, float)
  mesh = jax.make_mesh((8,), ("x",), (AxisType.Auto,), devices=jax.devices("cpu"))
  mapped = jax.shard_map(
    lambda a, t: traces(a, jax.lax.pcast(t, "x", to="varying")),
    mesh=mesh,
    in_specs=(P("x"), P()),
    out_specs=P("x"),
  )
  gradients = jax.jit(jax.grad(lambda a, t: mapped(a, t).sum(), (0, 1)))(a, 3.0)
  assert_close(gradients, (6 * a, (a**2).sum()), ROUNDING)
