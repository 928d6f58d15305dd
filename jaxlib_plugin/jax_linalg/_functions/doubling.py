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


def solve_discrete(loop: Loop[tuple[Array, ...]], equation: Equation) -> tuple[Array, Array]:
  """The solution of X = Aᴴ X (I + G X)⁻¹ A + Q for G = B R⁻¹ Bᴴ, and whether it stabilises.

  After k steps, H is what 2ᵏ steps of that recurrence make of zero, and A vanishes like the closed
  loop's 2ᵏth power. So a pole within about 32 ε of the unit circle counts as lying on it.
  """
  a, b, q, r = equation
  info = jnp.finfo(a.dtype)
  negligible = float(info.eps) ** 2  # With poles on the circle, A may still halve at each step.

  def double(state: tuple[Array, ...]) -> tuple[Array, ...]:
    a, g, h = state
    closed, damped = jnp.split(solve(identity_like(a) + g @ h, jnp.hstack([a, g])), 2, axis=1)
    g += hermitian_part(a @ damped @ adjoint(a))
    return a @ closed, g, h + hermitian_part(adjoint(a) @ h @ closed)

  start = a, hermitian_part(b @ solve(r, adjoint(b))), q
  a, _, h = loop(lambda state: norm(state[0]) > negligible, double, start, info.nmant)
  return h, (norm(a) <= negligible) & jnp.isfinite(h).all()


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
  """The geometric mean of the closed loop's poles, unless A may have an eigenvalue there."""
  a, b, q, r = equation
  no_state, no_input = jnp.zeros_like(a), jnp.zeros_like(b)
  # Its determinant is that of R times that of the Hamiltonian, which has each pole and its mirror.
  extended = jnp.block([[a, no_state, b], [q, adjoint(a), no_input], [no_input.T, adjoint(b), r]])
  mean = jnp.exp((slogdet(extended)[1] - slogdet(r)[1]) / (2 * a.shape[0]))
  return jnp.maximum(mean, 1.25 * jnp.sqrt(norm(a @ a)))
