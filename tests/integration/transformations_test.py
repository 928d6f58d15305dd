"""Every op under JAX's transformations, and the calls that must be left to stock."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from accuracy import assert_close
from jax_linalg import _jax, disabled
from jax_linalg._lowering import rules
from jax_linalg.ops import OPS
from op_examples import DIFFERENTIABLE, EXAMPLES, equation_of, loss_of, primitive_of
from serving import lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("forced")


@pytest.mark.parametrize("op", EXAMPLES)
def test_every_way_of_mapping_gives_the_batched_result(op):
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(8, 3)
  expected = run_stock(f, *args)
  mesh = Mesh(np.array(jax.devices()), ("x",))
  for mapped in (
    f,
    lambda *args: jax.vmap(jax.vmap(f), 1, 1)(*args),
    lambda *args: lax.map(lambda args: f(*args), args),
    jax.shard_map(f, mesh=mesh, in_specs=P("x"), out_specs=P("x")),
  ):
    assert_close(run_kernel(op, mapped, *args), expected)
  lowered = jax.pmap(f).lower(*args)
  assert served_ops(lowered.as_text()) == {op}
  assert_close(lowered.compile()(*args), expected)


@pytest.mark.parametrize("op", [op for op in EXAMPLES if len(EXAMPLES[op].args()) > 1])
def test_vmap_over_the_last_operand_only(op):
  *shared, last = EXAMPLES[op].args(3)
  f = jax.vmap(lambda x: EXAMPLES[op].f(*(a[0] for a in shared), x))
  assert_close(run_kernel(op, f, last), run_stock(f, last))


@pytest.mark.parametrize("op", EXAMPLES)
def test_donated_operands_are_reused_and_others_left_alone(op, without_regions):
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(37)
  arrays = [jnp.array(a) for a in args]
  expected = run_kernel(op, f, *arrays)
  jax.tree.map(np.testing.assert_array_equal, arrays, list(args))

  with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Some donated buffers")  # Those unlike any result.
    lowered = jax.jit(f, donate_argnums=range(len(args))).lower(*arrays)
  assert served_ops(lowered.as_text()) == {op}
  jax.tree.map(np.testing.assert_array_equal, lowered.compile()(*arrays), expected)
  assert any(a.is_deleted() for a in arrays)


@pytest.mark.parametrize("op", DIFFERENTIABLE)
def test_derivatives_match_stock_and_finite_differences(op):
  loss, args = loss_of(EXAMPLES[op].f), EXAMPLES[op].args(3)
  rng = np.random.default_rng(1)
  tangents = tuple(rng.standard_normal(a.shape).astype(a.dtype) for a in args)

  def derivatives(*args):
    return jax.jvp(loss, args, tangents)[1], jax.grad(loss, range(len(args)))(*args)

  slope, gradient = run_kernel(op, derivatives, *args)
  stock_slope, stock_gradient = run_stock(derivatives, *args)
  assert_close(gradient, stock_gradient)
  # The slope is a sum with cancellation, so its error is relative to its terms.
  terms = np.concatenate([(g * t).real.ravel() for g, t in zip(gradient, tangents, strict=True)])
  eps, scale = np.finfo(np.float64).eps, np.abs(terms).sum()
  assert abs(slope - stock_slope) < 30 * eps * scale
  assert abs(slope - terms.sum()) < 30 * eps * scale

  h = eps ** (1 / 3)  # Central differences then err by about h².
  points = [np.stack([a + h * t, a - h * t]) for a, t in zip(args, tangents, strict=True)]
  above, below = run_kernel(op, jax.vmap(loss), *points)
  assert abs(slope - (above - below) / (2 * h)) < 100 * h**2 * scale


def test_works_without_64_bit_types():
  def f(a):
    return jnp.linalg.solve(a, jnp.linalg.qr(a, mode="r"))

  args = EXAMPLES["lu"].args(3, dtype=np.float32)
  with jax.enable_x64(False):
    assert_close(run_kernel("lu", f, *args), run_stock(f, *args))


def outcome(f, *args):
  """The program that `f` lowers to, as its custom calls and result types, or its error."""
  try:
    lowered = lower(f, *args)
  except Exception as error:
    return type(error), str(error)
  calls = [line.split("(")[0] for line in lowered.as_text().split("custom_call @")[1:]]
  return calls, lowered.out_info


@pytest.mark.parametrize("op", EXAMPLES)
def test_other_dtypes_behave_as_stock(op):
  f = primitive_of(op)
  for dtype in (jnp.float16, jnp.bfloat16, jnp.float8_e4m3fn, jnp.int64, jnp.bool):
    args = [jax.ShapeDtypeStruct(a.shape, dtype) for a in EXAMPLES[op].args(3)]
    with disabled():
      expected = outcome(f, *args)
    assert outcome(f, *args) == expected


def test_half_precision_solve_is_stocks():
  f, args = EXAMPLES["triangular_solve"].f, EXAMPLES["triangular_solve"].args(3, dtype=np.float16)
  np.testing.assert_array_equal(f(*args), run_stock(f, *args))


@pytest.mark.parametrize("op", EXAMPLES)
def test_unknown_parameter_reaches_the_stock_rule(op, monkeypatch):
  # The primitive as a future JAX might have it, with a stock rule that knows the new parameter.
  args, equation = EXAMPLES[op].args(3), equation_of(op)
  seen = []

  def stock(ctx, *operands, **params):
    seen.append(params)
    return operands[:1]

  future = _jax.Primitive(op)
  future.multiple_results = True
  future.def_abstract_eval(lambda first, *others, **params: [first])
  monkeypatch.setattr(_jax, "primitives_by_name", lambda: {op: future})
  _jax.register_lowering(
    future, lambda *args, **params: rules._lower(OPS[op], "cpu", stock, *args, **params), "cpu"
  )
  params = {**equation.params, "platform": "new"}
  assert not served_ops(lower(lambda *args: future.bind(*args, **params), *args).as_text())
  assert seen == [params]
