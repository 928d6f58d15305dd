"""Operands and steps that the tests of regions have in common. All are float32."""

import jax.numpy as jnp
import numpy as np


def normal(*shape, seed=0):
  return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def definite(batch, n):
  """Matrices whose eigenvalues lie between 1 and about 5."""
  a = normal(batch, n, n)
  return a @ a.mT / n + np.eye(n, dtype=np.float32)


def advance(a, x):
  """A step that keeps x bounded, for one example or for a batch."""
  return jnp.tanh(0.3 * jnp.einsum("...ij,...j->...i", a, x)) + 0.1


def place_of(x, count):
  """An index that depends on the data."""
  return (abs(x) * count * 0.7).astype("int32") % count
