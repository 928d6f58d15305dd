"""Decides which of a user's arguments are traced."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

Arrays = dict[int, Any]  # By their place among the leaves of all the arguments.


def as_function_of_arrays(
  f: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Callable[[Arrays], Any], Arrays]:
  """A function of only the arrays among the arguments, and those arrays.

  The other arguments reach `f` as they are, so it need not be known which of them are static.
  """
  if not callable(f):
    raise TypeError("Pass the function and then its arguments, as in compare(f, x), and not f(x).")
  leaves, tree = jax.tree.flatten((args, kwargs))

  def of_arrays(arrays: Arrays) -> Any:
    args, kwargs = jax.tree.unflatten(tree, [arrays.get(i, leaf) for i, leaf in enumerate(leaves)])
    return f(*args, **kwargs)

  return of_arrays, {i: leaf for i, leaf in enumerate(leaves) if _is_array(leaf)}


def _is_array(leaf: Any) -> bool:
  return isinstance(leaf, jax.Array | np.ndarray | jax.ShapeDtypeStruct)
