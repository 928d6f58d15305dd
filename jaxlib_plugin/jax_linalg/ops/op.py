"""How a JAX primitive maps to a kernel."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]


class Unsupported(Exception):
  """Stock JAX is to serve a call; the message says why."""


@dataclasses.dataclass(frozen=True)
class Op:
  """A primitive whose kernel takes the same operands and gives the same results.

  Attributes:
    name: the primitive's name.
    flags: takes the operands' shapes and the primitive's parameters, and returns the kernel's
      attributes. It raises `Unsupported` for a value that the kernel does not serve. A parameter
      that it does not name sends the call to stock too.
    core_rank: how many axes of the first operand follow the batch axes.
    dtypes: the dtypes served.
    optional_outputs: for the kernel's leading outputs, the flag that asks for each, or None. Such a
      flag is cleared if its outputs are unused, so it must change no other output.
    stock_needs_finite: whether stock JAX may hang on NaN or Inf, which it is then spared.
  """

  name: str
  flags: Callable[..., Mapping[str, Any]] = lambda *shapes: {}
  core_rank: int = 2
  dtypes: tuple[str, ...] = ("float32", "float64", "complex64", "complex128")
  optional_outputs: tuple[str | None, ...] = ()
  stock_needs_finite: bool = False

  @property
  def target(self) -> str:
    return f"jax_linalg_{self.name}"


@dataclasses.dataclass(frozen=True)
class Problem:
  """What a kernel would be given on one device. A platform's routes decide on this."""

  op: str
  shapes: Sequence[Shape]  # Of the operands, without the batch.
  dtype: np.dtype
  batch: int
  flags: Mapping[str, bool]
  results: Sequence[Shape] = ()  # Without the batch, too.


def check_default_method(method: Any, subset: tuple[int, int] | None = None, size: int = 0) -> None:
  """Leaves to stock JAX a method that the user named, or a proper subset of `size` values."""
  if method is not None and getattr(method, "name", None) != "DEFAULT":
    raise Unsupported(f"{method} was asked for")
  if subset not in (None, (0, size)):
    raise Unsupported("a subset of the values was asked for")
