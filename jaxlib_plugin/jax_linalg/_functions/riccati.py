"""Algebraic Riccati equations: their arguments and derivatives."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import (
  adjoint,
  hermitian_part,
  identity_like,
  standard_arithmetic,
)
from jax_linalg._functions import arguments, implicit, riccati_refinement
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.lyapunov import solve_lyapunov
from jax_linalg._functions.plant import Plant
from jax_linalg._functions.solver import like, solver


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
    a: the dynamics, `(..., n, n)`. All batch axes broadcast, and a scalar is a 1×1 matrix.
    b: the inputs, `(..., n, m)`.
    q: the cost of the state, `(..., n, n)`. Its Hermitian part is used.
    r: the cost of the input, `(..., m, m)`, invertible. Its Hermitian part is used.
    e: an invertible `(..., n, n)`, or None for the identity.
    s: the cross cost, `(..., n, m)`, or None for zero.
    balanced: whether to rescale the state first, which helps if its units are mixed.

  Returns:
    The stabilising solution, or its limit if a pole must stay on the stability boundary. It is NaN
    if there is neither. It is computed in double precision, whatever the dtype.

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
    The stabilising solution or its limit, or else NaN.

  Example:
    >>> one = jnp.ones((1, 1))
    >>> round(jax_linalg.solve_discrete_are(2 * one, one, 0 * one, one).item(), 5)
    3.0
  """
  plant = _checked("solve_discrete_are", a, b, q, r, e, s)
  x: Array = _riccati(plant, discrete=True, balanced=bool(balanced))
  return x


def _checked(function: str, a: Any, b: Any, q: Any, r: Any, e: Any, s: Any) -> Plant:
  a = arguments.at_least_matrix(function, "a", a, ("n", "n"))
  n = a.shape[-1]
  b = arguments.at_least_matrix(function, "b", b, (n, "m"))
  m = b.shape[-1]
  arrays = {"a": a, "b": b}
  for name, x, shape in ("q", q, (n, n)), ("r", r, (m, m)), ("e", e, (n, n)), ("s", s, (n, m)):
    if x is not None or name in "qr":
      arrays[name] = arguments.at_least_matrix(function, name, x, shape)
  arguments.check_batches(function, **{name: (x, 2) for name, x in arrays.items()})
  return Plant(a, b, arrays["r"], arrays.get("s", jnp.zeros_like(b)), arrays.get("e"), arrays["q"])


@functools.partial(jax.jit, static_argnames=("discrete", "balanced"))
@standard_arithmetic()
def _riccati(plant: Plant, *, discrete: bool, balanced: bool) -> Array:
  arrays = jax.tree.leaves(plant)
  dtype = arguments.result_dtype(*arrays)
  arrays = with_one_batch([arguments.widen(x, dtype) for x in arrays], [2] * len(arrays))
  rounding = float(jnp.finfo(arrays[0].dtype).eps)
  find = functools.partial(_SOLVER, discrete=discrete, balanced=balanced, rounding=rounding)
  derivative = functools.partial(_derivative, discrete=discrete, rounding=rounding)
  return implicit.solution(find, derivative, *arrays, found=2).astype(dtype)


def _derivative(
  found: Sequence[Array],
  operands: Sequence[Array],
  tangents: Sequence[Array],
  *,
  discrete: bool,
  rounding: float,
) -> Array:
  """The residual stays zero, and its derivative in X is the closed loop's Lyapunov map."""
  x, damping = found

  def residual(*operands: Array) -> tuple[Array, Array]:
    return Plant.of(operands).residual_and_gain(x, discrete)

  _, change, gain = jax.jvp(residual, tuple(operands), tuple(tangents), has_aux=True)
  plant = Plant.of(operands)
  loop, change = plant.over_e(plant.a - plant.b @ gain), plant.between_inverses_of_e(change)
  # With a pole on the boundary the map is singular, and the derivative is a limit too.
  loop -= damping * (loop if discrete else identity_like(loop))
  dx = solve_lyapunov(adjoint(loop), change if discrete else -change, discrete, rounding)
  return hermitian_part(dx)


_SOLVER = solver("riccati", riccati_refinement.solve_one, results=lambda q: [like(q)] * 2)
