"""Checking and converting the arguments of the public functions."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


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


def shaped(function: str, name: str, x: Any, core: Sequence[Any]) -> Array:
  """An array that ends in these sizes. A string stands for any, but for the same if it recurs."""
  checked = array(function, name, x)
  named: dict[str, Any] = {}
  fits = checked.ndim >= len(core) and all(
    size == (named.setdefault(wanted, size) if isinstance(wanted, str) else wanted)
    for size, wanted in zip(checked.shape[-len(core) :], core, strict=True)
  )
  if not fits:
    wanted = ", ".join(map(str, core))
    raise ValueError(f"{function}: `{name}` must have shape (..., {wanted}), not {checked.shape}")
  return checked


def at_least_matrix(function: str, name: str, x: Any, core: Sequence[Any]) -> Array:
  """Like `shaped`, but as in SciPy a scalar stands for a 1×1 matrix, and a vector for one row."""
  checked = array(function, name, x)
  return shaped(function, name, lax.expand_dims(checked, range(2 - checked.ndim)), core)


def matrix(function: str, a: Any, *, square: bool = True, name: str = "a") -> Array:
  return shaped(function, name, a, ("n" if square else "m", "n"))


def matrix_or_scalar(function: str, a: Any, *, name: str = "a") -> Array:
  """Square matrices. As in SciPy, a lone number stands for one of order 1."""
  checked = array(function, name, a)
  is_scalar = checked.shape in ((), (1,))
  return matrix(function, checked.reshape(1, 1) if is_scalar else checked, name=name)


def right_hand_sides(function: str, b: Any, vector: tuple[int, ...]) -> Array:
  """One array of the shape `vector`, or a batch of them with one more axis at the end."""
  checked, rank = array(function, "b", b), len(vector)
  if checked.shape == () and vector == (1,):
    return checked[None]
  if checked.shape != vector and checked.shape[-rank - 1 : -1] != vector:
    is_batch_of_vectors = checked.shape[-rank:] == vector
    hint = "; for a batch of vectors, pass b[..., None]" if is_batch_of_vectors else ""
    matrices = f"(..., {', '.join(map(str, vector))}, k)"
    raise ValueError(
      f"{function}: `b` must have shape {vector} or {matrices}, not {checked.shape}{hint}"
    )
  return checked


def check_batches(function: str, /, **arrays: tuple[Array, int]) -> None:
  """Each comes with the number of its last axes that are not a batch."""
  try:
    jnp.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in arrays.values()))
  except (TypeError, ValueError):
    shapes = " and ".join(f"`{name}` {x.shape}" for name, (x, _) in arrays.items())
    raise ValueError(f"{function}: the batch axes of {shapes} do not broadcast") from None


def check_assumption(function: str, assume_a: str) -> None:
  if assume_a not in ("gen", "pos"):
    raise ValueError(f"{function}: `assume_a` must be 'gen' or 'pos', not {assume_a!r}")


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
