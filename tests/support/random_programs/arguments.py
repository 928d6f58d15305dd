"""The arrays that programs are called with. Each depends only on what its call says."""

import jax
import numpy as np


def normal(shape, dtype, seed, among=()):
  """About one entry in twelve is drawn from `among` instead, such as "nan" or "-0.0"."""
  rng = np.random.default_rng(seed)
  x = rng.standard_normal(shape)
  if among:
    share = min(1 / 12, 20 / max(x.size, 1))  # Or else every long sum would be NaN.
    x = np.where(rng.random(shape) < share, rng.choice(list(map(float, among)), shape), x)
  return np.array(x, dtype)


def integers(shape, dtype, seed, below=1000):
  return np.array(np.random.default_rng(seed).integers(0, below, shape), dtype)


def truths(shape, seed):
  return np.array(np.random.default_rng(seed).random(shape) < 0.6)


def keys(shape, seed):
  return jax.random.wrap_key_data(integers((*shape, 2), "uint32", seed, below=2**32))


def arrays_in(tree):
  """With random keys as their data, and without empty arrays."""
  arrays = map(jax.numpy.asarray, jax.tree.leaves(tree))
  return tuple(jax.random.key_data(x) if is_key(x.dtype) else x for x in arrays if x.size)


def is_key(dtype):
  return jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


def call_for(variable, seed, among=()):
  """The text that makes an argument for the variable."""
  shape, dtype = variable.shape, str(variable.dtype)
  if variable.kind == "key":
    return f"keys({shape}, {seed})"
  if variable.kind == "bool":
    return f"truths({shape}, {seed})"
  if variable.kind == "integer":
    return f"integers({shape}, {dtype!r}, {seed})"
  return f"normal({shape}, {dtype!r}, {seed}{f', {among}' if among else ''})"
