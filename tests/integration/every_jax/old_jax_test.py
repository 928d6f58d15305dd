"""The plugin's features in terms that every supported JAX understands, back to 0.5.0."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import hlo
from accuracy import assert_close
from jax_features import has
from jax_linalg import disabled, explain
from jax_linalg.__main__ import main
from jax_linalg._tools import check
from jax_linalg.ops import OPS
from op_examples import DIFFERENTIABLE, EXAMPLES, loss_of
from serving import lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("forced")

(A,) = EXAMPLES["cholesky"].args(8)
MESH = Mesh(np.reshape(jax.devices("cpu"), (4, 2)), ("x", "y"))


def served(f, *args):
  return served_ops(lower(f, *args).as_text())


def reasons(f, *args):
  return [(call.op, call.reason) for call in explain(f, *args)]


def sharded(args):
  return jax.device_put(args, NamedSharding(MESH, P("x")))


def shard_map(f, manual):
  specs = {"mesh": MESH, "in_specs": P("x"), "out_specs": P("x")}
  if hasattr(jax, "shard_map"):
    return jax.shard_map(f, axis_names=manual, **specs)
  from jax.experimental.shard_map import shard_map

  return shard_map(f, auto=frozenset(MESH.axis_names) - manual, check_rep=False, **specs)


@pytest.mark.parametrize("op", EXAMPLES)
def test_op_is_explained_and_agrees_with_stock(op):
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(3, 2)
  assert reasons(f, *args) == [(op, None)]
  assert_close(run_kernel(op, f, *args), run_stock(f, *args))


@pytest.mark.parametrize("op", EXAMPLES)
def test_op_is_served_under_vmap(op, request):
  if jax.__version__ == "0.5.0" and op in ("householder_product", "tridiagonal", "hessenberg"):
    reason = "this JAX's own batching rule is broken"
    request.applymarker(
      pytest.mark.xfail(reason=reason, raises=(TypeError, ValueError), strict=True)
    )
  f, args = EXAMPLES[op].f, EXAMPLES[op].args(3, 2)
  assert_close(run_kernel(op, jax.vmap(f), *args), run_stock(f, *args))


@pytest.mark.parametrize("op", DIFFERENTIABLE)
def test_gradient_agrees_with_stock(op):
  args = EXAMPLES[op].args(3)
  f = jax.grad(loss_of(EXAMPLES[op].f), range(len(args)))
  assert_close(run_kernel(op, f, *args), run_stock(f, *args))


def test_switch_reaches_a_function_that_is_already_jitted():
  f = jax.jit(jnp.linalg.inv)
  both = {"lu", "triangular_solve"}
  assert served_ops(f.lower(A).as_text()) == both
  with disabled():
    assert not served_ops(f.lower(A).as_text())
    assert {reason for _, reason in reasons(f, A)} == {"turned off by jax_linalg.disabled()"}
  with disabled("lu"):
    assert served_ops(f.lower(A).as_text()) == {"triangular_solve"}
  assert served_ops(f.lower(A).as_text()) == both


def test_switch_holds_inside_traced_code_and_through_transformations():
  def f(a):
    with disabled():
      r = jnp.linalg.qr(a, mode="r")
    return jnp.linalg.cholesky(a) + r

  assert served(jax.vmap(f), A) == {"cholesky"}
  assert not served(jax.grad(loss_of(disabled()(jnp.linalg.cholesky))), A)


def test_unused_outputs_are_not_computed():
  def f(a):
    return jnp.linalg.qr(a, mode="r"), jnp.linalg.eigvalsh(a)

  text = lower(f, A).as_text()
  assert "compute_q = false" in text and "compute_vectors = false" in text
  assert_close(run_kernel("qr", f, A), run_stock(f, A))


@pytest.mark.filterwarnings("ignore:use_magma is deprecated")
def test_magma_is_left_to_stock():
  try:
    assert reasons(lambda a: lax.linalg.eig(a, use_magma=True), A)[0][1].endswith("was asked for")
  except ValueError as refusal:  # That of newer JAX on the CPU.
    assert "Only the lapack implementation" in str(refusal)


def test_export_is_left_to_stock():
  assert not served_ops(export.export(jax.jit(jnp.linalg.inv))(A).mlir_module())


@pytest.mark.parametrize("op", EXAMPLES)
def test_sharded_batch_communicates_no_more_than_in_stock(op):
  f, args = EXAMPLES[op].f, sharded(EXAMPLES[op].args(8))
  ours = lower(f, *args).compile()
  with disabled():
    stock = lower(f, *args).compile()
  assert_close(ours(*args), stock(*args))

  # An operand that stock JAX's call gathers is gathered for ours too.
  counts = [hlo.collectives(x.as_text()) for x in (ours, stock)]
  assert counts[0] <= counts[1]
  ((_, reason),) = reasons(f, *args)
  assert (op in served_ops(ours.as_text())) == (reason is None)
  if has("batch partitioning"):
    assert reason is None and not counts[0]
  else:
    assert reason is None or "newer JAX" in reason


@pytest.mark.parametrize("manual", [{"x", "y"}, {"x"}], ids=["all axes", "some axes"])
def test_shard_map_is_served_unless_it_leaves_axes_that_jax_cannot_split(manual):
  f = shard_map(jnp.linalg.cholesky, manual)
  is_served = has("batch partitioning") or len(manual) == 2
  assert bool(served(f, sharded(A))) == is_served
  assert [reason is None for _, reason in reasons(f, sharded(A))] == [is_served]
  if is_served:
    assert_close(run_kernel("cholesky", f, sharded(A)), np.linalg.cholesky(A))


def test_info_says_what_needs_a_newer_jax(capsys):
  assert main(["info"]) == 0
  limits = "".join(line for line in capsys.readouterr().out.splitlines() if "newer JAX" in line)
  assert ("ormqr" in limits) != has("ormqr")
  assert ("shard" in limits) != has("batch partitioning")


def test_check_passes_with_a_kernel_for_every_op_that_jax_has(monkeypatch, capsys):
  monkeypatch.setattr(check, "_devices", lambda: jax.devices()[:1])
  monkeypatch.setattr(check, "_SHAPES", dict.fromkeys(check._SHAPES, (5, 5)))  # Compiles less.
  assert main(["check"]) == 0
  out = capsys.readouterr().out
  rows = [line.split() for line in out.splitlines()]
  passed = {(row[0], row[1]) for row in rows if row[-2:] == ["ok", "kernel"]}
  assert passed >= {(op, dtype) for op in EXAMPLES for dtype in OPS[op].dtypes}
  assert ("ormqr needs a newer JAX" in out) != has("ormqr")


def test_a_complex_constant_may_pass_through_disabled_code():
  with disabled():
    assert jax.jit(lambda x: x * lax.copy_p.bind(np.complex64(2j)))(1j) == -2
