"""Solving one Riccati equation, by correcting a guess until nothing is left to correct.

The error of any guess solves another such equation, whose constant term is the guess's residual
(Mehrmann and Tan, IEEE Trans. Automat. Control 33, 1988). Each pass solves that one by doubling.
The residual has extended precision, so a correction is as large as the error that it removes, and
a small one shows that the result is right. Nothing inverts A.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import adjoint, diagonal, hermitian_part, identity_like, norm
from jax_linalg._functions import convergence, doubling
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.extended import Extended
from jax_linalg._functions.linear_systems import solve
from jax_linalg._functions.plant import Plant
from jax_linalg._functions.solver import Loop, only_if

_MOST_PASSES = 24
_MOST_PASSES_OF_AN_ATTEMPT = 8
_ATTEMPTS = 4


def solve_one(
  loop: Loop[Any], *operands: Array, discrete: bool, balanced: bool, rounding: float
) -> tuple[Array, Array]:
  """X, and in every entry how far its derivative should move the poles off the boundary.

  `rounding` is the ε of the caller's dtype.
  """
  plant = Plant.of(operands)
  units = _units_of_state(loop, plant, discrete) if balanced else jnp.ones_like(plant.a[0].real)
  a, b, r, s, e, q = plant
  column = units[:, None]
  e = None if e is None else similar(e, units)
  plant = Plant(similar(a, units), b / column, r, s * column, e, q * units * column)
  x, damping = _refined(loop, plant, 1 / (units * column), discrete, rounding)
  return x / units / column, jnp.zeros_like(x) + damping


def _units_of_state(loop: Loop[Any], plant: Plant, discrete: bool) -> Array:
  dynamics = abs(plant.a) if plant.e is None else abs(plant.a) + abs(plant.e)
  hamiltonian = jnp.block([[dynamics, _authority(plant, discrete)], [abs(plant.q), dynamics.T]])
  return balancing_scales(loop, hamiltonian)[: plant.a.shape[0]]  # The rest are their reciprocals.


def _authority(plant: Plant, discrete: bool) -> Array:
  """Roughly the magnitudes of B R⁻¹ Bᴴ, even if R is singular."""
  b, costs = abs(plant.b), abs(plant.r).max(1, initial=0)
  costs = jnp.where(diagonal(plant.r) == 0, costs, abs(diagonal(plant.r)))
  if discrete:
    costs += (b * (abs(plant.q) @ b)).sum(0)
  return b / jnp.where(costs > 0, costs, 1) @ b.T


class _Estimates(NamedTuple):
  """What the plant's magnitudes say of its solution X."""

  sign: Array  # It is -1 if the costs are rewards, and X is thus negative.
  shift: Array | None  # For the bilinear transform of a continuous equation.
  definite: Array  # A multiple of I, as large as X would be for one state.
  least: Array  # Errors are measured against X and this.
  largest: Array  # For each row of X, the most that its magnitudes may plausibly sum to.


def _estimates(plant: Plant, at_zero: doubling.Equation, discrete: bool) -> _Estimates:
  eps = float(jnp.finfo(plant.a.dtype).eps)
  sign = jnp.where(diagonal(plant.r).real.sum() < 0, -1.0, 1.0).astype(plant.a.real.dtype)
  shift = None if discrete else doubling.shift_for(at_zero)
  cost, drift = plant.between_inverses_of_e(plant.q), norm(plant.over_e(plant.a))
  authority = _authority(plant._replace(q=cost), discrete)
  scale = (1 + drift**2 if discrete else drift) + jnp.sqrt(norm(cost) * norm(authority))
  definite = sign * scale / norm(authority) * identity_like(cost)
  # X is mere rounding if Q = S R⁻¹ Sᴴ, as for a filter in innovations form.
  least = eps**0.5 * abs(cost) / (1 if shift is None else shift)
  # Rounding lets an input reach any mode a little. The X that stabilises it that way is so large
  # that its own rounding decides the feedback.
  reach = authority.sum(0)
  largest = jnp.where(reach > 0, 4 * scale / eps / reach, jnp.inf)
  return _Estimates(sign, shift, definite, least, largest)


