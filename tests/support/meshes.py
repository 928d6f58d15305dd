"""Sharded operands, and what a compiled program stores and exchanges."""

import re

import jax
import numpy as np
from jax.sharding import NamedSharding

import hlo
from matrices import eps, random


def sharded(spec, kind="Auto", **sizes):
  """A sharding over a mesh with these axes, by default x=8. `kind` may name one type per axis."""
  sizes = sizes or {"x": 8}
  kinds = [kind] * len(sizes) if isinstance(kind, str) else kind
  devices = np.array(jax.devices("cpu")[: np.prod([*sizes.values()])]).reshape(*sizes.values())
  types = tuple(getattr(jax.sharding.AxisType, kind) for kind in kinds)
  return NamedSharding(jax.sharding.Mesh(devices, tuple(sizes), axis_types=types), spec)


def compile_for(f, sharding, *shapes, dtype=np.float32):
  operands = (jax.ShapeDtypeStruct(shape, dtype, sharding=sharding) for shape in shapes)
  return jax.jit(f).lower(*operands).compile()


def collectives(compiled):
  return hlo.collectives(compiled.as_text())


def memory(compiled):
  """Bytes on each device."""
  stats = compiled.memory_analysis()
  return stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes


def largest_array(compiled):
  """The most elements in any one array on a device."""
  shapes = set(re.findall(r"\b[fc]\d+\[([\d,]+)\]", compiled.as_text()))
  return max(np.prod([*map(int, shape.split(","))]) for shape in shapes)


def assert_near(actual, expected, roundings):
  """Bounds the relative error in the Frobenius norm."""
  actual = np.asarray(actual)
  assert actual.shape == expected.shape
  error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
  assert error < roundings * eps(actual.dtype)


def assert_sharded_as(x, sharding):
  assert x.sharding.is_equivalent_to(sharding, x.ndim), x.sharding


def assert_same_derivatives(f, reference, sharding, *operands, roundings):
  """Compares forward and reverse derivatives with those of a function on one device."""
  tangents = tuple(random(x.shape, x.dtype, seed=5) for x in operands)
  results = jax.eval_shape(reference, *operands)
  cotangents = jax.tree.map(lambda y: random(y.shape, y.dtype, seed=6), results)

  def derivatives(f, operands, tangents):
    results, pullback = jax.vjp(f, *operands)
    placed = jax.tree.map(lambda c, y: jax.numpy.zeros_like(y) + c, cotangents, results)
    return jax.jvp(f, operands, tangents)[1], pullback(placed)

  run = jax.jit(derivatives, static_argnums=0)
  actual = run(f, *jax.device_put((operands, tangents), sharding))
  expected = run(reference, operands, tangents)
  for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    assert_near(x, np.asarray(y), roundings)
