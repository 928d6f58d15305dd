"""A Schur form that also says which eigenvalues are zero or negative, but for rounding.

A logarithm jumps at a negative eigenvalue, and a root is infinitely steep at zero. So rounding must
not decide whether an eigenvalue lies there, or on which side.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, diagonal, identity_like
from jax_linalg._functions import arguments
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.schur_form import SchurForm
from jax_linalg._functions.solver import Loop, like, solver

# How much of the way from an eigenvalue to a target is tried. It is no round number, lest another
# eigenvalue lie just there.
_MOST_OF_THE_WAY = 0.882_137


class Branch(NamedTuple):
  is_zero: Array  # (..., 1, n): for each eigenvalue.
  turn: Array  # (..., 1, 1): the arguments of eigenvalues are to lie in (turn - π, turn + π].


def triangularise(a: Array) -> tuple[Array, Array, Array, Branch]:
  """Upper triangular T, V and V⁻¹ with A = V T V⁻¹, and the branch that a function of T takes."""
  t, basis, inverse, *branch = _SOLVER(arguments.to_complex(a), is_real=not jnp.iscomplexobj(a))
  return t, basis, inverse, Branch(*branch)


def _triangularise_one(loop: Loop[Any], a: Array, *, is_real: bool) -> tuple[Array, ...]:
  a = a.real if is_real else a
  d = balancing_scales(loop, abs(a))
  a = similar(a, d)
  form = SchurForm(a)
  t, z = form.t, form.vectors()
  values = diagonal(t)
  targets = jnp.stack([jnp.zeros_like(values), values.real.astype(t.dtype)])
  is_zero, is_real_value = _may_be_at(targets, t, _error_of(t, z, a))
  is_just_below_cut = is_real_value & ~is_zero & (values.real < 0) & (values.imag < 0)
  turn = 2 * jnp.where(is_just_below_cut, values.imag / values.real, 0).max(keepdims=True)
  return t, z * d[:, None], adjoint(z) / d, is_zero[None], turn[None]


def _error_of(t: Array, z: Array, a: Array) -> Array:
  """A bound on each entry of T - Zᴴ A Z. It is zero where Z only permutes."""
  mixing = jnp.where(abs(z) == 1, 0, abs(z))
  rounding = jnp.finfo(t.dtype).eps * (mixing.T @ abs(a) @ mixing)
  return 2 * (abs(adjoint(z) @ (a.astype(z.dtype) @ z - z @ t)) + rounding)


def _may_be_at(targets: Array, t: Array, error: Array) -> Array:
  """For each row of targets, whether the error can move each eigenvalue to its target.

  To first order, it moves one by at most |y|ᵀ error |x|, for its left and right eigenvectors. Those
  are infinite at a defective eigenvalue, so a row and a column of the resolvent near the target
  take their place. That tests whether the pseudospectrum reaches so far.
  """
  identity = identity_like(t)

  def reaches(problem: tuple[Array, Array, Array]) -> Array:
    unit, value, target = problem
    gap = _MOST_OF_THE_WAY * (value - target)
    shifted = t - (value - gap) * identity
    x = lax.linalg.triangular_solve(shifted, gap * unit[:, None], left_side=True)
    y = lax.linalg.triangular_solve(shifted, gap * unit[None, :])
    return ~((abs(y) @ error @ abs(x))[0, 0] < abs(gap))

  count = len(targets)
  problems = jnp.tile(identity, (count, 1)), jnp.tile(diagonal(t), count), targets.ravel()
  found: Array = lax.map(reaches, problems)
  return found.reshape(targets.shape)


def _results(a: Any) -> list[tuple[Any, tuple[int, ...]]]:
  return [*[like(a)] * 3, (jnp.dtype(bool), (1, a.shape[-1])), (jnp.finfo(a.dtype).dtype, (1, 1))]


_SOLVER = solver("spectrum", _triangularise_one, results=_results)