class _Progress(NamedTuple):
  x: Array
  correction: Array  # The last one, relative to X.
  is_right: Array
  is_near_boundary: Array
  attempt: Array
  passes: Array  # Those of this attempt.
  is_inexact: Array  # Whether Q was raised, or rounding ended the passes early.
  plateau: Array  # That of the very first pass.


def _refined(
  loop: Loop[Any], plant: Plant, to_callers_units: Array, discrete: bool, rounding: float
) -> tuple[Array, Array]:
  """Makes up to four attempts, each when the one before has failed.

  0. It starts from zero. That fails if Q leaves an unstable mode free, or if R is singular.
  1. It starts from a definite guess, from which the recurrence reaches any stabilising solution.
  2. It also raises the diagonal of Q by a few roundings. If a mode on the stability boundary was to
     cost nothing, rounding may have made its cost negative, and so left no solution. The guess
     includes where attempt 1 ended, which helps if the equation is merely ill-conditioned.
  3. It raises that diagonal by more, or by roundings of the caller's precision.
  """
  eps = float(jnp.finfo(plant.a.dtype).eps)
  at_zero = _equation_at_zero(plant)
  sign, shift, definite, least, largest = _estimates(plant, at_zero, discrete)

  def correct(old: _Progress) -> _Progress:
    raised = jnp.where(old.attempt == 2, 2 * eps, max(2 * rounding, eps ** (2 / 3)))
    extra_cost = jnp.where(old.attempt < 2, 0, sign * raised) * abs(plant.q) * identity_like(old.x)
    equation, basis = _in_basis_of(loop, old.x, sign, plant, at_zero, extra_cost, discrete)
    if shift is not None:
      # It must not be an eigenvalue of A, so each attempt takes another, and no round number.
      equation = doubling.discretised(equation, shift * (1.1374 + 0.2731 * old.attempt))
    outcome = doubling.solve_discrete(loop, equation, rounding / 64 * norm(old.x))
    step = hermitian_part(adjoint(basis) @ outcome.x @ basis)
    x = old.x + step
    correction = convergence.relative_size(step, abs(x) + least, to_callers_units)

    is_plausible = (abs(x).sum(1) <= largest).all() & jnp.isfinite(x).all()
    # From a definite guess, a mode that nothing reaches or sees would settle at an arbitrary cost.
    has_settled = outcome.has_settled & (old.attempt == 0)
    succeeded = (outcome.has_vanished | outcome.is_halving | has_settled) & is_plausible
    # On the way to a boundary, rounding ends the passes. The last has left a fraction of its step.
    was_right = ~succeeded & old.is_near_boundary & (old.correction <= eps**0.2)
    is_last = old.passes + 1 == _MOST_PASSES_OF_AN_ATTEMPT
    has_converged = convergence.is_right(correction, old.correction, is_last, rounding)
    is_right = (succeeded & has_converged) | was_right
    restarts = ~is_right & (~succeeded | is_last)
    guess = definite + jnp.where((old.attempt == 1) & is_plausible, x, 0)
    return _Progress(
      jnp.where(restarts, guess, jnp.where(was_right, old.x, x)),
      jnp.where(restarts, jnp.inf, correction),
      is_right,
      was_right | ~outcome.has_vanished,
      old.attempt + restarts,
      jnp.where(restarts, 0, old.passes + 1),
      was_right | (old.attempt >= 2),
      jnp.where(old.attempt + old.passes == 0, outcome.plateau, old.plateau),
    )

  def goes_on(progress: _Progress) -> Array:
    return ~progress.is_right & (progress.attempt < _ATTEMPTS)

  no, zero = jnp.zeros_like(sign, bool), jnp.zeros_like(sign, jnp.int32)
  x, unknown = jnp.zeros_like(plant.a), jnp.full_like(sign, jnp.inf)
  last = loop(goes_on, correct, _Progress(x, unknown, no, no, zero, zero, no, x), _MOST_PASSES)
  # Near a boundary, X moves by a root of any change to Q. The plateau has not moved, and is the
  # limit unless it leaves a mode unstable. It would then be far from X.
  doubt = jnp.where(last.is_inexact, 1 / 50, last.is_near_boundary * last.correction)
  residual, _ = plant.residual_and_gain(last.plateau, discrete)
  is_solution = norm(residual) <= 100 * max(rounding, eps ** (2 / 3)) * norm(plant.q)
  takes_plateau = is_solution & (norm(last.plateau - last.x) < doubt * norm(last.x))
  x = jnp.where(last.is_right, jnp.where(takes_plateau, last.plateau, last.x), jnp.nan)
  damping = eps**0.6 * (1 if shift is None else shift)
  return x, (last.is_near_boundary | takes_plateau) * damping


