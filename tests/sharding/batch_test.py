"""A sharded batch gives the unsharded result, sharded like it, with no collective.

The routes are the real ones. Each program holds every op, since compiling dominates.
"""

import contextlib
import functools

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from accuracy import assert_close
from hlo import collectives
from jax_linalg.ops.functions import LARGEST_EXPM_KEPT_LOCAL
from serving import served_ops
from sharded import (
  KERNELS,
  compile_quickly,
  jvp_of,
  mesh_of,
  operands,
  shapes,
  together,
  vjp_of,
)

REAL, COMPLEX = np.float64, np.complex128
BATCH = (64, 4)  # A shard is large enough for every kernel.
ONE_AXIS, TWO_AXES = P(("x", "y")), P("x", "y")
EVERY_OP = together()
PROGRAMS = {"value": EVERY_OP, "jvp": jvp_of(EVERY_OP), "vjp": vjp_of(EVERY_OP)}


@functools.cache
def arguments(program, dtype):
  primals = operands(BATCH, dtype)
  tangents = jax.tree.map(lambda x: x[::-1], primals)
  return (primals, tangents) if program == "jvp" else (primals,)


@functools.cache
def unsharded(program, dtype):
  args = arguments(program, dtype)
  return compile_quickly(PROGRAMS[program], *args)(*args)


def assert_stays_in_place(f, args, expected, kind, spec, argument_specs=None):
  """Returns the ops that kernels served."""
  mesh = mesh_of(kind)
  specs = argument_specs or [spec] * len(args)
  args = [jax.device_put(a, NamedSharding(mesh, s)) for a, s in zip(args, specs, strict=True)]
  with jax.set_mesh(mesh) if kind == "Explicit" else contextlib.nullcontext():
    compiled = compile_quickly(f, *args)
    results, text = compiled(*args), compiled.as_text()
  assert not collectives(text)
  assert_close(results, expected)
  for path, result in jax.tree.leaves_with_path(results):
    assert result.sharding.is_equivalent_to(NamedSharding(mesh, spec), result.ndim), path
  return served_ops(text)


def assert_guarantee(program, dtype, kind, spec, wrap=lambda f: f, argument_specs=None):
  f, args, expected = wrap(PROGRAMS[program]), arguments(program, dtype), unsharded(program, dtype)
  served = assert_stays_in_place(f, args, expected, kind, spec, argument_specs)
  kernels = KERNELS - ({"lu_pivots_to_permutation"} if program != "value" else set())
  assert served >= kernels or "region" in served  # Regions form within `shard_map`.


@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
class TestValues:
  def test_directly(self, kind, dtype):
    assert_guarantee("value", dtype, kind, ONE_AXIS)

  def test_under_vmap_with_two_sharded_axes(self, kind, dtype):
    assert_guarantee("value", dtype, kind, TWO_AXES, lambda f: jax.vmap(jax.vmap(f)))


# Derivatives take longer to compile, so the choices are covered in pairs.


@pytest.mark.parametrize(
  "kind, dtype, primals, tangents",
  [
    ("Auto", REAL, TWO_AXES, P()),
    ("Auto", COMPLEX, P(), TWO_AXES),
    ("Auto", COMPLEX, TWO_AXES, TWO_AXES),
    ("Explicit", REAL, TWO_AXES, TWO_AXES),  # A tangent must have the type of its primal.
  ],
  ids=["primals", "tangents", "both", "explicit"],
)
def test_jvp(kind, dtype, primals, tangents):
  assert_guarantee("jvp", dtype, kind, TWO_AXES, argument_specs=[primals, tangents])


@pytest.mark.parametrize("kind, dtype", [("Auto", REAL), ("Explicit", COMPLEX)])
def test_vjp(kind, dtype):
  assert_guarantee("vjp", dtype, kind, TWO_AXES)


@pytest.mark.parametrize(
  "program, kind, dtype",
  [("value", "Auto", REAL), ("value", "Explicit", COMPLEX), ("vjp", "Auto", REAL)],
)
def test_in_shard_map(program, kind, dtype):
  wrap = jax.shard_map(mesh=mesh_of(kind), in_specs=TWO_AXES, out_specs=TWO_AXES)
  assert_guarantee(program, dtype, kind, TWO_AXES, wrap)


@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_in_pmap(dtype):
  def by_device(tree):
    return jax.tree.map(lambda x: np.reshape(np.asarray(x), (8, -1, *x.shape[1:])), tree)

  args = by_device(arguments("value", dtype))
  with jax_linalg.forced("region"):
    compiled = jax.pmap(EVERY_OP).lower(*args).compile({"xla_backend_optimization_level": 0})
  results, text = compiled(*args), compiled.as_text()
  assert "region" in served_ops(text) and "lapack" not in text and not collectives(text)
  assert_close(results, by_device(unsharded("value", dtype)))
  assert {x.sharding.shard_shape(x.shape)[0] for x in jax.tree.leaves(results)} == {1}


@pytest.mark.parametrize("kind, dtype", [("Auto", COMPLEX), ("Explicit", REAL)])
def test_one_matrix_on_each_device(kind, dtype):
  def corner(tree):
    return jax.tree.map(lambda x: np.asarray(x)[:4, :2], tree)

  args, expected = corner(arguments("value", dtype)), corner(unsharded("value", dtype))
  served = assert_stays_in_place(EVERY_OP, args, expected, kind, TWO_AXES)
  assert "triangular_solve" not in served  # Some are left to stock JAX.


@pytest.mark.parametrize("kind, dtype", [("Auto", REAL), ("Explicit", COMPLEX)])
def test_large_matrices(kind, dtype):
  mesh, n = mesh_of(kind), LARGEST_EXPM_KEPT_LOCAL
  sharding = NamedSharding(mesh, TWO_AXES)
  args = shapes((4, 2), dtype, n, sharding)
  with jax.set_mesh(mesh):
    compiled = compile_quickly(EVERY_OP, args)
  text = compiled.as_text()
  assert not collectives(text)
  assert not served_ops(text) & {"cholesky", "triangular_solve", "eigh", "svd", "schur", "eig"}
  assert all(
    x.sharding.is_equivalent_to(sharding, x.ndim) for x in jax.tree.leaves(compiled.out_info)
  )


def test_a_larger_expm_exchanges_only_its_count_of_squarings():
  n, sharding = LARGEST_EXPM_KEPT_LOCAL + 1, NamedSharding(mesh_of("Auto"), ONE_AXIS)
  text = compile_quickly(together(["expm"]), shapes((8,), REAL, n, sharding)).as_text()
  assert collectives(text) == {"all-reduce": 1} and "s32[] all-reduce(" in text
