"""How a JAX primitive maps to a kernel."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jax_linalg._plugin.platforms import Platform

Shape = tuple[int, ...]


class Unsupported(Exception):
  """Stock JAX is to serve a call; the message says why."""


@dataclasses.dataclass(frozen=True)
class Problem:
  """One call of a kernel. A platform's routes decide on this."""

  op: str  # The kernel's name.
  batch_shape: Shape
  shapes: Sequence[Shape]  # Of the operands, after the batch axes.
  dtype: np.dtype
  flags: Mapping[str, int]
  results: Sequence[Shape]  # After the batch axes, too.
  result_dtypes: Sequence[np.dtype]
  partitions: int = 1

  @property
  def batch(self) -> int:
    """How many matrices each device has."""
    return math.ceil(math.prod(self.batch_shape) / self.partitions)

  @property
  def target(self) -> str:
    return f"jax_linalg_{self.op}"


@dataclasses.dataclass(frozen=True)
class Layout:
  """How many batch axes lead each operand, once its axes are put in order and the rest merged."""

  batch_rank: int
  orders: Sequence[Sequence[int]] = ()  # As they are, if empty.
  cores: Sequence[Shape] = ()


@dataclasses.dataclass(frozen=True)
class Op:
  """A primitive. Usually one kernel of the same name takes its operands and gives its results.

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
    primitive_name: JAX's name for the primitive, if it is another.
    layout: takes what `flags` does, where `core_rank` cannot tell the batch axes.
    steps: turns the problem into calls of `kernels`, each on the results of the one before. They
      may reshape what they are given, though that can make XLA copy it.
    is_everywhere: whether every program uses it, and XLA can split it along any axis. It is then
      taken over on CPU alone, and only where no axis but the batch can be sharded.
  """

  name: str
  flags: Callable[..., Mapping[str, Any]] = lambda *shapes: {}
  core_rank: int = 2
  dtypes: tuple[str, ...] = ("float32", "float64", "complex64", "complex128")
  optional_outputs: tuple[str | None, ...] = ()
  stock_needs_finite: bool = False
  primitive_name: str | None = None
  layout: Callable[..., Layout] | None = None
  steps: Callable[[Problem, Platform], Sequence[Problem]] = lambda problem, platform: [problem]
  kernels: tuple[str, ...] = ()
  is_everywhere: bool = False

  @property
  def targets(self) -> set[str]:
    return {f"jax_linalg_{kernel}" for kernel in self.kernels or [self.name]}


def check_default_method(method: Any, subset: tuple[int, int] | None = None, size: int = 0) -> None:
  """Leaves to stock JAX a method that the user named, or a proper subset of `size` values."""
  if method is not None and getattr(method, "name", None) != "DEFAULT":
    raise Unsupported(f"{method} was asked for")
  if subset not in (None, (0, size)):
    raise Unsupported("a subset of the values was asked for")