def _equation_at_zero(plant: Plant) -> doubling.Equation:
  """The plant's own equation, without E and S."""
  gain = solve(plant.r, adjoint(plant.s))
  q = plant.between_inverses_of_e(hermitian_part(plant.q - plant.s @ gain))
  return doubling.Equation(plant.over_e(plant.a - plant.b @ gain), plant.b, q, plant.r)


def _in_basis_of(
  loop: Loop[Any],
  x: Array,
  sign: Array,
  plant: Plant,
  at_zero: doubling.Equation,
  extra_cost: Array,
  discrete: bool,
) -> tuple[doubling.Equation, Array]:
  """The equation of the error for the state U x, and that U. A guess of zero needs no work."""

  def compute() -> tuple[doubling.Equation, Array]:
    a, b, q, r = _equation_of_error(plant, x, extra_cost, discrete)
    basis = _basis_for(loop, sign * x)
    inverse = lax.linalg.triangular_solve(basis, identity_like(x), left_side=True)
    q = hermitian_part(adjoint(inverse) @ q @ inverse)
    return doubling.Equation(basis @ a @ inverse, basis @ b, q, r), basis

  return only_if(loop, (x != 0).any(), compute, (at_zero, identity_like(x)))


def _equation_of_error(
  plant: Plant, x: Array, extra_cost: Array, discrete: bool
) -> doubling.Equation:
  """That which the solution less X solves. Its A is the closed loop, and its Q the residual."""
  free, coupling, weight = plant.terms(Extended(x), discrete)
  weight = weight if discrete else Extended(weight)
  rounded_weight = hermitian_part(weight.rounded())
  gain = solve(rounded_weight, coupling.rounded())
  defect = (coupling - weight @ gain).rounded()
  better_gain = gain + solve(rounded_weight, defect)
  # Cᴴ W⁻¹ C = Cᴴ K + (W⁻¹ C)ᴴ (C - W K), for any K.
  residual = (free - adjoint(coupling) @ gain).rounded() - adjoint(better_gain) @ defect
  q = plant.between_inverses_of_e(hermitian_part(residual) + extra_cost)
  return doubling.Equation(
    plant.over_e(plant.a - plant.b @ better_gain), plant.b, q, rounded_weight
  )


def _basis_for(loop: Loop[Any], x: Array) -> Array:
  """Triangular U, for which Uᴴ U is X / ‖X‖ with just enough of I added to make it definite.

  The cost to go falls along the closed loop, which is thus a contraction in these coordinates. In
  others its powers may grow hugely before they vanish, and squaring would leave no digit of them.
  """
  x = x / norm(x)

  def factor(state: tuple[Array, Array]) -> tuple[Array, Array]:
    added = state[0]
    return 1000 * added, lax.linalg.cholesky(x + added * identity_like(x), symmetrize_input=False)

  start = jnp.full_like(norm(x), 1e-8), jnp.full_like(x, jnp.nan)
  _, lower = loop(lambda state: jnp.isnan(state[1][-1, -1]), factor, start, 4)
  return adjoint(lower)
