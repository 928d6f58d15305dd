"""The structure-preserving doubling algorithm (Chu, Fan, Lin and Wang, Int. J. Control 77, 2004).

It solves one Riccati equation that has neither E nor a cross term.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jax_linalg._derivatives.algebra import adjoint, hermitian_part, identity_like, norm
from jax_linalg._functions.determinant import slogdet
from jax_linalg._functions.linear_systems import inverse, solve
from jax_linalg._functions.solver import Loop


class Equation(NamedTuple):
  a: Array
  b: Array
  q: Array
  r: Array


class Outcome(NamedTuple):
  x: Array
  # The three ways to succeed, which `solve_discrete` describes.
  has_vanished: Array
  is_halving: Array
  has_settled: Array
  plateau: Array  # H where it came closest to settling, or NaN if it never came close.


class _State(NamedTuple):
  a: Array
  g: Array
  h: Array
  size: Array  # The norm of A.
  earlier_size: Array
  change: Array  # The last of H, relative to it.
  plateau: Array
  least_change: Array


def solve_discrete(loop: Loop[_State], equation: Equation, tolerance: Array) -> Outcome:
  """Solves X = Aᴴ X (I + G X)⁻¹ A + Q for G = B R⁻¹ Bᴴ, to most digits or to the tolerance.

  After k steps, H is what 2ᵏ steps of that recurrence make of zero. It can end in three ways:

  - With all poles inside the unit circle, A vanishes like the closed loop's 2ᵏth power.
  - If H approaches a solution with a pole on the circle, A and the error of H only halve at each
    step (Chiang et al., SIAM J. Matrix Anal. Appl. 31, 2009). Rounding would take over before the
    end, so this stops at a few digits, and the caller starts again from there.
  - If Q does not see such a pole, H settles while A neither vanishes nor overflows. If rounding
    has given that mode a cost, H leaves this plateau again.
  """
  a, b, q, r = equation
  info = jnp.finfo(a.dtype)
  negligible, small = float(info.eps) ** 0.4, float(info.eps) ** 0.15

  def double(old: _State) -> _State:
    a, g, h = old[:3]
    closed, damped = jnp.split(solve(identity_like(a) + g @ h, jnp.hstack([a, g])), 2, axis=1)
    increment = hermitian_part(adjoint(a) @ h @ closed)
    g += hermitian_part(a @ damped @ adjoint(a))
    a, h = a @ closed, h + increment
    size, change = norm(a), jnp.where(norm(increment) == 0, 0, norm(increment) / norm(h))
    is_calmer = (change < old.least_change) & (4 * size > 1)
    plateau, least = (
      jnp.where(is_calmer, h, old.plateau),
      jnp.where(is_calmer, change, old.least_change),
    )
    return _State(a, g, h, size, old.size, change, plateau, least)

  def has_vanished(state: _State) -> Array:
    is_falling_fast = 4 * state.size <= jnp.minimum(state.earlier_size, 1)
    is_enough = is_falling_fast & (state.size**2 * norm(state.h) <= tolerance)
    return (state.size <= negligible) | is_enough

  def is_halving(state: _State) -> Array:
    return (state.size < small) & (4 * state.size > state.earlier_size)

  def goes_on(state: _State) -> Array:
    return jnp.isfinite(state.size) & ~has_vanished(state) & ~is_halving(state)

  unknown = jnp.full_like(norm(a), info.max)
  g, no_plateau = hermitian_part(b @ solve(r, adjoint(b))), jnp.full_like(q, jnp.nan)
  start = _State(a, g, q, unknown, unknown, unknown, no_plateau, jnp.full_like(unknown, 1e-3))
  # With more steps, a pole that only rounding has moved off the circle would count as stable.
  last = loop(goes_on, double, start, info.nmant - 5)
  has_settled = jnp.isfinite(last.size) & (last.change <= info.eps)
  return Outcome(last.h, has_vanished(last), is_halving(last), has_settled, last.plateau)


def discretised(equation: Equation, shift: Array) -> Equation:
  """The discrete equation with the solution of a continuous one.

  The bilinear transform takes a pole λ to (shift + λ) / (shift - λ). It works on B and R, since
  rounding B R⁻¹ Bᴴ for a small R would spoil the directions in which there is no input.
  """
  a, b, q, r = equation
  identity = identity_like(a)
  resolvent = inverse(identity - a / shift)
  b = resolvent @ b / shift
  qb = q @ b
  r, coupling = r + adjoint(b) @ qb, adjoint(qb) @ resolvent
  gain = solve(r, coupling)  # This feedback removes the cross term that has arisen.
  q = hermitian_part(adjoint(resolvent) @ q @ resolvent - adjoint(coupling) @ gain)
  return Equation(2 * (resolvent - b @ gain) - identity, b, q * (2 / shift), r / (2 * shift))


def shift_for(equation: Equation) -> Array:
  """The geometric mean of the closed loop's poles, or a rough bound on them if one is zero."""
  a, b, q, r = equation
  no_state, no_input = jnp.zeros_like(a), jnp.zeros_like(b)
  # Its determinant is that of R times that of the Hamiltonian, which has each pole and its mirror.
  extended = jnp.block([[a, no_state, b], [q, adjoint(a), no_input], [no_input.T, adjoint(b), r]])
  mean = jnp.exp((slogdet(extended)[1] - slogdet(r)[1]) / (2 * a.shape[0]))
  bound = norm(a) + jnp.sqrt(norm(b @ solve(r, adjoint(b)) @ q))
  return jnp.where(mean > 0, mean, jnp.where(bound > 0, bound, 1))
