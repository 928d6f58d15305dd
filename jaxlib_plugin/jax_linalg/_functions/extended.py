"""Sums and products of matrices with about half as many digits again, for residuals.

A product splits its factors so that the leading parts multiply and add up without rounding, in any
order (Ozaki, Ogita, Oishi and Rump, Numer. Algorithms 59, 2012). It costs three ordinary ones.
"""

import dataclasses
from typing import Self

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._functions.powers_of_two import exponent_of, two_to_the


@dataclasses.dataclass(frozen=True)
class Extended:
  """The matrix `high + low`, where `low` is far smaller. It has the operators of an array."""

  high: Array
  low: Array | None = None  # None stands for zero.

  def rounded(self) -> Array:
    return self.high if self.low is None else self.high + self.low

  @property
  def mT(self) -> Self:
    return type(self)(self.high.mT, None if self.low is None else self.low.mT)

  def conj(self) -> Self:
    return type(self)(self.high.conj(), None if self.low is None else self.low.conj())

  def __neg__(self) -> Self:
    return type(self)(-self.high, None if self.low is None else -self.low)

  def __add__(self, other: "Extended | Array") -> "Extended":
    other = other if isinstance(other, Extended) else Extended(other)
    # Knuth's two-sum.
    total = self.high + other.high
    added = total - self.high
    error = (self.high - (total - added)) + (other.high - added)
    return Extended(total, sum((x.low for x in (self, other) if x.low is not None), error))

  def __sub__(self, other: "Extended | Array") -> "Extended":
    return self + -other

  def __matmul__(self, other: Array) -> "Extended":
    exact, rest = _product(self.high, other)
    return Extended(exact, rest if self.low is None else rest + self.low @ other)

  def __rmatmul__(self, other: Array) -> "Extended":
    return (self.mT @ other.mT).mT


def _product(a: Array, b: Array) -> tuple[Array, Array]:
  """A B, as the exact product of the leading parts, and the rest."""
  terms = a.shape[1] if isinstance(a.shape[1], int) else 2**10
  # Each row of A and each column of B has one grid, so the terms of a sum must be in like units.
  sizes_of_a, sizes_of_b = _sizes(a).max(0, initial=0), _sizes(b).max(1, initial=0)
  units = two_to_the((exponent_of(sizes_of_b) - exponent_of(sizes_of_a)) >> 2, a.dtype) ** 2
  a, b = a * units, b * (1 / units)[:, None]
  a_high, b_high = _leading_part(a, 1, terms), _leading_part(b, 0, terms)
  return a_high @ b_high, a_high @ (b - b_high) + (a - a_high) @ b


def _leading_part(a: Array, axis: int, terms: int) -> Array:
  """A rounded to so few bits of the largest entry along the axis that products of them add up."""
  dropped = (jnp.finfo(a.dtype).nmant + (2 * terms).bit_length() + 1) // 2 + 2
  offset = _sizes(a).max(axis, keepdims=True, initial=0) * 2.0**dropped
  offset = jnp.where(jnp.isfinite(offset), offset, 0)
  if jnp.iscomplexobj(a):
    offset = lax.complex(offset, offset)
  return (a + offset) - offset


def _sizes(a: Array) -> Array:
  return jnp.maximum(abs(a.real), abs(a.imag)) if jnp.iscomplexobj(a) else abs(a)
