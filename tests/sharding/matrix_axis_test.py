"""A sharded matrix axis is gathered, the results stay right, and `explain` points it out."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from hlo import collectives
from jax_linalg import explain
from sharded import compile_quickly, mesh_of, operands, together

AUTO, EXPLICIT = mesh_of("Auto"), mesh_of("Explicit")
BATCH, ROWS = NamedSharding(AUTO, P("x")), NamedSharding(AUTO, P(None, "y"))
ARRAYS = operands((16,), np.float64)
A = ARRAYS["square"]


def lu(a):
  return lax.linalg.lu(a)[0]


def test_every_op_is_right():
  f = together()
  compiled = compile_quickly(f, split := jax.device_put(ARRAYS, NamedSharding(AUTO, P("x", "y"))))
  assert collectives(compiled.as_text())["all-gather"]
  assert_close(compiled(split), compile_quickly(f, ARRAYS)(ARRAYS))


def test_a_sharded_batch_is_never_pointed_out():
  calls = explain(together(), jax.device_put(ARRAYS, BATCH))
  assert calls and not any(call.gathers for call in calls)


@pytest.mark.parametrize(
  "f, sharding, gathers",
  [
    pytest.param(lu, ROWS, True, id="argument"),
    pytest.param(lu, BATCH, False, id="batch"),
    pytest.param(lambda a: jnp.linalg.cholesky(2 * a + 1), ROWS, True, id="elementwise"),
    pytest.param(lambda a: lu(a.transpose(1, 0, 2)[None]), BATCH, True, id="batch to rows"),
    pytest.param(lambda a: lu(a.transpose(1, 2, 0)), ROWS, False, id="rows to batch"),
    pytest.param(partial(jnp.linalg.qr, mode="r"), ROWS, True, id="trimmed"),
    pytest.param(lambda a: jax_linalg.solve(a, A), ROWS, True, id="linear solve"),
    pytest.param(jnp.fft.fft2, ROWS, True, id="transform axis"),
    pytest.param(jnp.fft.ifft, ROWS, False, id="batch of transforms"),
    pytest.param(lambda a: a @ A, ROWS, False, id="product"),
    pytest.param(lambda a: lu(lax.with_sharding_constraint(a, ROWS)), BATCH, True, id="constraint"),
    pytest.param(lambda a: lu(jax.jit(jnp.sin, out_shardings=ROWS)(a)), BATCH, True, id="jit"),
    pytest.param(jax_linalg.inv, NamedSharding(EXPLICIT, P(None, "y")), True, id="explicit"),
    pytest.param(jax_linalg.inv, NamedSharding(EXPLICIT, P("x")), False, id="explicit batch"),
    pytest.param(
      jax.shard_map(lu, mesh=AUTO, in_specs=ROWS.spec, out_specs=ROWS.spec),
      ROWS,
      False,
      id="shard_map",
    ),
  ],
)
def test_explain_agrees_with_the_compiler(f, sharding, gathers):
  a = jax.ShapeDtypeStruct(A.shape, A.dtype, sharding=sharding)
  (call,) = explain(f, a)
  communicates = bool(collectives(compile_quickly(f, a).as_text()))
  assert call.gathers == communicates == gathers


def test_each_use_of_a_function_is_told_apart():
  def f(unused, a, b, shared=jax.jit(lu)):  # noqa: B008
    return shared(a), shared(b)

  calls = explain(f, *jax.device_put([A, A, A], [ROWS, BATCH, ROWS]))
  assert [call.gathers for call in calls] == [False, True]


def test_the_table_shows_it():
  assert str(explain(lu, jax.device_put(A, ROWS))).split("\n\n")[-1].splitlines()[:2] == [
    "op  operands           served by      communication",
    "lu  float64[16, 4, 4]  jax_linalg_lu  all-gather of a sharded matrix axis",
  ]
