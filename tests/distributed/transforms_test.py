"""The distributed FFTs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import jax_linalg
from jax_features import needs
from matrices import random
from meshes import (
  assert_near,
  assert_same_derivatives,
  assert_sharded_as,
  collectives,
  compile_for,
  memory,
  sharded,
)
from ratios import widen

pytestmark = needs("jax_linalg.distributed")

GRID = {"x": 2, "y": 4}


def roundings(x):
  return np.log2(x.size)


@pytest.mark.parametrize(
  "shape, spec, kind, dtype, options",
  [
    ((16, 5), P(("x", "y")), "Auto", np.complex64, {}),
    ((3, 8, 5), P(None, ("y", "x")), "Explicit", np.complex128, {"norm": "ortho"}),
    ((6, 12, 7), P("x", "y"), "Explicit", np.complex64, {}),
    ((6, 3, 4), P("x", None, "y"), "Auto", np.float64, {"axes": (2, 0, -2)}),
    ((4, 8, 6), P("x", "y"), "Auto", np.complex64, {"axes": (1, 2)}),
    ((8 * 13,), P(("y", "x")), "Auto", np.complex128, {"norm": "forward"}),
    ((8,), P(("x", "y")), "Explicit", np.float32, {}),
    ((6, 16), P("x", "y"), "Explicit", np.complex128, {}),
    ((2, 24, 3), P("x", "y"), "Auto", np.complex64, {"axes": (1,)}),
  ],
)
def test_complex_transforms_match_numpy(shape, spec, kind, dtype, options):
  x, sharding = random(shape, dtype), sharded(spec, kind, **GRID)
  for name in "fftn", "ifftn":
    y = getattr(jax_linalg.distributed, name)(jax.device_put(x, sharding), **options)
    assert y.dtype == np.result_type(dtype, np.complex64)
    assert_near(y, getattr(np.fft, name)(widen(x), **options), roundings(x))
    assert_sharded_as(y, sharding)


@pytest.mark.parametrize(
  "shape, spec, kind, dtype, axes",
  [
    ((8, 10), P(("x", "y")), "Auto", np.float32, (0, 1)),
    ((6, 4, 9), P("x", "y"), "Explicit", np.float64, (0, 1, 2)),
    ((6, 2, 8), P(None, "x", "y"), "Auto", np.float64, (2, 0)),
  ],
)
def test_real_transforms_match_numpy(shape, spec, kind, dtype, axes):
  x, sharding = random(shape, dtype), sharded(spec, kind, **GRID)
  y = jax_linalg.distributed.rfftn(jax.device_put(x, sharding), axes=axes)
  assert_near(y, np.fft.rfftn(widen(x), axes=axes), roundings(x))

  y = random(y.shape, y.dtype)  # Not Hermitian.
  lengths = [shape[axis] for axis in axes]
  z = jax_linalg.distributed.irfftn(jax.device_put(y, sharding), n=lengths[-1], axes=axes)
  assert_near(z, np.fft.irfftn(widen(y), lengths, axes), roundings(x))
  assert_sharded_as(z, sharding)


def test_long_transform_is_as_accurate_as_an_undivided_one():
  x = random((2**18,), np.complex64)
  exact = np.fft.fft(widen(x))
  y = jax_linalg.distributed.fftn(jax.device_put(x, sharded(P("x"))))
  assert np.linalg.norm(np.asarray(y) - exact) < 1.5 * np.linalg.norm(jnp.fft.fft(x) - exact)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_transposed_real_pencils_are_padded_and_come_back(kind):
  x, sharding = random((4, 8, 10), np.float64), sharded(P("x", "y"), kind, **GRID)
  options = {"transposed": True, "sharding": sharding if kind == "Auto" else None}

  @jax.jit
  def round_trip(x):
    y = jax_linalg.distributed.rfftn(x, **options)
    return y, jax_linalg.distributed.irfftn(y, n=10, **options)

  y, z = round_trip(jax.device_put(x, sharding))
  assert_near(y, np.pad(np.fft.rfftn(x), [(0, 0), (0, 0), (0, 2)]), roundings(x))
  assert_sharded_as(y, sharded(P(None, "x", "y"), kind, **GRID))
  assert_near(z, x, roundings(x))
  assert_sharded_as(z, sharding)


def test_transposed_long_transform_is_cyclic_and_comes_back():
  x = random((8 * 11,), np.complex128)
  y = jax_linalg.distributed.fftn(jax.device_put(x, sharded(P("x"))), transposed=True)
  assert_near(y, np.fft.fft(x).reshape(11, 8).T.ravel(), roundings(x))
  assert_near(jax_linalg.distributed.ifftn(y, transposed=True), x, roundings(x))


@pytest.mark.parametrize(
  "name, shape, spec, kind, dtype",
  [
    ("fftn", (8 * 5,), P(("x", "y")), "Auto", np.complex128),
    ("ifftn", (8 * 5,), P(("x", "y")), "Explicit", np.complex128),
    ("rfftn", (2, 4, 6), P("x", "y"), "Explicit", np.float64),
    ("irfftn", (8, 5), P(("x", "y")), "Auto", np.complex128),
  ],
)
def test_derivatives(name, shape, spec, kind, dtype):
  x, sharding = random(shape, dtype), sharded(spec, kind, **GRID)
  f = partial(getattr(jax_linalg.distributed, name), sharding=sharding)
  assert_same_derivatives(f, getattr(jnp.fft, name), sharding, x, roundings=2 * roundings(x))


@pytest.mark.parametrize(
  "shape, spec, exchanges, transposed_exchanges",
  [
    ((64, 64, 64), P(("x", "y")), 2, 1),
    ((64, 64, 64), P("x", "y"), 4, 2),
    ((2**18,), P(("x", "y")), 3, 2),
  ],
)
def test_costs(shape, spec, exchanges, transposed_exchanges):
  sharding = sharded(spec, **GRID)
  fftn = partial(jax_linalg.distributed.fftn, sharding=sharding)
  ifftn = partial(jax_linalg.distributed.ifftn, sharding=sharding)
  whole = 8 * np.prod(shape)

  def build(f):
    return compile_for(f, sharding, shape, dtype=np.complex64)

  natural = build(fftn)
  assert collectives(natural) == {"all-to-all": exchanges}
  assert memory(natural) < min(whole, memory(build(jnp.fft.fftn)) / 3)

  round_trip = build(lambda x: ifftn(fftn(x, transposed=True) ** 2, transposed=True))
  assert collectives(round_trip) == {"all-to-all": 2 * transposed_exchanges}

  gradient = build(jax.grad(lambda x: jnp.abs(fftn(x)).sum()))
  assert collectives(gradient) == {"all-to-all": 2 * exchanges}
  assert memory(gradient) < whole
