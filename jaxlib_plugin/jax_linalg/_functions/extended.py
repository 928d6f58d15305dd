"""Sums and products of matrices with almost twice the digits, for residuals.

A product cuts its factors into slices of so few bits that these multiply and add up without
rounding, in any order (Ozaki, Ogita, Oishi and Rump, Numer. Algorithms 59, 2012). It costs six
ordinary products.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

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

  def _map(self, f: Callable[[Array], Array]) -> "Extended":
    return Extended(f(self.high), None if self.low is None else f(self.low))

  @property
  def mT(self) -> "Extended":
    return self._map(jnp.transpose)

  def conj(self) -> "Extended":
    return self._map(jnp.conj)

  def __getitem__(self, index: Any) -> "Extended":
    return self._map(lambda x: x[index])

  def __neg__(self) -> "Extended":
    return self._map(jnp.negative)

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
    first, second, rest = _product(self.high, other)
    return Extended(first, rest if self.low is None else rest + self.low @ other) + second

  def __rmatmul__(self, other: Array) -> "Extended":
    return (self.mT @ other.mT).mT


def _product(a: Array, b: Array) -> tuple[Array, Array, Array]:
  """A B as three terms of falling size, of which the first two are exact."""
  # Each row of A and each column of B has one grid, so the terms of a sum must be in like units.
  sizes_of_a, sizes_of_b = _sizes(a).max(0, initial=0), _sizes(b).max(1, initial=0)
  units = two_to_the((exponent_of(sizes_of_b) - exponent_of(sizes_of_a)) >> 2, a.dtype) ** 2
  a, b = a * units, b * (1 / units)[:, None]
  (a1, a2, a3), (b1, b2, b3) = _slices(a, axis=1), _slices(b, axis=0)
  return a1 @ b1, a1 @ b2 + a2 @ b1, a1 @ b3 + a2 @ (b - b1) + a3 @ b


def _slices(a: Array, axis: int) -> tuple[Array, Array, Array]:
  """The leading bits of A, the next ones and the rest, counted from the largest along the axis."""
  terms = a.shape[axis] if isinstance(a.shape[axis], int) else 2**10
  digits = jnp.finfo(a.dtype).nmant
  dropped = (digits + (4 * terms).bit_length() + 1) // 2 + 2
  # Adding this, and taking it away again, rounds those bits off.
  offset = _sizes(a).max(axis, keepdims=True, initial=0) * 2.0**dropped
  offset = jnp.where(jnp.isfinite(offset), offset, 0)
  if jnp.iscomplexobj(a):
    offset = lax.complex(offset, offset)
  first = (a + offset) - offset
  rest, offset = a - first, offset * 2.0 ** (dropped - digits)
  second = (rest + offset) - offset
  return first, second, rest - second


def _sizes(a: Array) -> Array:
  return jnp.maximum(abs(a.real), abs(a.imag)) if jnp.iscomplexobj(a) else abs(a)
