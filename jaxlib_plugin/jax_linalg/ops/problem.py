"""What a kernel is asked to do, and what that takes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

Shape = tuple[int, ...]


class Unsupported(Exception):
  """Stock JAX is to serve a call; the message says why."""


@dataclasses.dataclass(frozen=True)
class AxisGrouping:
  """How many batch axes lead each operand, once its axes are put in order and the rest merged."""

  batch_rank: int
  orders: Sequence[Sequence[int]] = ()  # As they are, if empty.
  cores: Sequence[Shape] = ()


@dataclasses.dataclass(frozen=True)
class Problem:
  """One call of a kernel."""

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
  def scalar_bytes(self) -> int:
    """The size of a real number, of which a complex one has two."""
    return self.dtype.itemsize // (2 if self.dtype.kind == "c" else 1)

  @property
  def target(self) -> str:
    return f"jax_linalg_{self.op}"


@dataclasses.dataclass(frozen=True)
class Needs:
  """What one matrix of a problem takes, as its kernel tells (see kernels/ops/table.h)."""

  scratch_bytes: int
  work: float
  in_registers: bool
  takes_workspace: bool


@dataclasses.dataclass(frozen=True)
class Workload:
  """A problem, in the terms of the measured tables.

  Attributes:
    rows: the rows that describe it, from the most general on, each with the size to look up there.
      The kernel must win in all. `tune` fills a row from the samples for which it is the last.
    count: how many matrices or signals each device has.
    widest_team: how many threads of a GPU could share one.
  """

  rows: Mapping[str, float]
  count: int
  widest_team: int

  @property
  def last_row(self) -> tuple[str, float]:
    return list(self.rows.items())[-1]
