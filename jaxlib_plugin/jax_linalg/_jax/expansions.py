"""The jaxprs that some primitives are lowered through, and in which they hide their work."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import jax
from jax._src import core

from jax_linalg._jax.jaxprs import Equation, Primitive
from jax_linalg._jax.lowering import lower_fun, stock_lowering
from jax_linalg._jax.primitives import PLAIN_FUNCTIONS

_CODE_OF_LOWER_FUN = getattr(lower_fun(abs), "__code__", None)


def is_threefry_key(dtype: Any) -> bool:
  """Whether it is that of JAX's default random keys, which are two 32-bit words each."""
  return dtype == _threefry_dtype()


@functools.cache
def _threefry_dtype() -> Any:
  return jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32")).dtype


def lowered_function(primitive: Primitive, platform: str) -> Callable[..., Any] | None:
  """f, if the primitive's rule is `mlir.lower_fun(f)`. It takes operands and parameters."""
  if primitive in PLAIN_FUNCTIONS:
    return PLAIN_FUNCTIONS[primitive]
  rule = stock_lowering(primitive, platform)
  if not inspect.isfunction(rule) or rule.__code__ is not _CODE_OF_LOWER_FUN:
    return None
  function: Callable[..., Any] | None = inspect.getclosurevars(rule).nonlocals.get("fun")
  return function


def _on_key_data(
  name: str, keys: Any, *others: Any, out_sharding: Any = None, **params: Any
) -> Any:
  """What JAX's own rule for one of these primitives traces."""
  prng, impl = sys.modules[type(keys.dtype).__module__], keys.dtype._impl
  on_data, data = getattr(prng, f"{name}_impl_base"), prng.random_unwrap(keys)
  if name == "random_fold_in":
    return prng.random_wrap(on_data(impl, data, *others, keys.shape), impl=impl)
  result = on_data(impl, data, keys.ndim, **params)
  return prng.random_wrap(result, impl=impl) if name == "random_split" else result


def function_on_keys(name: str, equation: Equation) -> Callable[..., Any] | None:
  """The like of `lowered_function`, for JAX's primitives that use a random key."""
  uses_key = name in ("random_split", "random_fold_in", "random_bits", "raw_bits")
  if not uses_key or equation.params.get("out_sharding") is not None:
    return None
  keys: Any = equation.invars[0].aval
  is_known = is_threefry_key(keys.dtype)
  return functools.partial(_on_key_data, name) if is_known else None


def traced(function: Callable[..., Any], equation: Equation) -> Any:
  """The jaxpr of a function that stands for the equation, if it gives just the same types."""
  with equation.ctx.manager:
    trace = jax.make_jaxpr(lambda *operands: function(*operands, **equation.params))
    jaxpr = trace(*(atom.aval for atom in equation.invars))
  expected = [variable.aval for variable in equation.outvars]
  fits = len(jaxpr.out_avals) == len(expected) and not jaxpr.effects
  return jaxpr if fits and all(map(core.typematch, jaxpr.out_avals, expected)) else None
