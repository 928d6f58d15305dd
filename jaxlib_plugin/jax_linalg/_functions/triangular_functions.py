"""The logarithm and the powers of one upper triangular matrix, on a given `spectrum.Branch`.

The method is inverse scaling and squaring (Higham, Functions of Matrices, §11.5).
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_linalg._derivatives.algebra import column, diagonal, identity_like, keep, norm, offsets
from jax_linalg._functions.exponential import exponential
from jax_linalg._functions.powers_of_two import exponent_of, times_two_to_the, two_to_the
from jax_linalg._functions.solver import Loop
from jax_linalg._functions.square_root import principal_root

# With ‖X‖ within the reach, these Padé approximants give log(I + X) and its slope to rounding.
_PADE_DEGREE = {32: 4, 64: 8}
_PADE_REACH = 0.25


def logarithm(loop: Loop[Any], is_zero: Array, turn: Array, t: Array) -> Array:
  """log T, or NaN if an eigenvalue is zero."""
  t = jnp.where(is_zero.any(), jnp.nan, t)
  scaled, _ = _about_one(t)
  return _with_diagonal(_above_diagonal(loop, scaled, turn), _logarithms(t, turn))


def power(
  loop: Loop[Any], exponent: Array, is_zero: Array, turn: Array, t: Array, *, logarithms: int
) -> Array:
  """T to the exponent, times so many factors log T. Those give the derivatives in the exponent.

  Where the eigenvalue is zero, T acts as a nilpotent N. There the result is a whole power of N, or
  else it is zero if N to the ⌈exponent⌉ is, and otherwise does not exist.
  """
  exponent = exponent[0, 0]
  whole = jnp.trunc(exponent)
  basis, d = _split_off_zeros(loop, is_zero, t)
  is_null = is_zero & is_zero.T
  largest = keep(~is_zero[0], abs(diagonal(t))).max()
  regular = jnp.where(is_null, jnp.where(largest > 0, largest, 1) * identity_like(t), d)
  scaled, scale = _about_one(regular)  # The exponential's error grows with its argument.
  above = _above_diagonal(loop, scaled, turn)
  rest = exponential((exponent - whole) * _with_diagonal(above, _logarithms(scaled, turn)))
  rest *= scale ** (exponent - whole)
  for _ in range(logarithms):
    rest @= _with_diagonal(above, _logarithms(regular, turn))

  product = _whole_power(loop, d, whole)
  is_whole = (exponent == whole) & (logarithms == 0)
  x = jnp.where(is_whole, product, product @ keep(~is_null, rest))

  nilpotent = keep(is_null, d)
  ceiling_power = keep(is_null, jnp.where(exponent == whole, product, product @ d))
  rounding = 16 * t.shape[0] * jnp.finfo(t.dtype).eps * norm(t)
  vanishes = norm(ceiling_power) <= rounding * norm(nilpotent) ** (jnp.ceil(exponent) - 1)
  exists = ~is_zero.any() | jnp.where(is_whole, exponent >= 0, (exponent > 0) & vanishes)
  x = lax.linalg.triangular_solve(basis, basis @ x, unit_diagonal=True)
  return jnp.where(exists & jnp.isfinite(exponent), x, jnp.nan)


def _split_off_zeros(loop: Loop[Any], is_zero: Array, t: Array) -> tuple[Array, Array]:
  """Triangular S and D with T S = S D, where D couples no zero eigenvalue to any other.

  Above the diagonal, an entry belongs to D if its row and column are of one kind, and else to S.
  Those of column j solve a triangular system, which holds only earlier columns of S.
  """
  identity, is_mixed = identity_like(t), is_zero != is_zero.T

  def solve_column(state: tuple[Array, Array]) -> tuple[Array, Array]:
    j, entries = state
    is_earlier = (jnp.arange(t.shape[0], dtype=j.dtype) < j)[:, None]
    shifted = t - column(diagonal(t)[None], j) * identity
    matrix = jnp.where(column(is_mixed, j).T, -shifted, keep(is_mixed, entries) + identity)
    found = lax.linalg.triangular_solve(
      jnp.where(is_earlier, matrix, identity), keep(is_earlier, column(t, j)), left_side=True
    )
    return j + 1, lax.dynamic_update_slice_in_dim(entries, found, j, axis=1)

  start = jnp.ones_like(is_zero[0, 0], jnp.int32), t
  _, entries = loop(lambda _: is_mixed.any(), solve_column, start, t.shape[0] - 1)
  return keep(is_mixed, entries) + identity, _with_diagonal(keep(~is_mixed, entries), diagonal(t))


def _whole_power(loop: Loop[Any], t: Array, exponent: Array) -> Array:
  """By squaring, which is more accurate than the exponential."""
  identity = jnp.zeros_like(t) + identity_like(t)
  base = jnp.where(exponent < 0, lax.linalg.triangular_solve(t, identity, left_side=True), t)

  def take_bit(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    bits, square, product = state
    others = jnp.floor(bits / 2)
    return others, square @ square, jnp.where(bits > 2 * others, product @ square, product)

  bits, _, product = loop(lambda state: state[0] > 0, take_bit, (abs(exponent), base, identity), 64)
  return jnp.where(bits > 0, jnp.nan, product)


def _about_one(t: Array) -> tuple[Array, Array]:
  """T divided by a power of two that lies amid its eigenvalues, and that power."""
  exponents = exponent_of(abs(diagonal(t)) * math.sqrt(2))
  most = jnp.finfo(t.dtype).maxexp - 2
  middle = ((exponents.max() + exponents.min()) >> 1).clip(-most, most)
  return times_two_to_the(t, -middle), two_to_the(middle, t.dtype)


def _above_diagonal(loop: Loop[tuple[Array, Array]], t: Array, turn: Array) -> Array:
  """That part of log T. Only the diagonal would suffer from taking I from the roots of T."""
  info, identity = jnp.finfo(t.dtype), identity_like(t)

  def is_far(state: tuple[Array, Array]) -> Array:
    return norm(state[0] - identity) > _PADE_REACH

  def take_root(state: tuple[Array, Array]) -> tuple[Array, Array]:
    return jnp.triu(principal_root(state[0])), 2 * state[1]

  start = _turned_back(t, turn), jnp.ones_like(turn[0, 0])
  last = loop(is_far, take_root, start, info.nmant + 16)
  x = last[0] - identity

  # The approximant is Gauss's rule for log(I + X) = ∫₀¹ (I + s X)⁻¹ X ds.
  def add_node(total: Array, rule: tuple[Array, Array]) -> tuple[Array, None]:
    node, weight = rule
    term = lax.linalg.triangular_solve(identity + node * x, x, left_side=True)
    return total + weight * term, None

  nodes, weights = np.polynomial.legendre.leggauss(_PADE_DEGREE[info.bits])
  rule = jnp.asarray((nodes + 1) / 2, info.dtype), jnp.asarray(weights / 2, info.dtype)
  total, _ = lax.scan(add_node, jnp.zeros_like(x), rule)
  return jnp.where(is_far(last), jnp.nan, total * last[1])


def _logarithms(t: Array, turn: Array) -> Array:
  """Those of the eigenvalues. On the cut, either zero gives +π, as it does for the square roots."""
  values = diagonal(t)
  is_above_cut = (values.real < 0) & (_turned_back(values, turn[0]).imag >= 0)
  principal = jnp.log(values)
  return principal + jnp.where(is_above_cut & (principal.imag < 0), 2j * math.pi, 0)


def _turned_back(z: Array, turn: Array) -> Array:
  return z * jnp.exp(-1j * turn)


def _with_diagonal(a: Array, entries: Array) -> Array:
  return jnp.where(offsets(a) == 0, entries, a)
