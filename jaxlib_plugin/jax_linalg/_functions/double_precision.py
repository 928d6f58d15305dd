"""Computing in double precision for a caller whose program is in single precision.

`jax.enable_x64` alone does not do it. JAX applies `vmap` and `grad` to a traced function after the
context has ended, and then truncates its doubles. So the function hides in a primitive whose
operands and results are single, and each transformation of it is another such call.

This uses only JAX's public interface, since it must also work while the plugin is off.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.interpreters import ad, batching, mlir

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions.batches import mapped_axis_first, with_one_batch
from jax_linalg._jax import versions

Function = Callable[..., Sequence[Array]]
# For each result: the index of an operand that has its shape, and its dtype.
Results = tuple[tuple[int, np.dtype], ...]


def is_double(x: Array) -> bool:
  return bool(jnp.finfo(x.dtype).bits == 64)


def call(f: Callable[..., Array], *operands: Array, dtype: np.dtype | None = None) -> Array:
  """`f(*operands)`, whose value and derivatives are computed in double precision.

  The operands are matrices with the same batch axes and precision. The result has the shape of the
  last one, and also its dtype unless another is given.
  """
  if is_double(operands[-1]):
    return f(*operands)
  results = ((len(operands) - 1, operands[-1].dtype if dtype is None else dtype),)
  return call_with_results(lambda *operands: [f(*operands)], results, operands)[0]


def call_with_results(f: Function, results: Results, operands: Sequence[Array]) -> Sequence[Array]:
  """The like for several results and single precision. Integers pass in and out unchanged."""
  values: Sequence[Array] = primitive().bind(*operands, f=f, results=results)
  return values


def evaluate(*operands: Array, f: Function, results: Results, widens: bool = True) -> list[Array]:
  """What the primitive means."""
  with versions.enable_x64(widens), standard_arithmetic():
    values = f(*(map(_widened, operands) if widens else operands))
    return [x.astype(dtype) for x, (_, dtype) in zip(values, results, strict=True)]


def _widened(x: Array) -> Array:
  is_integer = jnp.issubdtype(x.dtype, jnp.integer)
  return x if is_integer else x.astype(np.promote_types(x.dtype, np.float64))


@functools.cache
def primitive() -> Any:
  from jax.extend.core import Primitive

  new = Primitive("jax_linalg_double_precision")
  new.multiple_results = True
  new.def_impl(evaluate)
  new.def_abstract_eval(_result_types)
  ad.primitive_jvps[new] = _jvp
  ad.primitive_transposes[new] = _transpose
  batching.fancy_primitive_batchers[new] = _batch
  mlir.register_lowering(new, _lower)
  # XLA cannot factor a matrix of doubles on a TPU.
  mlir.register_lowering(new, functools.partial(_lower, widens=False), platform="tpu")
  versions.keep_replicas_equal(new)
  return new


def _lower(ctx: Any, *operands: Any, widens: bool = True, **params: Any) -> Any:
  with versions.enable_x64(widens):  # Many of JAX's own rules trace functions too.
    rule = mlir.lower_fun(evaluate, multiple_results=True)
    return rule(ctx, *operands, widens=widens, **params)


def _result_types(*operands: Any, f: Function, results: Results) -> list[Any]:
  return [operands[like].update(dtype=dtype, weak_type=False) for like, dtype in results]


def _batch(
  axis: Any, operands: Sequence[Array], axes: Sequence[int | None], *, f: Function, results: Results
) -> Any:
  if all(mapped is None for mapped in axes):
    return call_with_results(f, results, operands), [None] * len(results)
  operands = with_one_batch(mapped_axis_first(operands, axes), [2] * len(operands))
  return call_with_results(f, results, operands), [0] * len(results)


def _jvp(
  primals: Sequence[Array], tangents: Sequence[Any], *, f: Function, results: Results
) -> Any:
  moving = {i: tangent for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero}
  count, places = len(primals), tuple(moving)

  def derivative(*operands: Array) -> Any:
    primals, tangents = operands[:count], operands[count:]
    of_moving = _with_others_fixed(f, dict(enumerate(primals)), places)
    return jax.jvp(of_moving, tuple(primals[i] for i in places), tangents)[1]

  values = call_with_results(f, results, primals)
  return values, call_with_results(derivative, results, [*primals, *moving.values()])


def _transpose(cotangents: Sequence[Any], *operands: Any, f: Function, results: Results) -> Any:
  """Only a derivative is transposed, so each linear operand is shaped like some known one."""
  linear = {i: x.aval for i, x in enumerate(operands) if ad.is_undefined_primal(x)}
  known = {i: x for i, x in enumerate(operands) if i not in linear}
  places, shapes = tuple(known), [x.shape for x in known.values()]
  transposed_results = tuple((shapes.index(x.shape), x.dtype) for x in linear.values())

  def transposed(*operands: Array) -> Any:
    known, cotangents = operands[: len(places)], operands[len(places) :]
    of_linear = _with_others_fixed(f, dict(zip(places, known, strict=True)), tuple(linear))
    is_wide = is_double(cotangents[0])
    types = [jnp.zeros_like(known[like], dtype) for like, dtype in transposed_results]
    return jax.linear_transpose(of_linear, *(map(_widened, types) if is_wide else types))(
      list(cotangents)
    )

  given = [*known.values(), *map(ad.instantiate_zeros, cotangents)]
  found = dict(zip(linear, call_with_results(transposed, transposed_results, given), strict=True))
  return [found.get(i) for i in range(len(operands))]


def _with_others_fixed(f: Function, fixed: dict[int, Array], places: Sequence[int]) -> Function:
  """f as a function of the operands at these places."""

  def partial(*values: Array) -> list[Array]:
    operands = fixed | dict(zip(places, values, strict=True))
    return list(f(*(operands[i] for i in sorted(operands))))

  return partial
