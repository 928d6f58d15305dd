"""`explain` says what lowering then does."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from jax_linalg import _jax, disabled, explain
from jax_linalg._routing import decision
from op_examples import EXAMPLES, loss_of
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

  def routes(call, route, platform):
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


@pytest.mark.parametrize(
  "transform",
  [jax.jit, jax.vmap, jax.grad, partial(jax.shard_map, mesh=MESH, in_specs=P("x"), out_specs=P())],
)
def test_works_within_a_transformation_whose_values_it_closes_over(transform):
  def f(a):
    assert [call.kernel for call in explain(lambda b: lu(a + b), a)] == ["jax_linalg_lu"]
    return 0.0

  jax.eval_shape(transform(f), A)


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


def table_of(explanation):
  (table,) = (part for part in str(explanation).split("\n\n") if part.startswith("op "))
  return table.splitlines()


def test_prints_a_table():
  assert table_of(explain(cholesky, A)) == [
    "op        operands          served by",
    "cholesky  float64[8, 4, 4]  jax_linalg_cholesky",
  ]
  assert "The program has no linear algebra calls." in str(explain(jnp.sin, A))


def test_the_table_gives_each_operand_its_own_dtype():
  f = partial(lax.dot_general, dimension_numbers=(([2], [1]), ([0], [0])))
  _, row, reason, *_ = table_of(explain(f, shaped(8, 4, 4), shaped(8, 4, 4, dtype=np.int32)))
  assert "float32[8, 4, 4], int32[8, 4, 4]" in row
  assert reason == "  Stock JAX runs it because our kernels need operands of one dtype."


MODEL = """
def step(a, _):
  for _ in range(3):
    a = cholesky(a)
  return lax.while_loop(lambda a: a.sum() < 0, lambda a: off(cholesky)(a), a), None
def model(a):
  a = cholesky(a)
  return lax.scan(step, a, length=7, unroll=2)
"""


def test_printing_groups_equal_calls_and_says_where_each_is():
  names = {"cholesky": cholesky, "lax": lax, "off": disabled()}
  exec(compile(MODEL, "model.py", "exec"), names)
  calls = explain(names["model"], A)
  assert len(calls) == 5
  assert table_of(calls) == [
    "op        operands          served by",
    "cholesky  float64[8, 4, 4]  jax_linalg_cholesky",
    "  1 call at model.py:7",
    "  3 calls at model.py:4, in a scan of length 7 at model.py:8",
    "cholesky  float64[8, 4, 4]  stock JAX",
    "  Stock JAX runs it because our kernel is turned off by jax_linalg.disabled().",
    "  1 call at model.py:5, in a while loop at model.py:5, in a scan of length 7 at model.py:8",
  ]


def test_each_call_is_listed_once_whatever_jax_caches_or_repeats():
  shared = jax.jit(lu)

  def f(a):
    a = shared(shared(lu(lu(a))))
    # A condition for each example is lowered twice.
    return jax.vmap(lambda a: lax.while_loop(lambda a: shared(a).sum() < 0, jnp.sin, a))(a)

  jitted = jax.jit(f)
  jitted.lower(A)
  for g in f, jitted, jitted:
    assert [call.kernel for call in explain(g, A)] == ["jax_linalg_lu"] * 5


def test_names_the_kernels_within_what_stock_serves():
  f = partial(lax.linalg.qr, use_magma=True)
  (call,) = explain(f, A)
  assert call.kernel is None and "MAGMA" in call.reason
  assert call.parts and set(call.parts) == {
    f"jax_linalg_{op}" for op in served_ops(lower(f, A).as_text())
  }


def test_explains_a_call_that_stock_refuses():
  (call,) = explain(partial(lax.linalg.schur, sort_eig_vals=True), A)
  assert "sorted" in call.reason


def test_leaves_jax_as_it_was_and_ignores_other_threads():
  def rule(ctx, a):
    with ThreadPoolExecutor(1) as other:
      assert served_ops(
        other.submit(jax_linalg.forced()(lower), cholesky, A).result().as_text()
      ) == {"cholesky"}
    return [a]

  meanwhile = jax.extend.core.Primitive("meanwhile")
  meanwhile.def_abstract_eval(lambda a: a)
  _jax.register_lowering(meanwhile, rule, None)
  before = dict(vars(jax._src.interpreters.mlir))
  assert [call.op for call in explain(lambda a: lu(meanwhile.bind(a)), A)] == ["lu"]
  assert vars(jax._src.interpreters.mlir) == before
