"""Checking and converting the arguments of the public functions."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def array(function: str, name: str, x: Any) -> Array:
  if not isinstance(x, jax.Array | np.ndarray | np.generic | int | float | complex):
    if not hasattr(x, "__jax_array__"):
      raise TypeError(f"{function}: `{name}` must be an array, not {type(x).__name__}")
  elif hasattr(x, "dtype") and not _is_supported(x.dtype):
    raise TypeError(
      f"{function}: `{name}` must hold integers, or real or complex numbers of at least 16 bits,"
      f" not {x.dtype}"
    )
  return jnp.asarray(x)


def _is_supported(dtype: Any) -> bool:
  if jnp.issubdtype(dtype, jnp.inexact):
    return dtype.name in ("bfloat16", "float16", "float32", "float64", "complex64", "complex128")
  return jnp.issubdtype(dtype, jnp.integer) or jnp.issubdtype(dtype, jnp.bool_)


def matrix(function: str, a: Any, *, square: bool = True) -> Array:
  checked = array(function, "a", a)
  if checked.ndim < 2 or (square and checked.shape[-2] != checked.shape[-1]):
    wanted = "(..., n, n)" if square else "(..., m, n)"
    raise ValueError(f"{function}: `a` must have shape {wanted}, not {checked.shape}")
  return checked


def result_dtype(*arrays: Array) -> np.dtype:
  """Their common dtype, with integers promoted as in `jnp.linalg`."""
  dtype = jnp.result_type(*arrays)
  if jnp.issubdtype(dtype, jnp.inexact):
    return dtype
  return np.dtype("float64" if dtype.itemsize == 8 else "float32")


def widen(x: Array, dtype: np.dtype | None = None) -> Array:
  """`x` in the dtype in which results of `dtype`, or else of its own, are computed."""
  dtype = result_dtype(x) if dtype is None else dtype
  return x.astype("float32" if dtype.itemsize == 2 else dtype)


def to_complex(x: Array) -> Array:
  return x.astype(np.promote_types(x.dtype, np.complex64))
