"""`det` and `slogdet`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions import arguments, powers_of_two
from jax_linalg._functions.adjugate import adjugate, lu_with_sign
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg._functions.linear_systems import inverse
from jax_linalg.ops import functions


class SlogdetResult(NamedTuple):
  sign: Array
  logabsdet: Array


def det(a: ArrayLike) -> Array:
  """The determinants of `a[..., n, n]`, like `jnp.linalg.det`.

  The first and second derivatives are right at any rank.

  Example:
    >>> jax_linalg.det(jnp.array([[2.0, 4.0], [1.0, 4.0]])).tolist()
    4.0
  """
  value: Array = _det(arguments.matrix("det", a))
  return value


def slogdet(a: ArrayLike) -> SlogdetResult:
  """The determinants of `a[..., n, n]` as `sign * exp(logabsdet)`, like `jnp.linalg.slogdet`.

  Returns:
    `sign`, of modulus one, and the real `logabsdet`. A singular matrix gives 0 and -Inf.

  Example:
    >>> sign, logabsdet = jax_linalg.slogdet(jnp.array([[0.0, 2.0], [0.5, 0.0]]))
    >>> sign.tolist(), logabsdet.tolist()
    (-1.0, 0.0)
  """
  return SlogdetResult(*_slogdet(arguments.matrix("slogdet", a)))


@jax.jit
def _det(a: Array) -> Array:
  return _value(arguments.widen(a)).astype(arguments.result_dtype(a))


@jax.jit
def _slogdet(a: Array) -> tuple[Array, Array]:
  dtype = arguments.result_dtype(a)
  sign, logarithm = _sign_and_logarithm(arguments.widen(a))
  return sign.astype(dtype), logarithm.astype(jnp.finfo(dtype).dtype)


@jax.custom_jvp
def _value(a: Array) -> Array:
  return _KERNEL(a, logarithm=False)[0]


@_value.defjvp
def _value_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  # Jacobi's formula.
  return _value(*primals), (adjugate(*primals).mT * tangents[0]).sum(axis=(-2, -1))


@jax.custom_jvp
def _sign_and_logarithm(a: Array) -> tuple[Array, Array]:
  sign, logarithm = _KERNEL(a, logarithm=True)
  return sign, logarithm


@_sign_and_logarithm.defjvp
@standard_arithmetic()
def _sign_and_logarithm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
  # d log det A = tr(A⁻¹ dA), whose imaginary part turns the sign.
  sign, logarithm = _sign_and_logarithm(*primals)
  trace = (inverse(*primals).mT * tangents[0]).sum(axis=(-2, -1))
  turn = 1j * trace.imag * sign if jnp.iscomplexobj(sign) else jnp.zeros_like(sign)
  return (sign, logarithm), (turn, trace.real)


@standard_arithmetic()
def _plain(a: Array, *, logarithm: bool) -> list[Array]:
  lu, _, sign = lu_with_sign(a)
  pivots = jnp.diagonal(lu, axis1=-2, axis2=-1)
  if logarithm:
    return [sign * jnp.sign(pivots).prod(-1), jnp.log(abs(pivots)).sum(-1)]
  return [sign * powers_of_two.product(pivots)]


def _results(a: Any, *, logarithm: bool) -> list[tuple[np.dtype, tuple[()]]]:
  return [(a.dtype, ()), (np.finfo(a.dtype).dtype, ())][: 1 + logarithm]


_KERNEL = RoutedFunction(functions.DET, _results, _plain)
