"""Broadcasting the batch axes of a function's operands."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import standard_arithmetic


def with_one_batch(arrays: Sequence[Array], core_ranks: Sequence[int]) -> list[Array]:
  """Broadcasts the batch axes. Unlike `broadcast_to`, adding also passes on how they are split."""
  pairs = list(zip(arrays, core_ranks, strict=True))
  with standard_arithmetic():
    zeros = [jnp.zeros_like(x, bool).any(range(x.ndim - rank, x.ndim)) for x, rank in pairs]
    zero = functools.reduce(jnp.logical_or, zeros)
    return [x + lax.expand_dims(zero, range(-rank, 0)).astype(x.dtype) for x, rank in pairs]


def mapped_axis_first(arrays: Sequence[Array], axes: Sequence[int | None]) -> list[Array]:
  """Makes the axis of a `vmap` a batch axis. It has length one in an array that is not mapped."""
  pairs = zip(arrays, axes, strict=True)
  return [x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
