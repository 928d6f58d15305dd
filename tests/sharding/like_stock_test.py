"""However the operands are sharded, we add no collective and shard the results as stock does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from accuracy import assert_close
from hlo import collectives
from like_stock import CALLS, assert_communicates_like_stock
from serving import served_ops
from sharded import compile_quickly

MESH = Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y"))


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("name", CALLS)
def test_every_op(name):
  served = assert_communicates_like_stock(*CALLS[name], MESH)
  assert any(name.startswith(op) for op in served)


def test_an_svd_that_stock_serves_and_that_we_guard_against_nan():
  assert not assert_communicates_like_stock(jnp.linalg.svd, [np.zeros((4, 80, 80))], MESH)


@pytest.mark.usefixtures("forced")
@pytest.mark.parametrize("manual", [False, True], ids=["auto", "partly manual"])
def test_passing_a_sharding_on_changes_no_value_and_costs_no_work(manual):
  spec, f = P("x", "y"), jnp.fft.ifft2
  if manual:
    f = jax.shard_map(f, mesh=MESH, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
  x = np.random.default_rng(0).standard_normal((4, 16, 1024)).view(np.complex128)
  sharded = jax.device_put(x, NamedSharding(MESH, spec))
  compiled = compile_quickly(f, sharded)
  text, result = compiled.as_text(), compiled(sharded)
  assert served_ops(text) == {"fft", "fft_columns"}
  assert collectives(text) == {"all-gather": 1} and " select(" not in text
  assert result.sharding.is_equivalent_to(sharded.sharding, 3)
  assert_close(result, np.fft.ifft2(x))
