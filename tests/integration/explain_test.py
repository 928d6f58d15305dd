"""`explain` says what lowering then does."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from examples import EXAMPLES, loss_of
from jax_linalg import disabled, explain
from jax_linalg._routing import decision
from serving import lower, served_ops

pytestmark = pytest.mark.usefixtures("forced")

(A,) = EXAMPLES["cholesky"].args(8)
MESH = Mesh(np.array(jax.devices()), ("x",))
SPLIT = NamedSharding(MESH, P("x"))
cholesky = jnp.linalg.cholesky


def lu(a):
  return lax.linalg.lu(a)[0]


def assert_agrees(f, *args, expected):
  explained = {call.op for call in explain(f, *args) if call.kernel}
  assert explained == served_ops(lower(f, *args).as_text()) == expected


@pytest.mark.parametrize("op", EXAMPLES)
def test_describes_each_op(op):
  args = EXAMPLES[op].args(3)
  (call,) = explain(EXAMPLES[op].f, *args)
  assert (call.op, call.kernel, call.reason) == (op, f"jax_linalg_{op}", None)
  assert (call.shapes, call.dtype) == (tuple(a.shape for a in args), args[0].dtype.name)


def with_custom_derivative(a):
  f = jax.custom_vjp(cholesky)
  f.defvjp(lambda a: (cholesky(a), a), lambda a, cotangent: (lu(a),))
  return f(a)


PROGRAMS = {
  "nested jit": (jax.jit(lambda a: jax.jit(cholesky)(a)), "cholesky"),
  "scan": (lambda a: lax.map(cholesky, a), "cholesky"),
  "while": (lambda a: lax.while_loop(lambda a: lu(a).sum() < 0, cholesky, a), "cholesky lu"),
  "cond": (lambda a: lax.cond(a.sum() > 0, cholesky, lu, a), "cholesky lu"),
  "grad": (jax.grad(loss_of(cholesky)), "cholesky triangular_solve matmul"),
  "remat": (jax.checkpoint(cholesky), "cholesky"),
  "solve": (lambda a: jnp.linalg.solve(a, a), "lu triangular_solve"),
  "custom_vjp": (with_custom_derivative, "cholesky"),
  "grad of custom_vjp": (jax.grad(lambda a: with_custom_derivative(a).sum()), "lu"),
  "transposed solve": (
    lambda a: lax.custom_linear_solve(lambda x: x, a, lambda _, x: lu(x), lambda _, x: cholesky(x)),
    "lu",
  ),
  "platform": (lambda a: lax.platform_dependent(a, tpu=lu, cpu=cholesky, default=lu), "cholesky"),
  "other platform": (lambda a: lax.platform_dependent(a, tpu=lu, default=cholesky), "cholesky"),
  "dead code": (lambda a: jax.jit(lambda a: (cholesky(a), lu(a)))(a)[1], "lu"),
  "trimmed": (partial(jnp.linalg.qr, mode="r"), "qr"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_lowering(name):
  f, ops = PROGRAMS[name]
  assert_agrees(f, A, expected=set(ops.split()))


@pytest.fixture
def only_whole_batch(forced, monkeypatch):
  """Routes that serve A on one device, but not a shard of it."""

  def routes(op, route, platform):
    return None if route.steps[0].batch == len(A) else "too few"

  monkeypatch.setattr(decision, "why_stock_is_faster", routes)


@pytest.mark.usefixtures("only_whole_batch")
def test_counts_devices_as_lowering_does():
  def mapped(spec):
    return jax.shard_map(cholesky, mesh=MESH, in_specs=spec, out_specs=spec)

  assert_agrees(cholesky, A, expected={"cholesky"})
  assert_agrees(mapped(P()), A, expected={"cholesky"})
  assert_agrees(mapped(P("x")), A, expected=set())
  assert_agrees(lambda a: lu(mapped(P())(a)), A, expected={"cholesky"})
  assert_agrees(cholesky, jax.device_put(A, SPLIT), expected=set())
  assert_agrees(cholesky, jax.ShapeDtypeStruct(A.shape, A.dtype, sharding=SPLIT), expected=set())
  assert_agrees(jax.jit(cholesky, in_shardings=SPLIT), A, expected=set())
  assert_agrees(lambda a: cholesky(lax.with_sharding_constraint(a, SPLIT)), A, expected=set())
  with jax.set_mesh(MESH):
    assert_agrees(cholesky, A, expected=set())


@pytest.mark.parametrize(
  "wrap", [lambda f: f, partial(jax.jit, static_argnums=(2, 3), static_argnames="mode")]
)
def test_takes_shapes_scalars_and_static_arguments(wrap):
  def f(tree, scale, size, then, *, mode):
    return then(jnp.linalg.qr(scale * tree["a"][:, : size[0], : size[1]], mode=mode))

  a = jax.ShapeDtypeStruct((1000, 4, 4), np.float32)
  calls = explain(wrap(f), {"a": a}, 2.0, (3, 2), lu, mode="r")
  assert [(call.kernel, call.shapes, call.dtype) for call in calls] == [
    ("jax_linalg_qr", ((1000, 3, 2),), "float32"),
    ("jax_linalg_lu", ((1000, 2, 2),), "float32"),
  ]


def test_works_on_tracers():
  kernels = []
  jax.eval_shape(jax.jit(lambda a: kernels.extend(c.kernel for c in explain(cholesky, a))), A)
  assert kernels == ["jax_linalg_cholesky"]


def shaped(*shape, dtype=np.float32):
  return jax.ShapeDtypeStruct(shape, dtype)


@pytest.mark.parametrize(
  "f, args, reason",
  [
    (cholesky, [shaped(0, 4, 4)], "empty"),
    (lax.linalg.triangular_solve, [shaped(4, 4, dtype=np.float16)] * 2, "no kernel for float16"),
    (cholesky, [shaped(*jax.export.symbolic_shape("b, 4, 4"))], "symbolic shape"),
    (disabled()(cholesky), [A], "disabled()"),
    (partial(lax.linalg.qr, pivoting=True, use_magma=True), [A], "MAGMA"),
    (lax.linalg.cholesky_update, [shaped(4, 4), shaped(4)], "no kernel for this op"),
    (
      partial(lax.linalg.lu_pivots_to_permutation, permutation_size=2**24 + 1),
      [shaped(4, dtype=np.int32)],
      "too large",
    ),
  ],
)
def test_gives_the_reason_for_stock(f, args, reason):
  (call,) = explain(f, *args)
  assert call.kernel is None and reason in call.reason


def test_prints_a_table():
  table = explain(lambda a: (cholesky(a), disabled()(lu)(a)), A)
  assert str(table).splitlines() == [
    "op        operands          served by",
    "cholesky  float64[8, 4, 4]  jax_linalg_cholesky",
    "lu        float64[8, 4, 4]  stock JAX: turned off by jax_linalg.disabled()",
  ]
  assert str(explain(jnp.sin, A)) == "No linear algebra calls."
