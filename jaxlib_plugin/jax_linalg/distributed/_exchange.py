"""The all-to-all exchanges, for use inside `shard_map`.

JAX shards an axis of p m elements in *blocks*: device d holds elements d m to d m + m - 1. In
*cyclic* order it holds elements d, d + p, d + 2 p and so on.
"""

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg.distributed._layout import MeshAxes


def ceil_div(a: int, b: int) -> int:
  return -(-a // b)


def resize(x: Array, axis: int, size: int) -> Array:
  """Crops an axis, or pads it with zeros."""
  if size <= x.shape[axis]:
    return lax.slice_in_dim(x, 0, size, axis=axis)
  return jnp.pad(x, [(0, size - n if i == axis else 0) for i, n in enumerate(x.shape)])


def swap(pieces: Array, over: MeshAxes) -> Array:
  """Sends `pieces[d]` to device d, and returns what each device sent."""
  return lax.all_to_all(pieces, over, 0, 0)


def move_split(x: Array, over: MeshAxes, source: int, target: int) -> Array:
  """Makes axis `source` whole by splitting `target`, which is padded to divide evenly."""
  p = lax.axis_size(over)
  x = resize(x, target, p * ceil_div(x.shape[target], p))
  return lax.all_to_all(x, over, target, source, tiled=True)


def to_cyclic(x: Array, over: MeshAxes) -> Array:
  """Takes the first axis from blocks to cyclic order."""
  p, m = lax.axis_size(over), len(x)
  count = ceil_div(m, p)
  pieces = resize(x, 0, count * p).reshape(count, p, *x.shape[1:]).swapaxes(0, 1)
  if m % p == 0:
    return swap(pieces, over).reshape(x.shape)
  pieces = swap(jnp.roll(pieces, lax.axis_index(over) * (m % p), axis=0), over)
  return jnp.zeros_like(x).at[_places(m, over)].add(pieces, mode="drop")


def to_blocks(x: Array, over: MeshAxes) -> Array:
  """The inverse of `to_cyclic`."""
  p, m = lax.axis_size(over), len(x)
  if m % p == 0:
    pieces = swap(x.reshape(p, m // p, *x.shape[1:]), over)
  else:
    pieces = swap(x.at[_places(m, over)].get(mode="fill", fill_value=0), over)
    pieces = jnp.roll(pieces, -lax.axis_index(over) * (m % p), axis=0)
  return lax.collapse(pieces.swapaxes(0, 1), 0, 2)[:m]


def _places(m: int, over: MeshAxes) -> Array:
  """Row d lists where this device's cyclic share has the elements of block d, padded with m."""
  p = lax.axis_size(over)
  d = jnp.arange(p + 1)[:, None]
  # ⌈(d m - index) / p⌉, without forming d m, which may overflow.
  starts = d * (m // p) + (d * (m % p) - lax.axis_index(over) + p - 1) // p
  places = starts[:-1] + jnp.arange(ceil_div(m, p))
  return jnp.where(places < starts[1:], places, m)
