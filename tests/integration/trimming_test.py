"""Outputs that nobody reads are not computed, and the primitive that says so survives anything."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from accuracy import assert_close
from jax_linalg import _jax, disabled
from op_examples import EXAMPLES, loss_of
from serving import lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("forced")

(A,) = EXAMPLES["qr"].args(8)
MESH = Mesh(np.array(jax.devices()), ("x",))


def r_factor(a):
  return jnp.linalg.qr(a, mode="r")


def computes_q(f):
  return re.findall(r"compute_q = (\w+)", lower(f, A).as_text())


def pruned(f):
  """`f` as a jaxpr without its dead code, which libraries and JAX itself go on to transform."""

  def evaluate(a):
    jaxpr = _jax.live_jaxpr(f, a)
    assert "jax_linalg_trimmed" in str(jaxpr)
    return jax.core.eval_jaxpr(jaxpr, [], a)[0]

  return evaluate


def test_q_is_computed_only_if_it_is_read():
  assert computes_q(r_factor) == ["false"]
  assert computes_q(lambda a: jnp.linalg.qr(a).Q) == ["true"]
  assert computes_q(jnp.linalg.qr) == ["true"]


SPECTRAL = {
  "eigvalsh": ("eigh", jnp.linalg.eigvalsh, set()),
  "eigh": ("eigh", lambda a: jnp.linalg.eigh(a)[1], {"vectors"}),
  "svdvals": ("svd", jnp.linalg.svdvals, set()),
  "s of svd": ("svd", lambda a: jnp.linalg.svd(a).S, set()),
  "u of svd": ("svd", lambda a: jnp.linalg.svd(a).U, {"uv"}),
  "vh of svd": ("svd", lambda a: jnp.linalg.svd(a).Vh, {"uv"}),
  "t of schur": ("schur", lambda a: lax.linalg.schur(a)[0], set()),
  "z of schur": ("schur", lambda a: lax.linalg.schur(a)[1], {"vectors"}),
  "eigvals": ("eig", jnp.linalg.eigvals, set()),
  "values of eig": ("eig", lambda a: lax.linalg.eig(a)[0], set()),
  "left of eig": ("eig", lambda a: lax.linalg.eig(a)[1], {"left"}),
  "right of eig": ("eig", lambda a: lax.linalg.eig(a)[2], {"right"}),
  "values of right eig": ("eig", lambda a: jnp.linalg.eig(a)[0], set()),
}


@pytest.mark.parametrize("name", SPECTRAL)
def test_vectors_are_computed_only_if_they_are_read(name):
  op, f, computed = SPECTRAL[name]
  text = lower(f, A).as_text()
  assert served_ops(text) == {op}
  assert set(re.findall(r"compute_(\w+) = true", text)) == computed


@pytest.mark.parametrize("kept", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)])
def test_each_part_of_eig_keeps_its_place_and_every_bit(kept):
  actual = run_kernel("eig", lambda a: [lax.linalg.eig(a)[i] for i in kept], A)
  expected = run_kernel("eig", lax.linalg.eig, A)
  jax.tree.map(np.testing.assert_array_equal, actual, [expected[i] for i in kept])


@pytest.mark.parametrize(
  "op, f",
  [("eigh", jnp.linalg.eigvalsh), ("svd", lambda a: jnp.linalg.svd(a, full_matrices=False).S)],
)
def test_trimmed_values_map_and_differentiate(op, f):
  for transform in jax.vmap, NEED_Q["grad"]:
    assert_close(run_kernel(op, transform(pruned(f)), A), run_stock(transform(f), A))


@pytest.mark.parametrize("shape", [(4, 2), (2, 4)])
@pytest.mark.parametrize("full_matrices", [False, True])
@pytest.mark.parametrize("pivoting", [False, True])
def test_other_outputs_keep_every_bit(shape, full_matrices, pivoting):
  def qr(a):
    return lax.linalg.qr(
      a[:, : shape[0], : shape[1]], pivoting=pivoting, full_matrices=full_matrices
    )

  def without_q(a):
    return qr(a)[1:]

  assert computes_q(without_q) == ["false"]
  actual, expected = run_kernel("qr", without_q, A), run_kernel("qr", qr, A)[1:]
  jax.tree.map(np.testing.assert_array_equal, actual, expected)


KEEP_TRIMMED = {
  "eval_jaxpr": lambda f: f,
  "vmap": lambda f: jax.vmap(f, 1, 1),
  "remat": jax.checkpoint,
  "scan": lambda f: lambda a: lax.map(f, a),
  "cond": lambda f: lambda a: lax.cond(a[0, 0, 0] < 10, f, jnp.sin, a),
  "shard_map": lambda f: jax.shard_map(f, mesh=MESH, in_specs=P("x"), out_specs=P("x")),
  "checkify": lambda f: lambda a: checkify.checkify(f, checkify.all_checks)(a)[1],
}
NEED_Q = {
  "grad": lambda f: jax.grad(loss_of(f)),
  "second derivative": lambda f: jax.grad(loss_of(jax.grad(loss_of(f)))),
  "grad of remat in scan": lambda f: jax.grad(loss_of(lambda a: lax.map(jax.checkpoint(f), a))),
  "grad of shard_map": lambda f: jax.grad(loss_of(KEEP_TRIMMED["shard_map"](f))),
}


@pytest.mark.parametrize("name", [*KEEP_TRIMMED, *NEED_Q])
def test_trimmed_primitive_transforms_as_the_full_one(name):
  transform = (KEEP_TRIMMED | NEED_Q)[name]
  a = A.swapaxes(0, 1) if name == "vmap" else A
  f = transform(pruned(r_factor))
  assert ("compute_q = true" in lower(f, a).as_text()) == (name in NEED_Q)
  assert_close(run_kernel("qr", f, a), run_stock(transform(r_factor), a))


def test_derivative_with_an_integer_output():
  def f(a):
    _, r, permutation = lax.linalg.qr(a, pivoting=True)
    return r * permutation

  # JAX can differentiate a pivoted QR only one matrix at a time.
  actual = run_kernel("qr", jax.vmap(jax.grad(loss_of(pruned(f)))), A)
  assert_close(actual, run_stock(jax.vmap(jax.grad(loss_of(f))), A))


def test_trimmed_primitive_runs_eagerly():
  assert_close(pruned(r_factor)(A), run_kernel("qr", r_factor, A))


def test_trimmed_primitive_can_still_be_turned_off():
  jaxpr = _jax.live_jaxpr(lambda a: lax.linalg.qr(a)[1], A)
  assert "jax_linalg_trimmed" in str(jaxpr)
  lowered = lower(disabled("qr")(lambda a: jax.core.eval_jaxpr(jaxpr, [], a)[0]), A)
  assert not served_ops(lowered.as_text())
  assert_close(lowered.compile()(A), run_kernel("qr", r_factor, A))
