"""Solutions of matrix equations, whose derivatives come from the equation and not from its solver.

A solution that is rounded to single precision may be useless for that: its feedback may not even
stabilise the plant. So the derivatives get all of its bits, as 32-bit integers.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions import double_precision

# It takes what the solver found, the operands and their tangents, and gives the tangent of X.
Derivative = Callable[[Sequence[Array], Sequence[Array], Sequence[Array]], Array]


def solution(
  solve: double_precision.Function, derivative: Derivative, *operands: Array, found: int = 1
) -> Array:
  """X, with its value and derivatives computed in double precision.

  Args:
    solve: takes the operands, and gives X and anything else that `derivative` needs. Each of these
      has the shape and dtype of the last operand.
    derivative: see `Derivative`.
    operands: matrices with the same batch axes and dtype.
    found: how many arrays `solve` gives.
  """
  fixed = lax.stop_gradient(operands)
  if double_precision.is_double(operands[-1]):
    return _with_derivative(derivative, list(solve(*fixed)), operands)

  words_each = 4 if jnp.iscomplexobj(operands[-1]) else 2
  count = found * words_each

  def solve_to_words(*operands: Array) -> list[Array]:
    return [word for x in solve(*operands) for word in _to_words(x)]

  def solution_from_words(*arrays: Array) -> Array:
    words, operands = arrays[:count], arrays[count:]
    groups = (words[start : start + words_each] for start in range(0, count, words_each))
    return _with_derivative(derivative, [_from_words(x, operands[-1]) for x in groups], operands)

  results = ((len(operands) - 1, np.dtype(np.uint32)),) * count
  words = double_precision.call_with_results(solve_to_words, results, fixed)
  return double_precision.call(solution_from_words, *words, *operands)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_derivative(
  derivative: Derivative, found: Sequence[Array], operands: Sequence[Array]
) -> Array:
  return found[0]


@_with_derivative.defjvp
@standard_arithmetic()
def _with_derivative_jvp(derivative: Derivative, primals: Any, tangents: Any) -> Any:
  found, operands = primals
  x = _with_derivative(derivative, found, operands)
  return x, derivative([x, *found[1:]], operands, tangents[1])


def _to_words(x: Array) -> list[Array]:
  if jnp.iscomplexobj(x):
    return _to_words(x.real) + _to_words(x.imag)
  if not double_precision.is_double(x):  # As on a TPU.
    return [lax.bitcast_convert_type(x, np.uint32)] * 2
  bits = lax.bitcast_convert_type(x, np.uint64)
  return [(bits >> 32).astype(np.uint32), bits.astype(np.uint32)]


def _from_words(words: Sequence[Array], like: Array) -> Array:
  if len(words) == 4:
    return lax.complex(_from_words(words[:2], like), _from_words(words[2:], like))
  if not double_precision.is_double(like):
    return lax.bitcast_convert_type(words[0], np.float32)
  high, low = (word.astype(np.uint64) for word in words)
  return lax.bitcast_convert_type(high << 32 | low, np.float64)
