"""Marks a function as one cuDNN kernel."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from jax_linalg._plugin import failure

_P = ParamSpec("_P")
_R = TypeVar("_R")


def fusion(f: Callable[_P, _R]) -> Callable[_P, _R]:
  """Makes `f`, typically a batched product with conversions and an epilogue, one cuDNN kernel.

  That needs CUDA on sm_80 or newer, cuDNN 9.1.1 or newer, and a body that XLA's cuDNN compiler
  accepts; a recent XLA may choose Triton for the kernel instead. Everywhere else `f` runs as
  usual, as it does if it has several results, is differentiated, or may be split over devices
  outside `shard_map`.

  Array arguments are traced. Others reach `f` as they are.

  Example:
    >>> @jax_linalg.fusion
    ... def layer(x, y, z):
    ...   return jnp.float32(jax.lax.batch_matmul(jnp.bfloat16(x), y)) + z
  """

  @functools.wraps(f)
  def fused(*args: _P.args, **kwargs: _P.kwargs) -> _R:
    cudnn = failure.contain(
      "fusion", lambda: importlib.import_module("jax_linalg._lowering.fusion")
    )
    if cudnn is None:
      return f(*args, **kwargs)

    leaves, tree = jax.tree.flatten((args, kwargs))
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray)]

    def of_arrays(*arrays: Any) -> _R:
      given = dict(zip(places, arrays, strict=True))
      args, kwargs = jax.tree.unflatten(tree, [given.get(i, x) for i, x in enumerate(leaves)])
      return f(*args, **kwargs)

    return cudnn.call(of_arrays, *(leaves[i] for i in places))

  return fused
