"""`logm` and `fractional_matrix_power`, as functions of the Schur form.

Derivatives stay in the same Schur basis, where the block matrices that give them are triangular
too. So no second factorisation can put an eigenvalue on another side of the logarithm's cut.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import diagonal, identity_like, standard_arithmetic
from jax_linalg._functions import arguments, double_precision, spectrum, triangular_functions
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.linear_maps import derivative_by_block, self_transposed
from jax_linalg._functions.linear_systems import inverse
from jax_linalg._functions.solver import solver
from jax_linalg._functions.spectrum import Branch


def logm(A: ArrayLike) -> Array:
  """The principal logarithms of the matrices `A[..., n, n]`, like `scipy.linalg.logm`.

  The result is always complex, and NaN for a singular matrix. A negative eigenvalue gets the
  imaginary part π. Repeated eigenvalues harm neither it nor its derivatives, defective or not.

  Example:
    >>> jax_linalg.logm(jnp.array([[1.0, 0.125], [0.0, 1.0]])).real.round(6).tolist()
    [[0.0, 0.125], [0.0, 0.0]]
  """
  x: Array = _logm(arguments.matrix_or_scalar("logm", A, name="A"))
  return x


def fractional_matrix_power(A: ArrayLike, t: ArrayLike) -> Array:
  """The principal powers exp(t log A), like `scipy.linalg.fractional_matrix_power`.

  Args:
    A: matrices `(..., n, n)`. A singular one has every whole power t ≥ 0. It has other positive
      ones if no Jordan block at zero is larger than ⌈t⌉, and otherwise gives NaN.
    t: a real number, or an array of them that broadcasts with the batch axes. It has derivatives.

  Returns:
    The powers, always complex.

  Example:
    >>> a = jnp.array([[1.0, 4.0], [0.0, 1.0]])
    >>> jax_linalg.fractional_matrix_power(a, 0.25).real.round(5).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
  """
  function = "fractional_matrix_power"
  a = arguments.matrix_or_scalar(function, A, name="A")
  exponent = arguments.array(function, "t", t)
  if jnp.iscomplexobj(exponent):
    raise TypeError(f"{function}: `t` must be real, not {exponent.dtype}")
  arguments.check_batches(function, A=(a, 2), t=(exponent, 0))
  if isinstance(t, int | float | np.integer | np.floating) and float(t).is_integer():
    x: Array = _whole_power(a, exponent=int(t))
  else:
    x = _power(a, exponent)
  return x


@jax.jit
def _logm(a: Array) -> Array:
  a = arguments.widen(a)
  logarithm = functools.partial(_by_schur_form, functools.partial(_of_triangle, 1, None))
  return double_precision.call(logarithm, a, dtype=arguments.to_complex(a).dtype)


@jax.jit
def _power(a: Array, exponent: Array) -> Array:
  def power(exponent: Array, a: Array) -> Array:
    return _by_schur_form(functools.partial(_of_triangle, 0, exponent), a)

  a = arguments.widen(a)
  exponent, a = with_one_batch((exponent.astype(a.real.dtype)[..., None, None], a), (2, 2))
  return double_precision.call(power, exponent, a, dtype=arguments.to_complex(a).dtype)


@functools.partial(jax.jit, static_argnames="exponent")
@standard_arithmetic()
def _whole_power(a: Array, *, exponent: int) -> Array:
  a = arguments.widen(a)
  if exponent == 0:
    return arguments.to_complex(jnp.zeros_like(a) + identity_like(a))
  if exponent < 0:
    a = inverse(a)
    a = jnp.where(jnp.isfinite(a).all((-2, -1), keepdims=True), a, jnp.nan)
  return arguments.to_complex(jnp.linalg.matrix_power(a, abs(exponent)))


@standard_arithmetic()
def _by_schur_form(f: Callable[[Branch, Array], Array], a: Array) -> Array:
  t, basis, inverse_basis, branch = spectrum.triangularise(lax.stop_gradient(a))
  return basis @ f(branch, _moving_with(a, t, basis, inverse_basis)) @ inverse_basis


@jax.custom_jvp
def _moving_with(a: Array, t: Array, basis: Array, inverse_basis: Array) -> Array:
  """T, with the derivative that A has in this fixed basis."""
  return t


@_moving_with.defjvp
@standard_arithmetic()
def _moving_with_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
  *_, basis, inverse_basis = primals
  return _moving_with(*primals), inverse_basis @ tangents[0] @ basis


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _of_triangle(logarithms: int, exponent: Array | None, branch: Branch, t: Array) -> Array:
  """T to the exponent, times so many factors log T. Without an exponent, it is log T."""
  if exponent is None:
    return _LOGARITHM(*branch, t)[0]
  return _POWER(exponent, *branch, t, logarithms=logarithms)[0]


@functools.partial(_of_triangle.defjvp, symbolic_zeros=True)
@standard_arithmetic()
def _of_triangle_jvp(logarithms: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
  (exponent, branch, t), (d_exponent, _, dt) = primals, tangents
  value, terms = _of_triangle(logarithms, *primals), []
  if not isinstance(dt, SymbolicZero):
    twice = branch._replace(is_zero=jnp.concatenate([branch.is_zero] * 2, axis=-1))
    of_block = functools.partial(_of_triangle, logarithms, exponent, twice)
    sizes = abs(diagonal(lax.stop_gradient(t)))[..., None, :]
    least = jnp.where(branch.is_zero, jnp.inf, sizes).min(-1, keepdims=True, initial=jnp.inf)
    unit = jnp.where(jnp.isfinite(least), least, 1)
    terms.append(self_transposed(lambda e: derivative_by_block(of_block, t, e.mT, unit), dt.mT))
  if exponent is not None and not isinstance(d_exponent, SymbolicZero):
    terms.append(_of_triangle(logarithms + 1, *primals) * d_exponent)
  return value, functools.reduce(jnp.add, terms) if terms else jnp.zeros_like(value)


_LOGARITHM = solver("logm", triangular_functions.logarithm)
_POWER = solver("fractional_power", triangular_functions.power)
