"""Diagonal similarities that undo a bad choice of units (Osborne, J. ACM 7, 1960)."""

import math

import jax.numpy as jnp
from jax import Array

from jax_linalg._functions.powers_of_two import exponent_of, two_to_the
from jax_linalg._functions.solver import Loop

_MOST_SWEEPS = 64


def balancing_scales(loop: Loop[tuple[Array, Array]], magnitudes: Array) -> Array:
  """Powers of two d, for which each row of D⁻¹ M D has about the sum of its column.

  The sums include the diagonal, so that a nearly triangular matrix is not scaled without end
  (James, Langou and Lowery, arXiv:1401.5766).
  """
  limit = 2.0 ** (3 * jnp.finfo(magnitudes.dtype).maxexp // 8)

  def sweep(state: tuple[Array, Array]) -> tuple[Array, Array]:
    d, _ = state
    scaled = similar(magnitudes, d)
    rows, columns = scaled.sum(1), scaled.sum(0)
    ratios = jnp.sqrt(rows) / jnp.sqrt(columns)
    ratios = jnp.where(jnp.isfinite(ratios) & (ratios > 0), ratios, 1)
    # That would balance one row alone. All move at once, so each goes half of the way.
    new = (d * jnp.sqrt(ratios)).clip(1 / limit, limit)
    return new, jnp.maximum(new / d, d / new).max() > 2 ** (1 / 4)

  start = jnp.ones_like(magnitudes[0]), jnp.array(True)
  d, _ = loop(lambda state: state[1], sweep, start, _MOST_SWEEPS)
  return two_to_the(exponent_of(d * math.sqrt(2)), d.dtype)


def similar(a: Array, d: Array) -> Array:
  """D⁻¹ A D"""
  return a * (d / d[:, None])
