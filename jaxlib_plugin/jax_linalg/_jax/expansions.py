"""The jaxprs that some primitives are lowered through, and in which they hide their work."""

import functools
import inspect
import math
import sys
from collections.abc import Callable
from typing import Any

import jax
from jax._src import core
from jax._src.interpreters import partial_eval

from jax_linalg._jax.jaxprs import Equation, Primitive
from jax_linalg._jax.lowering import lower_fun, stock_lowering
from jax_linalg._jax.primitives import PLAIN_FUNCTIONS, without_mesh
from jax_linalg._jax.versions import open_jaxpr

Function = Callable[..., Any]  # It takes an equation's operands and parameters.

_CODE_OF_LOWER_FUN = getattr(lower_fun(abs), "__code__", None)

# JAX's own primitives that it lowers to a formula of elementwise ones.
_FORMULAS = frozenset(["bessel_i0e", "bessel_i1e", "logistic", "one_minus_square"])
# Likewise, but the rule is a `partial`, whose first argument is the formula for 32 and 64 bits.
_FORMULAS_OF_PARTIALS = frozenset(
  ["sinpi", "cospi", "tanpi", "asinpi", "acospi", "atanpi", "atan2pi", "exp2m1", "log2p1"]
)
_ON_KEYS = frozenset(["random_split", "random_fold_in", "random_bits", "raw_bits"])


def name_of(primitive: Primitive) -> str:
  """Another's primitive may have the name of one of JAX's, but must not be taken for it."""
  return primitive.name if primitive in _jaxs_primitives() else f"{primitive.name} (not JAX's)"


@functools.cache
def _jaxs_primitives() -> frozenset[Primitive]:
  modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax._src.")]
  found = (value for module in modules for value in list(vars(module).values()))
  return frozenset(value for value in found if issubclass(type(value), Primitive))


def is_threefry_key(dtype: Any) -> bool:
  """Whether it is that of JAX's default random keys, which are two 32-bit words each."""
  return getattr(getattr(dtype, "_impl", None), "name", None) == "threefry2x32"


def function_behind(equation: Equation, platform: str) -> Function | None:
  """The function that JAX would trace to lower the equation, if regions could hold its work."""
  primitive, name = equation.primitive, equation.primitive.name
  if primitive in PLAIN_FUNCTIONS:
    return PLAIN_FUNCTIONS[primitive]
  if name in _FORMULAS or primitive not in _jaxs_primitives():
    return _lowered_function(primitive, platform)
  if name in _FORMULAS_OF_PARTIALS:
    formula = next(iter(getattr(stock_lowering(primitive, platform), "args", ())), None)
    is_wide = equation.outvars[0].aval.dtype.itemsize >= 4  # type: ignore[attr-defined]
    return (lambda *x: formula(*jax.numpy.broadcast_arrays(*x))) if formula and is_wide else None
  if not name.startswith(("random_", "raw_")) or equation.params.get("out_sharding") is not None:
    return None
  if name == "random_seed":
    return _seed if is_threefry_key(equation.outvars[0].aval.dtype) else None  # type: ignore[attr-defined]
  if not is_threefry_key(equation.invars[0].aval.dtype):  # type: ignore[attr-defined]
    return None
  if name == "random_gamma":
    return _gamma
  return functools.partial(_on_key_data, name) if name in _ON_KEYS else None


def _lowered_function(primitive: Primitive, platform: str) -> Function | None:
  """f, if the primitive's rule is `mlir.lower_fun(f)`."""
  rule = stock_lowering(primitive, platform)
  if not inspect.isfunction(rule) or rule.__code__ is not _CODE_OF_LOWER_FUN:
    return None
  function: Function | None = inspect.getclosurevars(rule).nonlocals.get("fun")
  return function


def _prng_module() -> Any:
  return sys.modules.get("jax._src.random.prng") or sys.modules["jax._src.prng"]


def _seed(seeds: Any, *, impl: Any) -> Any:
  prng = _prng_module()
  return prng.random_wrap(prng.random_seed_impl_base(seeds, impl=impl), impl=impl)


def _on_key_data(
  name: str, keys: Any, *others: Any, out_sharding: Any = None, **params: Any
) -> Any:
  """What JAX's own rule for one of these primitives traces."""
  prng, impl = _prng_module(), keys.dtype._impl
  on_data, data = getattr(prng, f"{name}_impl_base"), prng.random_unwrap(keys)
  if name == "random_fold_in":
    return prng.random_wrap(on_data(impl, data, *others, keys.shape), impl=impl)
  result = on_data(impl, data, keys.ndim, **params)
  return prng.random_wrap(result, impl=impl) if name == "random_split" else result


def _gamma(keys: Any, shapes: Any, *, log_space: bool, out_sharding: Any = None) -> Any:
  """JAX's draws. Its own rule flattens all axes into one, which would hide the batch."""
  draw_one = sys.modules["jax._src.random.core"]._gamma_one

  def draw(key: Any, shapes: Any) -> Any:
    own_keys = jax.random.split(key, math.prod(shapes.shape)).reshape(shapes.shape)
    return _mapped(functools.partial(draw_one, log_space=log_space), shapes.ndim)(own_keys, shapes)

  return _mapped(draw, keys.ndim)(keys, shapes)


def _mapped(function: Function, times: int) -> Function:
  return functools.reduce(lambda f, _: jax.vmap(f), range(times), function)


def plain_type(aval: Any) -> Any:
  """An array's type without what it says of meshes, which some of JAX's functions refuse."""
  return core.ShapedArray(aval.shape, aval.dtype, weak_type=aval.weak_type)


def traced(function: Function, *types: Any) -> Any:
  with without_mesh():
    return without_high_level_primitives(jax.make_jaxpr(function)(*types))


def traced_for(equation: Equation, function: Function) -> Any:
  """The jaxpr of a function that stands for the equation, if it gives the same arrays."""
  types = [plain_type(atom.aval) for atom in equation.invars]
  with equation.ctx.manager:
    jaxpr = traced(functools.partial(function, **equation.params), *types)
  given = [(aval.shape, aval.dtype) for aval in jaxpr.out_avals]
  expected = [(v.aval.shape, v.aval.dtype) for v in equation.outvars]  # type: ignore[attr-defined]
  return jaxpr if given == expected and not jaxpr.effects else None


def without_high_level_primitives(jaxpr: Any) -> Any:
  """Such as `searchsorted`. JAX expands those before lowering, but not in every inner jaxpr."""
  return partial_eval.lower_jaxpr2(jaxpr) if open_jaxpr(jaxpr).is_high else jaxpr
