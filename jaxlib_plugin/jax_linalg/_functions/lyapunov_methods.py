"""Solving one Lyapunov equation.

For a stable A, a series gives X with a few products. Where that cannot be shown to be right, the
Schur form does, which takes several times as long.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.algebra import adjoint, diagonal, identity_like, norm
from jax_linalg._derivatives.sylvester import solve_triangular_stein, solve_triangular_sylvester
from jax_linalg._functions import convergence
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.extended import Extended
from jax_linalg._functions.linear_systems import inverse
from jax_linalg._functions.schur_form import SchurForm
from jax_linalg._functions.solver import Loop, only_if

_MOST_SQUARINGS = 20
_MOST_PASSES = 12
_MOST_UNEXPLAINED = 0.1  # Of Q.


def left_side(a: Array, x: Any, *, discrete: bool) -> Any:
  """X is an array or an `Extended`, and so is the result."""
  return x - a @ x @ adjoint(a) if discrete else a @ x + x @ adjoint(a)


def solve_one(loop: Loop[Any], a: Array, q: Array, *, discrete: bool, rounding: float) -> Array:
  """`rounding` is the ε of the caller's dtype."""
  x = _by_series(loop, a, q, discrete, rounding)
  has_failed = ~jnp.isfinite(x).all()
  return only_if(loop, has_failed, lambda: _by_schur_form(loop, a, q, discrete, rounding), x)


def _by_series(loop: Loop[Any], a: Array, q: Array, discrete: bool, rounding: float) -> Array:
  """X = Σ Aᵏ Q Aᴴᵏ, after a bilinear transform if the equation is continuous. It may give NaN."""
  eps = float(jnp.finfo(a.dtype).eps)
  if discrete:
    step, factor = a, None
  else:
    shift = jnp.sign(diagonal(a).real.sum()) * jnp.sqrt(_squared_size(a) / a.shape[0])
    factor = inverse(a / shift + identity_like(a))
    step = identity_like(a) - 2 * factor

  def summed(q: Array) -> tuple[Array, Array]:
    """X, and a bound on how much larger than Q it is for any Q."""
    if factor is None:
      return _sum_by_squaring(loop, step, q, rounding)
    x, growth = _sum_by_squaring(loop, step, factor @ q @ adjoint(factor) * (2 / shift), rounding)
    return x, growth * _squared_size(factor) * (2 / abs(shift))

  if rounding == eps:
    return _refined(loop, lambda q: summed(q)[0], a, q, 1, discrete, rounding, most_passes=2)
  # The spare digits of double precision are enough to bound the error by the residual.
  x, growth = summed(q)
  terms = 1 + _squared_size(a) if discrete else 2 * jnp.sqrt(_squared_size(a))
  size, residual = (jnp.sqrt(_squared_size(y)) for y in (x, q - left_side(a, x, discrete=discrete)))
  return jnp.where(growth * (residual + eps * terms * size) <= rounding / 4 * size, x, jnp.nan)


def _sum_by_squaring(loop: Loop[Any], a: Array, q: Array, rounding: float) -> tuple[Array, Array]:
  """Σ Aᵏ Q Aᴴᵏ, with twice the terms after each step (Smith, SIAM J. Appl. Math. 16, 1968).

  The second result bounds the norm of this map of Q. Both are NaN unless the series converges soon.
  """
  eps = float(jnp.finfo(a.dtype).eps)
  negligible = max(rounding / 2**10, eps**0.8)

  def double(state: tuple[Array, ...]) -> tuple[Array, ...]:
    power, x, size, growth = state
    square = power @ power
    return square, x + power @ x @ adjoint(power), _squared_size(square), growth * (1 + size)

  def goes_on(state: tuple[Array, ...]) -> Array:
    *_, size, growth = state
    return (size * growth > negligible) & (growth < eps**-0.5)

  size = _squared_size(a)
  _, x, size, growth = loop(goes_on, double, (a, q, size, jnp.ones_like(size)), _MOST_SQUARINGS)
  has_converged = size * growth <= negligible
  return jnp.where(has_converged, x, jnp.nan), jnp.where(has_converged, growth, jnp.nan)


def _squared_size(a: Array) -> Array:
  """The square of Frobenius's norm."""
  return (a * a.conj()).real.sum()


def _by_schur_form(loop: Loop[Any], a: Array, q: Array, discrete: bool, rounding: float) -> Array:
  """The method of Bartels and Stewart."""
  d = balancing_scales(loop, abs(a))
  a, q = similar(a, d), q / d / d[:, None]
  form = SchurForm(a)
  solve_triangular = solve_triangular_stein if discrete else solve_triangular_sylvester

  def solve(q: Array) -> Array:
    # With the columns of the unknown reversed, Tᴴ becomes upper triangular too.
    y = solve_triangular(form.t, adjoint(form.t)[::-1, ::-1], form.to_schur_basis(q)[:, ::-1])
    x = form.from_schur_basis(y[:, ::-1])
    return x if jnp.iscomplexobj(q) else x.real

  units = d * d[:, None]
  return _refined(loop, solve, a, q, units, discrete, rounding, _MOST_PASSES) * units


class _Progress(NamedTuple):
  x: Array
  correction: Array  # The last one, relative to X.
  is_right: Array
  passes: Array


def _refined(
  loop: Loop[Any],
  solve: Callable[[Array], Array],
  a: Array,
  q: Array,
  to_callers_units: Array | int,
  discrete: bool,
  rounding: float,
  most_passes: int,
) -> Array:
  """Corrects X by solving for its residual, which has extended precision. NaN if that fails."""

  def correct(old: _Progress) -> _Progress:
    def residual() -> Any:
      return -(left_side(a, Extended(old.x), discrete=discrete) - q).rounded()

    wanted = only_if(loop, old.passes > 0, residual, q)
    step = solve(wanted)
    x = old.x + step
    correction = convergence.relative_size(step, abs(x), to_callers_units)
    is_last = old.passes + 1 == _MOST_PASSES
    is_right = convergence.is_right(correction, old.correction, is_last, rounding)
    # A singular equation can get an X so huge that corrections seem small, with no solution near.
    is_right &= norm(wanted - left_side(a, step, discrete=discrete)) <= _MOST_UNEXPLAINED * norm(q)
    return _Progress(x, correction, is_right, old.passes + 1)

  unknown = jnp.full_like(norm(q), jnp.inf)
  no, zero = jnp.zeros_like(unknown, bool), jnp.zeros_like(unknown, jnp.int32)
  start = _Progress(jnp.zeros_like(q), unknown, no, zero)
  last = loop(lambda old: ~old.is_right & ~jnp.isnan(old.correction), correct, start, most_passes)
  return jnp.where(last.is_right, last.x, jnp.nan)
