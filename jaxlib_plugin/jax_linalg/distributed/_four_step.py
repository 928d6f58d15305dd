"""The FFT along one sharded axis (Bailey, "FFTs in external or hierarchical memory", 1990).

With n = p m and ωₙ = exp(-2πi / n), on p devices:

  X[k + p l] = Σⱼ ωₘʲˡ ωₙʲᵏ Σᵢ ωₚⁱᵏ x[i m + j],    i, k < p,    j, l < m.

Device i starts with x[i m + j] and ends with X[k + p l] for k = i: the cyclic order.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_linalg.distributed._exchange import ceil_div, move_split, to_blocks, to_cyclic
from jax_linalg.distributed._layout import MeshAxes


def forward(x: Array, axis: int, over: MeshAxes, norm: str | None, cyclic: bool) -> Array:
  m = x.shape[axis]
  x = jnp.moveaxis(x, axis, -1)[None]
  x = jnp.fft.fft(move_split(x, over, 0, x.ndim - 1), axis=0, norm=norm)
  x = move_split(x * _twiddles(x, m, over), over, x.ndim - 1, 0)
  x = jnp.moveaxis(jnp.fft.fft(x[0, ..., :m], norm=norm), -1, 0)
  return jnp.moveaxis(x if cyclic else to_blocks(x, over), 0, axis)


def inverse(x: Array, axis: int, over: MeshAxes, norm: str | None, cyclic: bool) -> Array:
  m = x.shape[axis]
  x = jnp.moveaxis(x, axis, 0)
  x = jnp.fft.ifft(jnp.moveaxis(x if cyclic else to_cyclic(x, over), 0, -1), norm=norm)[None]
  x = move_split(x, over, 0, x.ndim - 1)
  x = jnp.fft.ifft(x * _twiddles(x, m, over).conj(), axis=0, norm=norm)
  return jnp.moveaxis(move_split(x, over, x.ndim - 1, 0)[0, ..., :m], -1, axis)


def _twiddles(x: Array, m: int, over: MeshAxes) -> Array:
  """ωₙʲᵏ for `x[k, ..., j]`, which holds this device's share of the j.

  An angle in single precision would cost several roundings, and a whole table would be as large
  as the shard. So j is written as three digits, each with a small table made in double precision.
  """
  p, count = len(x), x.shape[-1]
  base = math.isqrt(count)

  def table(digits: int, weight: int) -> Array:
    turns = np.outer(np.arange(p), np.arange(digits) * weight) / (p * m)
    return jnp.asarray(np.exp(-2j * np.pi * (turns - np.round(turns))), x.dtype)

  device = lax.dynamic_index_in_dim(table(p, count), lax.axis_index(over), axis=1)
  coarse = device * table(ceil_div(count, base), base)
  twiddles = (coarse[:, :, None] * table(base, 1)[:, None, :]).reshape(p, -1)[:, :count]
  return jnp.expand_dims(twiddles, range(1, x.ndim - 1))
