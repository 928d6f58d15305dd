"""Exact scaling, with the exponents kept as integers so that nothing overflows on the way."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike


def exponent_of(x: Array) -> Array:
  """⌊log₂⌋ of the larger of the real and imaginary parts. Zero gives less than any other number."""
  info = jnp.finfo(x.dtype)
  size = lax.stop_gradient(jnp.maximum(abs(x.real), abs(x.imag)))
  bits = lax.bitcast_convert_type(size, jnp.dtype(f"int{info.bits}"))
  return (bits >> info.nmant).astype(jnp.int32) - (info.maxexp - 1)


def two_to_the(exponent: Array, dtype: DTypeLike) -> Array:
  """A real number of the precision of `dtype`, which must be a normal one."""
  info = jnp.finfo(dtype)
  biased = (exponent + (info.maxexp - 1)).astype(f"int{info.bits}")
  return lax.bitcast_convert_type(biased << info.nmant, info.dtype)


def times_two_to_the(x: Array, exponent: Array) -> Array:
  """In two steps, since the power alone may be out of range when the product is not."""
  if jnp.iscomplexobj(x):  # A complex product would turn an infinite part into NaN.
    return lax.complex(times_two_to_the(x.real, exponent), times_two_to_the(x.imag, exponent))
  most = jnp.finfo(x.dtype).maxexp - 2
  first = exponent.clip(-most, most)
  second = (exponent - first).clip(-most, most)
  return x * two_to_the(first, x.dtype) * two_to_the(second, x.dtype)


def product(x: Array) -> Array:
  """The product over the last axis, whose partial products may be out of range."""
  logarithms = jnp.log2(abs(lax.stop_gradient(x)))
  logarithms = jnp.where(jnp.isfinite(logarithms), logarithms, 0)
  # Rounding the running sum, and not each term, keeps every run of factors near one.
  totals = jnp.round(_running_sum(logarithms)).astype(jnp.int32)
  exponents = jnp.diff(totals, prepend=jnp.zeros_like(totals[..., :1]))
  fraction = times_two_to_the(x, -exponents).prod(-1)
  return times_two_to_the(fraction, exponents.sum(-1, dtype=jnp.int32))


def _running_sum(x: Array) -> Array:
  if isinstance(x.shape[-1], int):
    return x.cumsum(-1)
  # XLA cannot compile an exported `cumsum` of symbolic length that `disabled()` has marked.
  return (x[..., None, :] * jnp.tri(x.shape[-1], dtype=x.dtype)).sum(-1)
