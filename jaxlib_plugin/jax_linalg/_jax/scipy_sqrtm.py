"""Replacing the private body of `jax.scipy.linalg.sqrtm`, which is no primitive."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

import jax

from jax_linalg._jax.versions import open_jaxpr

Function = Callable[..., Any]


def wrap(wrapper: Callable[[Function], Function]) -> None:
  """Makes `sqrtm` call `wrapper(body)`."""
  from jax._src.scipy import linalg

  if "_sqrtm" not in linalg.sqrtm.__code__.co_names:
    raise ImportError("sqrtm is computed in another way")
  body = inspect.unwrap(linalg._sqrtm)
  if _has_been_traced(body):
    _refuse_to_differentiate(body)
  vars(linalg)["_sqrtm"] = wrapper(linalg._sqrtm)


def _has_been_traced(jitted_body: Function) -> bool:
  """JAX's caches hold weak references, so a function that they know has more than a new one."""

  def untraced() -> None: ...

  jitted = jax.jit(untraced)
  return weakref.getweakrefcount(jitted_body) > weakref.getweakrefcount(inspect.unwrap(jitted))


def _refuse_to_differentiate(body: Function) -> None:
  """For programs that were traced before the plugin was active, and so hold the bare body."""
  from jax._src import pjit
  from jax._src.interpreters import ad

  def refusing(stock: Function) -> Function:
    @functools.wraps(stock)
    def rule(*args: Any, **params: Any) -> Any:
      is_namesake = params["name"] == body.__name__
      if is_namesake and _source_file(params["jaxpr"]) == body.__code__.co_filename:
        raise NotImplementedError(
          "this sqrtm was traced before jax-linalg was active, and has no derivative;"
          " import jax_linalg first"
        )
      return stock(*args, **params)

    return rule

  tables: list[Any] = [ad.primitive_jvps, ad.primitive_linearizations]
  for rules in tables:
    rules[pjit.jit_p] = refusing(rules[pjit.jit_p])


def _source_file(jaxpr: Any) -> Any:
  return open_jaxpr(jaxpr).debug_info.func_filename
