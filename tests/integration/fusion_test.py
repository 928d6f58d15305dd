"""`fusion` is a cuDNN custom call on CUDA, and the plain function under everything else."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from fused_layer import layer, operands

FUSED, ARGS = jax_linalg.fusion(layer), operands()
MESH = Mesh(np.array(jax.devices()[:2]), ("x",))


def for_cuda(f, *args):
  return jax.jit(f).trace(*args).lower(lowering_platforms=("cuda",))


def stacked(mapped):
  return lambda *args: mapped(*(jnp.stack([x, x + 1]) for x in args))


def shard_mapped(f):
  return jax.shard_map(f, mesh=MESH, in_specs=P("x"), out_specs=P("x"))


TRANSFORMATIONS = {
  "eager": lambda f: f,
  "jit": jax.jit,
  "vmap": lambda f: stacked(jax.vmap(f)),
  "vmap of one operand": lambda f: (
    lambda x, y, z: jax.vmap(lambda z: f(x, y, z))(jnp.stack([z, -z]))
  ),
  "grad": lambda f: jax.grad(lambda *args: (f(*args) ** 2).sum(), (1, 2)),
  "grad of jit": lambda f: jax.grad(jax.jit(lambda *args: (f(*args) ** 2).sum()), 2),
  "pmap": lambda f: stacked(jax.pmap(f)),
  "shard_map": shard_mapped,
  "grad of shard_map": lambda f: jax.grad(lambda *args: shard_mapped(f)(*args).var(), 2),
}


def test_values_are_exact_for_small_integers():
  x, y, z = ARGS
  np.testing.assert_array_equal(jax.jit(FUSED)(*ARGS), x @ y.astype(np.float32) + z, strict=True)


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_it_transforms_as_the_plain_function(name):
  actual, expected = (TRANSFORMATIONS[name](f)(*ARGS) for f in (FUSED, layer))
  jax.tree.map(np.testing.assert_array_equal, actual, expected)


def test_closures_keywords_trees_and_static_arguments():
  def loss(weight):
    f = jax_linalg.fusion(lambda pair, *, power: {"y": (pair[0] * weight + pair[1]) ** power})
    return f((jnp.ones(3), jnp.ones(3)), power=2)["y"].sum()

  assert jax.jit(jax.value_and_grad(loss))(2.0) == (27, 18)
  assert jax_linalg.fusion(lambda x: (x, -x))(jnp.float32(1)) == (1, -1)


def test_cuda_gets_a_custom_call_of_the_body():
  lowered = for_cuda(FUSED, *ARGS)
  (call,) = (line for line in lowered.as_text().splitlines() if "custom_call" in line)
  assert "@__cudnn$fusion(%arg0, %arg1, %arg2)" in call.replace('"', "")
  assert "called_computations = [@fusion" in call
  hlo = lowered.as_text("hlo")
  assert 'custom_call_target="__cudnn$fusion"' in hlo and "called_computations={" in hlo
  assert " dot(" in hlo.split("ENTRY")[0] and " dot(" not in hlo.split("ENTRY")[1]


def test_where_it_stays_fused():
  def is_fused(f, *args):
    return "__cudnn$fusion" in for_cuda(f, *args).as_text()

  assert is_fused(shard_mapped(FUSED), *ARGS)
  assert is_fused(jax.vmap(jax_linalg.fusion(lambda x, y, z: jnp.bfloat16(x) @ y + z)), *ARGS)
  assert not is_fused(jax_linalg.disabled()(FUSED), *ARGS)
  assert not is_fused(FUSED, *jax.device_put(ARGS, NamedSharding(MESH, P("x"))))
  assert "cudnn$" not in jax.jit(FUSED).lower(*ARGS).as_text()
  assert "cudnn$" not in jax.export.export(jax.jit(FUSED), platforms=["cuda"])(*ARGS).mlir_module()


def test_is_switched_off_by_name():
  assert "cudnn$" in for_cuda(jax_linalg.disabled("region")(FUSED), *ARGS).as_text()
  assert "cudnn$" not in for_cuda(jax_linalg.disabled("fusion")(FUSED), *ARGS).as_text()
