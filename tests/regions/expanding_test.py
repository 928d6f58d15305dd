"""Regions look into the primitives that are lowered through a JAX function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo as hlo
from jax.interpreters import mlir

from accuracy import assert_close
from jax_linalg import disabled
from regions import forcing_regions, operations_outside, run_in_one_region
from serving import lower, run_stock

A = np.eye(3) * np.random.default_rng(0).uniform(1, 2, (50, 3, 3))


def primitive_lowered_through(f):
  primitive = Primitive("someone's")
  primitive.def_abstract_eval(lambda x, **params: x)
  mlir.register_lowering(primitive, mlir.lower_fun(f, multiple_results=False))
  return primitive


def test_equal_primitives_with_other_parameters_are_told_apart():
  inner = primitive_lowered_through(lambda x, *, power: jnp.linalg.inv(x) ** power)
  outer = primitive_lowered_through(lambda x: inner.bind(x, power=2) + inner.bind(x, power=3))

  def f(a):
    return lax.fori_loop(0, 2, lambda _, x: outer.bind(jnp.linalg.cholesky(x)), a)

  assert_close(run_in_one_region(f, A), run_stock(f, A), 1e-12)


def test_a_rule_for_the_cpu_comes_before_the_general_one():
  primitive = primitive_lowered_through(jnp.sin)
  mlir.register_lowering(primitive, mlir.lower_fun(jnp.cos, multiple_results=False), "cpu")
  result = run_in_one_region(lambda a: primitive.bind(jnp.linalg.cholesky(a)), A)
  assert_close(result, np.cos(np.sqrt(A)), 1e-12)


def test_a_rule_that_writes_its_own_operations_ends_the_region():
  primitive = primitive_lowered_through(jnp.sin)
  mlir.register_lowering(primitive, lambda ctx, x: [hlo.cosine(x)])
  with forcing_regions():
    text = lower(lambda a: primitive.bind(jnp.linalg.cholesky(a)), A).as_text()
  assert operations_outside(text) == {"cosine"}


def test_an_error_in_the_function_reaches_the_user_and_regions_stay_on():
  def broken(x):
    raise ZeroDivisionError("their own")

  with pytest.raises(ZeroDivisionError, match="their own"):
    lower(lambda a: primitive_lowered_through(broken).bind(jnp.linalg.cholesky(a)), A)


def test_an_op_that_is_switched_off_around_a_primitive_is_off_within_it():
  hidden = disabled("lu")(primitive_lowered_through(jnp.linalg.inv).bind)
  with forcing_regions():
    assert "getrf" in lower(lambda a: hidden(jnp.linalg.cholesky(a)), A).as_text()


def sampled(key, a):
  def step(state, i):
    key, a = state
    key, first, second = jax.random.split(jax.random.fold_in(key, i), 3)
    accepts = jax.random.bernoulli(first, 0.5)
    proposal = jnp.linalg.cholesky(a + jnp.diag(jax.random.uniform(second, (3,))))
    key = lax.select(accepts, key, second)
    draws = jax.random.bits(first, (2, 3), "uint32"), jax.random.randint(second, (), 0, 99)
    return (key, jnp.where(accepts, proposal, a)), (accepts, draws)

  return lax.scan(step, (key, a), jnp.arange(4))


@pytest.mark.parametrize("is_partitionable", [True, False])
@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_random_numbers_have_the_bits_of_stock(make_key, is_partitionable):
  def data(results):
    (keys, a), draws = results
    return jax.random.key_data(keys), a, draws

  keys = jax.random.split(make_key(7), len(A))
  with jax.threefry_partitionable(is_partitionable), forcing_regions():
    lowered = lower(jax.vmap(sampled), keys, A)
    assert not operations_outside(lowered.as_text())
    ours = data(lowered.compile()(keys, A))
    stock = run_stock(lambda *args: data(jax.vmap(sampled)(*args)), keys, A)
  for x, y in zip(*map(jax.tree.leaves, (ours, stock)), strict=True):
    np.testing.assert_allclose(x, y, rtol=1e-13 * (y.dtype.kind == "f"), strict=True)


def test_other_generators_stay_with_xla():
  keys = jax.random.split(jax.random.key(7, impl="rbg"), len(A))

  def f(keys, a):
    return jax.vmap(sampled)(keys, a)[1]

  with forcing_regions():
    lowered = lower(f, keys, A)
  jax.tree.map(np.testing.assert_array_equal, lowered.compile()(keys, A), run_stock(f, keys, A))
