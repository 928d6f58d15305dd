"""A product of mixed types with an epilogue, such as `fusion` is for."""

import jax
import jax.numpy as jnp
import numpy as np


def layer(x, y, z):
  return jnp.float32(jax.lax.batch_matmul(jnp.bfloat16(x), y)) + z


def operands():
  """Integers so small that every sum is exact in bfloat16."""
  x, y, z = np.random.default_rng(0).integers(-3, 4, (3, 2, 16, 16))
  return x.astype(np.int8), y.astype(jnp.bfloat16), z.astype(np.float32)
