"""A sharded batch needs no communication, and any other sharding no more than in stock JAX."""

import contextlib

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import hlo
from accuracy import assert_close
from jax_linalg import disabled
from op_examples import DIFFERENTIABLE, EXAMPLES, loss_of
from serving import lower, run_kernel, served_ops

pytestmark = pytest.mark.usefixtures("forced")


def mesh_of(axis_type):
  return jax.make_mesh((4, 2), ("x", "y"), axis_types=(axis_type,) * 2)


AUTO, EXPLICIT = mesh_of(AxisType.Auto), mesh_of(AxisType.Explicit)


def skip_unless_stock_traces(f, args):
  try:
    with disabled():
      jax.eval_shape(f, *args)
  except Exception as error:
    if type(error).__name__ != "ShardingTypeError":
      raise
    pytest.skip("this JAX cannot take the triangle of an explicitly sharded matrix")


def run_sharded(f, args, mesh, specs):
  """The results, the ops that kernels served, and how many of each collective there are."""
  args = [jax.device_put(a, NamedSharding(mesh, s)) for a, s in zip(args, specs, strict=True)]
  with jax.set_mesh(mesh) if mesh is EXPLICIT else contextlib.nullcontext():
    if mesh is EXPLICIT and jax.__version_info__ < (0, 11):
      skip_unless_stock_traces(f, args)
    compiled = lower(f, *args).compile()
    text = compiled.as_text()
    return compiled(*args), served_ops(text), hlo.collectives(text)


def assert_stays_on_its_devices(op, f, args, mesh, spec, expected):
  results, served, collectives = run_sharded(f, args, mesh, [spec] * len(args))
  assert op in served and not collectives
  assert_close(results, expected)
  for result in jax.tree.leaves(results):
    assert result.sharding.is_equivalent_to(NamedSharding(mesh, spec), result.ndim)


@pytest.mark.parametrize("op", EXAMPLES)
@pytest.mark.parametrize("mesh", [AUTO, EXPLICIT], ids=["auto", "explicit"])
def test_sharded_batch(op, mesh):
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(8, 6)
  expected = run_kernel(op, f, *args)
  for spec in P(("x", "y")), P("x", "y"):
    assert_stays_on_its_devices(op, f, args, mesh, spec, expected)


@pytest.mark.parametrize("op", DIFFERENTIABLE)
@pytest.mark.parametrize(
  "mesh",
  # sharding/batch_test.py also takes every op's gradient on explicit axes.
  [AUTO, pytest.param(EXPLICIT, marks=pytest.mark.extra)],
  ids=["auto", "explicit"],
)
def test_gradient_on_a_sharded_batch(op, mesh):
  args = EXAMPLES[op].args(8, 6)
  f = jax.grad(loss_of(EXAMPLES[op].f), range(len(args)))
  assert_stays_on_its_devices(op, f, args, mesh, P("x", "y"), run_kernel(op, f, *args))


@pytest.mark.parametrize(
  "op, f",
  [
    ("qr", lambda a: jnp.linalg.qr(a, mode="r")),
    ("lu", jax.vmap(lambda a: jax.lax.linalg.lu(a))),
    ("lu", disabled("qr")(lambda a: jax.lax.linalg.lu(a))),  # Marks share an attribute with us.
  ],
  ids=["trimmed", "vmap", "marked"],
)
def test_sharded_batch_in_other_forms(op, f):
  args = EXAMPLES[op].args(8, 1)
  expected = run_kernel(op, f, *args)
  for mesh in AUTO, EXPLICIT:
    assert_stays_on_its_devices(op, f, args, mesh, P("x"), expected)


def test_solve_and_its_gradient_on_a_sharded_batch():
  args = EXAMPLES["triangular_solve"].args(8)
  f = jax.grad(loss_of(jnp.linalg.solve), (0, 1))
  assert_stays_on_its_devices("lu", f, args, AUTO, P("x"), run_kernel("lu", f, *args))


def test_batch_that_does_not_divide_evenly():
  def f(a):
    return jax.lax.linalg.lu(jax.lax.with_sharding_constraint(a, NamedSharding(AUTO, P("x"))))

  args = EXAMPLES["lu"].args(5)
  results, served, _ = run_sharded(f, args, AUTO, [P()])
  assert served == {"lu"}
  assert_close(results, run_kernel("lu", jax.lax.linalg.lu, *args))


def test_shard_map_over_some_axes_leaves_the_others_split():
  lu, args = jax.lax.linalg.lu, EXAMPLES["lu"].args(8, 6)
  f = jax.shard_map(lu, mesh=AUTO, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
  assert_stays_on_its_devices("lu", f, args, AUTO, P("x", "y"), run_kernel("lu", lu, *args))


def assert_communicates_no_more_than_stock(op, args, mesh, specs):
  results, served, collectives = run_sharded(EXAMPLES[op].f, args, mesh, specs)
  with disabled():
    expected, _, stock_collectives = run_sharded(EXAMPLES[op].f, args, mesh, specs)
  assert served == {op}
  assert_close(results, expected)
  if op == "lu_pivots_to_permutation":
    # Stock JAX loops over the pivots with an all-reduce in each step; we gather them once.
    assert (collectives, set(stock_collectives)) == ({"all-gather": 1}, {"all-reduce"})
  else:
    assert collectives <= stock_collectives


@pytest.mark.parametrize("op", EXAMPLES)
def test_sharded_matrix_axis(op):
  args = EXAMPLES[op].args(4)
  assert_communicates_no_more_than_stock(op, args, AUTO, [P("x", "y")] * len(args))


@pytest.mark.parametrize(
  "op, mesh",
  [
    ("triangular_solve", AUTO),
    ("triangular_solve", EXPLICIT),
    ("tridiagonal_solve", AUTO),
    ("ormqr", AUTO),
  ],
)
def test_sharded_right_hand_sides(op, mesh):
  args = EXAMPLES[op].args()
  assert_communicates_no_more_than_stock(op, args, mesh, [P()] * (len(args) - 1) + [P(None, "x")])
