"""The parts of an explanation. A reason is a clause, which can follow the word "because"."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any


def _detail(default: Any) -> Any:
  return dataclasses.field(default=default, compare=False)


@dataclasses.dataclass(frozen=True)
class ExplainedCall:
  """One linear algebra call. Either `kernel` or `reason` is None."""

  op: str
  shapes: tuple[tuple[int, ...], ...]  # Of its operands.
  dtype: str  # Of its first operand.
  kernel: str | None  # The XLA target that serves it, or several with commas between.
  reason: str | None  # Why stock JAX serves it, in a few words.
  gathers: bool = False  # Whether a matrix or transform axis is known to be sharded.
  source: str | None = _detail(None)  # Its file and line, unless it is the function explained.
  loops: tuple[str, ...] = _detail(())  # Those around it, outermost first.
  parts: tuple[str, ...] = _detail(())  # The kernels within stock JAX's lowering of it.
  region: int | None = _detail(None)  # The number of the region that holds it, from 1.
  dtypes: tuple[str, ...] = _detail(())  # Of each operand.


@dataclasses.dataclass(frozen=True)
class ExplainedRegion:
  """Many steps of the program that run as one kernel."""

  number: int
  summary: str
  source: str | None  # The file and line of its first step.
  share: float  # The estimated part of the program's work that it holds.
  runs_as: str  # "machine code", "partly machine code" or "interpreted".
  why_interpreted: str | None
  endings: tuple[str, ...]  # A sentence for each step at which it ends.
  _print_ir: Callable[[], str] = dataclasses.field(repr=False, compare=False)

  @functools.cached_property
  def ir(self) -> str:
    """Its instructions as text, which is made on first use since it can be long."""
    return self._print_ir()


@dataclasses.dataclass(frozen=True)
class Obstacle:
  """One reason why XLA keeps some of the program."""

  step: str  # The primitive or loop at fault. If many share the reason, the slowest of them.
  source: str | None
  reason: str
  advice: str
  share: float  # The estimated part of the running time, with the plugin, that is put down to it.


@dataclasses.dataclass(frozen=True)
class ExplainedLoop:
  """A loop that stays with XLA."""

  name: str  # Such as "a scan of length 100".
  source: str | None
  reason: str
  regions: tuple[int, ...]  # The numbers of those in its body.


@dataclasses.dataclass(frozen=True)
class Overview:
  """What is known of the program as a whole. `Explanation` describes the fields."""

  share: float | None = None
  loops: Sequence[ExplainedLoop] = ()
  obstacles: Sequence[Obstacle] = ()
  notes: Sequence[str] = ()  # Sentences about this installation, such as that regions are off.
