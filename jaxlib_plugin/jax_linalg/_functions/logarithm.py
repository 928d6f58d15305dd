"""`logm` and `fractional_matrix_power`, by inverse scaling and squaring of the Schur form
(Higham, Functions of Matrices, §11.5)."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import (
  diagonal,
  identity_like,
  norm,
  offsets,
  standard_arithmetic,
)
from jax_linalg._functions import arguments
from jax_linalg._functions.balancing import balancing_scales, similar
from jax_linalg._functions.exponential import exponential
from jax_linalg._functions.linear_maps import derivative_by_block, self_transposed
from jax_linalg._functions.linear_systems import inverse
from jax_linalg._functions.powers_of_two import exponent_of, times_two_to_the, two_to_the
from jax_linalg._functions.schur_form import SchurForm
from jax_linalg._functions.solver import Loop, solver, with_one_batch
from jax_linalg._functions.square_root import principal_root

# With ‖X‖ within the reach, these Padé approximants give log(I + X) and its slope to rounding.
_PADE_DEGREE = {32: 4, 64: 8}
_PADE_REACH = 0.25


def logm(A: ArrayLike) -> Array:
  """The principal logarithms of the matrices `A[..., n, n]`, like `scipy.linalg.logm`.

  The result is always complex, and NaN for a singular matrix. A negative eigenvalue gets the
  imaginary part π. Repeated eigenvalues harm neither it nor its derivatives, defective or not.

  Example:
    >>> jax_linalg.logm(jnp.array([[1.0, 0.125], [0.0, 1.0]])).real.round(6).tolist()
    [[0.0, 0.125], [0.0, 0.0]]
  """
  x: Array = _logm(arguments.matrix("logm", A, name="A"))
  return x


def fractional_matrix_power(A: ArrayLike, t: ArrayLike) -> Array:
  """The principal powers exp(t log A), like `scipy.linalg.fractional_matrix_power`.

  Args:
    A: matrices `(..., n, n)`. A singular one gives NaN, unless `t` is a whole Python number ≥ 0.
    t: a real number, or an array of them that broadcasts with the batch axes. It has derivatives.

  Returns:
    The powers, always complex.

  Example:
    >>> a = jnp.array([[1.0, 4.0], [0.0, 1.0]])
    >>> jax_linalg.fractional_matrix_power(a, 0.25).real.round(5).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
  """
  function = "fractional_matrix_power"
  a, exponent = arguments.matrix(function, A, name="A"), arguments.array(function, "t", t)
  if jnp.iscomplexobj(exponent):
    raise TypeError(f"{function}: `t` must be real, not {exponent.dtype}")
  arguments.check_batches(function, A=(a, 2), t=(exponent, 0))
  if isinstance(t, int | float | np.integer | np.floating) and math.isfinite(t):
    fraction, whole = math.modf(t)
    x: Array = _matrix_power(a, fraction or None, whole=int(whole))
  else:
    x = _matrix_power(a, exponent, whole=0)
  return x


@jax.jit
def _logm(a: Array) -> Array:
  return _logarithm(arguments.widen(a))


@functools.partial(jax.jit, static_argnames="whole")
@standard_arithmetic()
def _matrix_power(a: Array, rest: Array | None, *, whole: int) -> Array:
  """Aʷʰᵒˡᵉ by products, which are more accurate, times Aʳᵉˢᵗ."""
  a = arguments.widen(a)
  if rest is None and whole == 0:
    return arguments.to_complex(jnp.zeros_like(a) + identity_like(a))
  base = a if whole >= 0 else _inverse_or_nan(a)
  factors = [jnp.linalg.matrix_power(base, abs(whole))] if whole else []
  if rest is not None:
    factors.append(_power(*with_one_batch((rest.astype(a.real.dtype), a), (0, 2))))
  return arguments.to_complex(functools.reduce(jnp.matmul, factors))


def _inverse_or_nan(a: Array) -> Array:
  x = inverse(a)
  return jnp.where(jnp.isfinite(x).all((-2, -1), keepdims=True), x, jnp.nan)


@jax.custom_jvp
def _logarithm(a: Array) -> Array:
  return _LOGARITHM(arguments.to_complex(a), is_real=not jnp.iscomplexobj(a))[0]


@_logarithm.defjvp
@standard_arithmetic()
def _logarithm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  (a,), (da,) = primals, tangents
  if jnp.iscomplexobj(a):
    return _logarithm(a), self_transposed(lambda e: derivative_by_block(_logarithm, a, e.mT), da.mT)

  # Complex arithmetic could move a negative eigenvalue across the cut, so both parts stay real.
  def in_direction(e: Array) -> Array:
    real, imaginary = derivative_by_block(
      _logarithm, jnp.stack([a, a]), jnp.stack([e.real, e.imag])
    )
    return real + 1j * imaginary

  return _logarithm(a), self_transposed(lambda e: in_direction(e.mT), arguments.to_complex(da.mT))


@jax.custom_jvp
def _power(t: Array, a: Array) -> Array:
  return _POWER(t, arguments.to_complex(a), is_real=not jnp.iscomplexobj(a))[0]


@_power.defjvp
@standard_arithmetic()
def _power_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
  def by_definition(t: Array, a: Array) -> Array:
    return exponential(t[..., None, None] * _logarithm(a))

  return _power(*primals), jax.jvp(by_definition, primals, tangents)[1]


def _by_schur_form(loop: Loop[Any], f: Callable[[Array], Array], a: Array, is_real: bool) -> Array:
  a = a.real if is_real else a
  d = balancing_scales(loop, abs(a))
  form = SchurForm(similar(a, d))
  return similar(form.from_schur_basis(f(form.t)), 1 / d)


def _logarithm_of_one(loop: Loop[Any], a: Array, *, is_real: bool) -> Array:
  def of_triangle(t: Array) -> Array:
    scaled, _ = _about_one(t)
    return _with_diagonal(_logarithm_above_diagonal(loop, scaled), _principal_log(diagonal(t)))

  return _by_schur_form(loop, of_triangle, a, is_real)


def _power_of_one(loop: Loop[Any], exponent: Array, a: Array, *, is_real: bool) -> Array:
  def of_triangle(t: Array) -> Array:
    t, scale = _about_one(t)  # The exponential's error grows with its argument.
    logarithm = _with_diagonal(_logarithm_above_diagonal(loop, t), _principal_log(diagonal(t)))
    power: Array = exponential(exponent * logarithm) * scale**exponent
    return power

  return _by_schur_form(loop, of_triangle, a, is_real)


def _about_one(t: Array) -> tuple[Array, Array]:
  """T divided by a power of two that lies amid its eigenvalues, and that power."""
  exponents = exponent_of(abs(diagonal(t)) * math.sqrt(2))
  most = jnp.finfo(t.dtype).maxexp - 2
  middle = ((exponents.max() + exponents.min()) >> 1).clip(-most, most)
  return times_two_to_the(t, -middle), two_to_the(middle, t.dtype)


def _logarithm_above_diagonal(loop: Loop[tuple[Array, Array]], t: Array) -> Array:
  """Of a triangular matrix. Only the diagonal would suffer from taking I from its roots."""
  info, identity = jnp.finfo(t.dtype), identity_like(t)

  def is_far(state: tuple[Array, Array]) -> Array:
    return norm(state[0] - identity) > _PADE_REACH

  def take_root(state: tuple[Array, Array]) -> tuple[Array, Array]:
    return jnp.triu(principal_root(state[0])), 2 * state[1]

  t = jnp.where((diagonal(t) == 0).any(), jnp.nan, t)
  last = loop(is_far, take_root, (t, jnp.ones((), info.dtype)), info.nmant + 16)
  x = last[0] - identity

  # The approximant is Gauss's rule for log(I + X) = ∫₀¹ (I + s X)⁻¹ X ds.
  def add_node(total: Array, rule: tuple[Array, Array]) -> tuple[Array, None]:
    node, weight = rule
    return total + weight * lax.linalg.triangular_solve(
      identity + node * x, x, left_side=True
    ), None

  nodes, weights = np.polynomial.legendre.leggauss(_PADE_DEGREE[info.bits])
  rule = jnp.asarray((nodes + 1) / 2, info.dtype), jnp.asarray(weights / 2, info.dtype)
  total, _ = lax.scan(add_node, jnp.zeros_like(x), rule)
  return jnp.where(is_far(last), jnp.nan, total * last[1])


def _principal_log(z: Array) -> Array:
  """On the cut, either zero gives +π, as it does for the square roots."""
  return jnp.log(lax.complex(z.real, jnp.where(z.imag == 0, 0, z.imag)))


def _with_diagonal(a: Array, entries: Array) -> Array:
  return jnp.where(offsets(a) == 0, entries, a)


_LOGARITHM = solver("logm", _logarithm_of_one, (2,))
_POWER = solver("fractional_power", _power_of_one, (0, 2))
