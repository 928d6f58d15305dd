"""Notation for the rules. All of it keeps the sharding of a batch."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array


@contextlib.contextmanager
def standard_arithmetic() -> Iterator[None]:
  """Full precision and NumPy's promotion, whatever the caller has configured."""
  with (
    jax.default_matmul_precision("highest"),
    jax.numpy_rank_promotion("allow"),
    jax.numpy_dtype_promotion("standard"),
  ):
    yield


def adjoint(a: Array) -> Array:
  return a.mT.conj()


def hermitian_part(a: Array) -> Array:
  return a / 2 + adjoint(a) / 2


def norm(a: Array) -> Array:
  """The largest sum of a column's magnitudes."""
  return abs(a).sum(-2).max(-1, initial=0)


def offsets(a: Array) -> Array:
  """Column minus row, for each entry of a matrix shaped like those in `a`."""
  return jnp.arange(a.shape[-1]) - jnp.arange(a.shape[-2])[:, None]


def keep(mask: Array, a: Array) -> Array:
  return jnp.where(mask, a, 0)


def identity_like(a: Array) -> Array:
  return (offsets(a) == 0).astype(a.dtype)


def diagonal(a: Array) -> Array:
  return keep(offsets(a) == 0, a).sum(-1)


def column(a: Array, j: Array | int) -> Array:
  return jax.lax.dynamic_slice_in_dim(a, jnp.int32(j), 1, axis=a.ndim - 1)


def differences(x: Array) -> Array:
  """xⱼ - xᵢ in row i and column j."""
  return x[..., None, :] - x[..., :, None]
