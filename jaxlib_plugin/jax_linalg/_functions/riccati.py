"""Algebraic Riccati equations.

For any guess, the error solves another such equation, whose constant term is the guess's residual.
Doubling solves that one, and doing so again refines the result (Mehrmann and Tan, IEEE Trans.
Automat. Control 33, 1988). Nothing inverts A.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import (
  adjoint,
  diagonal,
  hermitian_part,
  identity_like,
  norm,
  standard_arithmetic,
)
from jax_linalg._functions import arguments, doubling
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.linear_systems import solve
from jax_linalg._functions.lyapunov import solve_lyapunov
from jax_linalg._functions.solver import Loop, solver, with_one_batch

_MOST_PASSES = 6


def solve_continuous_are(
  a: ArrayLike,
  b: ArrayLike,
  q: ArrayLike,
  r: ArrayLike,
  e: ArrayLike | None = None,
  s: ArrayLike | None = None,
  balanced: bool = True,
) -> Array:
  """Solves Eᴴ X A + Aᴴ X E - (Eᴴ X B + S) R⁻¹ (Bᴴ X E + Sᴴ) + Q = 0, like SciPy's function.

  Args:
    a: the dynamics, `(..., n, n)`. All batch axes broadcast.
    b: the inputs, `(..., n, m)`.
    q: the cost of the state, `(..., n, n)`. Its Hermitian part is used.
    r: the cost of the input, `(..., m, m)`, invertible. Its Hermitian part is used.
    e: an invertible `(..., n, n)`, or None for the identity.
    s: the cross cost, `(..., n, m)`, or None for zero.
    balanced: whether to rescale the state first, which helps if its units are mixed.

  Returns:
    The stabilising solution, or NaN if there is none.

  Example:
    >>> one = jnp.ones((1, 1))
    >>> round(jax_linalg.solve_continuous_are(one, one, 3 * one, one).item(), 5)
    3.0
  """
  plant = _checked("solve_continuous_are", a, b, q, r, e, s)
  x: Array = _riccati(plant, discrete=False, balanced=bool(balanced))
  return x


def solve_discrete_are(
  a: ArrayLike,
  b: ArrayLike,
  q: ArrayLike,
  r: ArrayLike,
  e: ArrayLike | None = None,
  s: ArrayLike | None = None,
  balanced: bool = True,
) -> Array:
  """Solves Aᴴ X A - Eᴴ X E - (Aᴴ X B + S) (R + Bᴴ X B)⁻¹ (Bᴴ X A + Sᴴ) + Q = 0, like SciPy's.

  The arguments are those of `solve_continuous_are`, but A and R may be singular.

  Returns:
    The stabilising solution, or NaN if there is none.

  Example:
    >>> one = jnp.ones((1, 1))
    >>> round(jax_linalg.solve_discrete_are(2 * one, one, 0 * one, one).item(), 5)
    3.0
  """
  plant = _checked("solve_discrete_are", a, b, q, r, e, s)
  x: Array = _riccati(plant, discrete=True, balanced=bool(balanced))
  return x


class _Plant(NamedTuple):
  a: Array
  b: Array
  r: Array
  s: Array
  e: Array | None
  q: Array

  def without_e(self, x: Array) -> Array:
    """E⁻¹ X"""
    return x if self.e is None else solve(self.e, x)

  def between_inverses_of_e(self, y: Array) -> Array:
    """E⁻ᴴ Y E⁻¹, for Hermitian Y."""
    if self.e is not None:
      y = solve(adjoint(self.e), adjoint(solve(adjoint(self.e), y)))
    return hermitian_part(y)


def _checked(function: str, a: Any, b: Any, q: Any, r: Any, e: Any, s: Any) -> _Plant:
  a = arguments.matrix(function, a)
  n = a.shape[-1]
  b = arguments.shaped(function, "b", b, (n, "m"))
  m = b.shape[-1]
  arrays = {"a": a, "b": b}
  for name, x, shape in ("q", q, (n, n)), ("r", r, (m, m)), ("e", e, (n, n)), ("s", s, (n, m)):
    if x is not None or name in "qr":
      arrays[name] = arguments.shaped(function, name, x, shape)
  arguments.check_batches(function, **{name: (x, 2) for name, x in arrays.items()})
  return _Plant(a, b, arrays["r"], arrays.get("s", jnp.zeros_like(b)), arrays.get("e"), arrays["q"])


@functools.partial(jax.jit, static_argnames=("discrete", "balanced"))
@standard_arithmetic()
def _riccati(plant: _Plant, *, discrete: bool, balanced: bool) -> Array:
  arrays, structure = jax.tree.flatten(plant)
  dtype = arguments.result_dtype(*arrays)
  arrays = with_one_batch([arguments.widen(x, dtype) for x in arrays], [2] * len(arrays))
  plant = jax.tree.unflatten(structure, arrays)
  plant = plant._replace(q=hermitian_part(plant.q), r=hermitian_part(plant.r))
  return _solution(discrete, balanced, plant).astype(dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solution(discrete: bool, balanced: bool, plant: _Plant) -> Array:
  has_e = plant.e is not None
  operands = plant if has_e else plant._replace(e=plant.a)  # The solver then ignores it.
  return _SOLVER(*jax.tree.leaves(operands), discrete=discrete, balanced=balanced, has_e=has_e)[0]


@_solution.defjvp
@standard_arithmetic()
def _solution_jvp(
  discrete: bool, balanced: bool, primals: tuple[_Plant], tangents: tuple[_Plant]
) -> tuple[Array, Array]:
  """The residual stays zero, and its derivative in Eᴴ X E is the closed loop's Lyapunov map."""
  x = _solution(discrete, balanced, *primals)
  error, change = jax.jvp(lambda plant: _equation_of_error(plant, x, discrete), primals, tangents)
  dy = solve_lyapunov(adjoint(error.a), change.q if discrete else -change.q, discrete)
  return x, primals[0].between_inverses_of_e(dy)


