"""`hermitian_function`, with the derivatives of Daleckii and Krein.

For A = V Λ Vᴴ, and with E and F in the basis of V (Higham, Functions of Matrices, §3.2):

  Df(E)ᵢⱼ = f[λᵢ, λⱼ] eᵢⱼ        D²f(E, F)ᵢⱼ = Σₖ f[λᵢ, λₖ, λⱼ] (eᵢₖ fₖⱼ + fᵢₖ eₖⱼ)

Neither differentiates V. Each rule calls `eigh` anew, and XLA merges the calls.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, standard_arithmetic
from jax_linalg._functions import arguments, divided_differences
from jax_linalg._functions.divided_differences import Function
from jax_linalg._functions.linear_maps import self_transposed
from jax_linalg._jax.versions import open_jaxpr

Parameters = Sequence[Any]  # The traced arrays that the user's function closes over.
Family = Callable[[Parameters, Array], Array]


def hermitian_function(a: ArrayLike, f: Callable[[Array], ArrayLike]) -> Array:
  """V f(Λ) Vᴴ, for Hermitian matrices `a = V Λ Vᴴ`.

  First and second derivatives are right even where eigenvalues repeat, unlike those of the same
  formula written with `eigh`. They include those for any arrays that `f` closes over.

  Args:
    a: matrices `(..., n, n)`. As in `jnp.linalg.eigh`, their Hermitian part is used.
    f: takes one real eigenvalue, and gives a real or complex scalar. To give each matrix a
      parameter of its own, use `jax.vmap`.

  Example:
    >>> root = lambda a: jax_linalg.hermitian_function(a, jnp.sqrt)
    >>> jax.jvp(root, (4 * jnp.eye(2),), (jnp.ones((2, 2)),))[1].round(4).tolist()
    [[0.25, 0.25], [0.25, 0.25]]
  """
  a = arguments.matrix("hermitian_function", a)
  if not callable(f):
    raise TypeError(f"hermitian_function: `f` must be a function, not {type(f).__name__}")
  dtype, a = arguments.result_dtype(a), arguments.widen(a)
  family, parameters = _open_closure(f, like=a.real.sum(-1))
  result = _value(family, a / 2 + adjoint(a) / 2, parameters)
  return result if jnp.iscomplexobj(result) else result.astype(dtype)


def _open_closure(f: Callable[[Array], ArrayLike], like: Array) -> tuple[Family, Parameters]:
  """`f` for each entry of an array, as a function also of the traced values that it closes over."""

  def checked(x: Array) -> Array:
    y = arguments.array("hermitian_function", "f(x)", f(x))
    if y.shape != ():
      raise ValueError(f"hermitian_function: `f` must give a scalar, not shape {y.shape}")
    return y.astype(arguments.to_complex(x).dtype if jnp.iscomplexobj(y) else x.dtype)

  mapped: Function = checked
  for _ in range(like.ndim):
    mapped = jax.vmap(mapped)
  # `jax.closure_convert` would leave traced integers inside.
  closed = jax.make_jaxpr(mapped)(like)
  jaxpr = open_jaxpr(closed)
  fixed = [None if isinstance(c, jax.core.Tracer) else c for c in closed.consts]

  def family(parameters: Parameters, w: Array) -> Array:
    traced = iter(parameters)
    constants = [next(traced) if c is None else c for c in fixed]
    values: Array = jax.core.eval_jaxpr(jaxpr, constants, w)[0]
    return values

  return family, [c for c in closed.consts if isinstance(c, jax.core.Tracer)]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
@standard_arithmetic()
def _value(family: Family, a: Array, parameters: Parameters) -> Array:
  v, w = _eigh(a)
  return v * family(parameters, w)[..., None, :] @ adjoint(v)


@functools.partial(_value.defjvp, symbolic_zeros=True)
@standard_arithmetic()
def _value_jvp(family: Family, primals: Any, tangents: Any) -> tuple[Array, Array]:
  (a, parameters), (da, d_parameters) = primals, tangents
  value, terms = _value(family, a, parameters), []
  if _is_moving(da):
    # Zeros give the tangent the dtype of the value, and its place in a `shard_map`.
    e = da.mT + jnp.zeros_like(value)
    terms.append(self_transposed(lambda e: _derivative(family, a, parameters, e.mT), e))
  if any(map(_is_moving, d_parameters)):
    # V g(Λ) Vᴴ for the tangent g of f. It has to be linear in g, so instead of giving it a rule
    # we expand it to first order in A.
    g, like = _tangent_function(family, parameters, d_parameters)
    v, w = _eigh(lax.stop_gradient(a))
    change = divided_differences.first(g, w, like) * (adjoint(v) @ _displacement(a) @ v)
    terms.append((v * g(w)[..., None, :] + v @ change) @ adjoint(v))
  return value, functools.reduce(jnp.add, terms) if terms else jnp.zeros_like(value)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
@standard_arithmetic()
def _derivative(family: Family, a: Array, parameters: Parameters, e: Array) -> Array:
  v, w = _eigh(a)
  table = divided_differences.first(functools.partial(family, parameters), w)
  return v @ (table * (adjoint(v) @ e @ v)) @ adjoint(v)


@functools.partial(_derivative.defjvp, symbolic_zeros=True)
@standard_arithmetic()
def _derivative_jvp(family: Family, primals: Any, tangents: Any) -> tuple[Array, Array]:
  (a, parameters, e), (da, d_parameters, de) = primals, tangents
  f = functools.partial(family, parameters)
  v, w = _eigh(a * _ones_refusing_derivatives(a))
  turned = adjoint(v) @ e @ v
  total = jnp.zeros_like(turned)
  if _is_moving(de):
    total += divided_differences.first(f, w) * (adjoint(v) @ de @ v)
  if _is_moving(da):
    other = adjoint(v) @ da @ v
    pairs = turned[..., None] * other[..., None, :, :] + other[..., None] * turned[..., None, :, :]
    total += (divided_differences.second(f, w) * pairs).sum(-2)
  if any(map(_is_moving, d_parameters)):
    g, like = _tangent_function(family, parameters, d_parameters)
    total += divided_differences.first(g, w, like) * turned
  return _derivative(family, a, parameters, e), v @ total @ adjoint(v)


def _eigh(a: Array) -> tuple[Array, Array]:
  v, w = lax.linalg.eigh(a, symmetrize_input=False)
  return v, w


def _is_moving(tangent: Any) -> bool:
  return not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0


def _tangent_function(
  family: Family, parameters: Parameters, tangents: Parameters
) -> tuple[Function, Function]:
  """How f changes along these tangents; and along a fixed, generic direction in their place."""
  moving = {i: tangent for i, tangent in enumerate(tangents) if _is_moving(tangent)}

  def along(direction: dict[int, Array]) -> Function:
    def g(w: Array) -> Array:
      def vary(varied: dict[int, Array]) -> Array:
        return family([varied.get(i, p) for i, p in enumerate(parameters)], w)

      change: Array = jax.jvp(vary, ({i: parameters[i] for i in moving},), (direction,))[1]
      return change

    return g

  def generic(i: int) -> Array:
    p = jnp.asarray(parameters[i])
    return jnp.zeros_like(p) + np.random.default_rng(i).uniform(1, 2, p.shape).astype(p.dtype)

  return along(moving), along({i: generic(i) for i in moving})


@jax.custom_jvp
def _displacement(a: Array) -> Array:
  """Zero, with the derivative of `a`."""
  return jnp.zeros_like(a)


@_displacement.defjvp
def _displacement_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
  (a,), (da,) = primals, tangents
  return _displacement(a), da * _ones_refusing_derivatives(a)


@jax.custom_jvp
def _ones_refusing_derivatives(a: Array) -> Array:
  """Ones that depend on `a`, so that differentiating anything they multiply raises.

  The rules above give the first and second derivatives. A third would differentiate the second
  rule's own arithmetic: through `eigh`, which is NaN where eigenvalues repeat, or through the
  expansion in `_displacement`, which lacks the terms of second order. Both take this factor, so
  that the caller gets an error and not a wrong number.
  """
  return jnp.ones_like(a)


@_ones_refusing_derivatives.defjvp
def _refuse(primals: Any, tangents: Any) -> Any:
  raise NotImplementedError("hermitian_function has first and second derivatives only")