def _equation_of_error(plant: _Plant, x: Array, discrete: bool) -> doubling.Equation:
  """That which Eᴴ (solution - X) E solves. Its A is the closed loop, and its Q the residual."""
  a, b, r, s, e, q = plant
  xe = x if e is None else x @ e
  if discrete:
    xa = x @ a
    weight, coupling = r + adjoint(b) @ x @ b, adjoint(b) @ xa + adjoint(s)
    free = adjoint(a) @ xa - (xe if e is None else adjoint(e) @ xe)
  else:
    weight, coupling = r, adjoint(b) @ xe + adjoint(s)
    free = 2 * adjoint(a) @ xe  # Only its Hermitian part counts.
  gain = solve(weight, coupling)
  residual = hermitian_part(free - adjoint(coupling) @ gain + q)
  return doubling.Equation(plant.without_e(a - b @ gain), plant.without_e(b), residual, weight)


def _solve_one(
  loop: Loop[Any], *operands: Array, discrete: bool, balanced: bool, has_e: bool
) -> Array:
  a, b, r, s, e, q = operands
  if not balanced:
    return _refined(loop, _Plant(a, b, r, s, e if has_e else None, q), discrete)
  dynamics = abs(a) + abs(e) if has_e else abs(a)
  authority = _authority(b, q, r, discrete)
  hamiltonian = jnp.block([[dynamics, authority], [abs(q), dynamics.T]])
  d = balancing_scales(loop, hamiltonian)[: a.shape[0]]  # The others are their reciprocals.
  column = d[:, None]
  plant = _Plant(
    similar(a, d), b / column, r, s * column, similar(e, d) if has_e else None, q * d * column
  )
  return _refined(loop, plant, discrete) / d / column


def _authority(b: Array, q: Array, r: Array, discrete: bool) -> Array:
  """Roughly the magnitudes of B R⁻¹ Bᴴ, even if R is singular."""
  b, costs = abs(b), abs(r).max(1, initial=0)
  costs = jnp.where(diagonal(r) == 0, costs, abs(diagonal(r)))
  if discrete:
    costs += (b * (abs(q) @ b)).sum(0)
  return b / jnp.where(costs > 0, costs, 1) @ b.T


class _Progress(NamedTuple):
  x: Array
  correction: Array  # The last one, relative to X. It is infinite if that pass failed.
  restarts: Array


def _refined(loop: Loop[Any], plant: _Plant, discrete: bool) -> Array:
  """It starts from zero, which fails if Q leaves an unstable mode free or R is singular.

  It then starts again from a positive definite guess, from which the recurrence always converges.
  """
  a, b, r, _, _, q = plant
  authority = norm(_authority(b, q, r, discrete))
  positive = (norm(a) / authority + jnp.sqrt(norm(q) / authority)) * identity_like(a)
  positive = plant.between_inverses_of_e(positive)
  zero, eps = jnp.zeros_like(a), float(jnp.finfo(a.dtype).eps)
  shift = None if discrete else doubling.shift_for(_equation_of_error(plant, zero, discrete))
  # The solution is mere rounding if Q = S R⁻¹ Sᴴ, as for a filter in innovations form.
  least_size = norm(plant.between_inverses_of_e(q)) / (1 if shift is None else shift)

  def correct(old: _Progress) -> _Progress:
    equation = _equation_of_error(plant, old.x, discrete)
    if shift is not None:
      equation = doubling.discretised(equation, shift)
    y, is_stable = doubling.solve_discrete(loop, equation)
    step = plant.between_inverses_of_e(y)
    x = old.x + step
    correction = jnp.where(norm(step) == 0, 0, norm(step) / jnp.maximum(norm(x), least_size))
    return _Progress(
      jnp.where(is_stable, x, positive),
      jnp.where(is_stable, correction, jnp.inf),
      old.restarts + ~is_stable,
    )

  def goes_on(progress: _Progress) -> Array:
    return (progress.correction > eps ** (2 / 3)) & (progress.restarts < 2)

  start = _Progress(zero, jnp.full_like(authority, jnp.inf), jnp.int32(0))
  last = loop(goes_on, correct, start, _MOST_PASSES)
  # Where rounding keeps the corrections from vanishing, they show how many digits are right.
  return jnp.where(last.correction <= eps**0.25, last.x, jnp.nan)


_SOLVER = solver("riccati", _solve_one, (2,) * 6)
