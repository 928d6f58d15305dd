"""What describes an op: how its primitive maps to kernels, and each of its special cases."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jax_linalg.ops import workloads
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.problem import AxisGrouping, Problem, Unsupported, Workload


@dataclasses.dataclass(frozen=True)
class FreeChoice:
  """The limits of an op that has several valid results, of which stock JAX may give another.

  A user must get the same one at any batch size, for any outputs and after any tuning. So the
  kernel serves every batch within these limits, whatever the speed. They lie about where it is
  level with stock on a single matrix. Beyond them it serves none, unless the choice can be settled
  afterwards. To move a limit changes results.

  Attributes:
    what: what may differ, in words, such as "signs".
    real_order, complex_order: the largest square matrix within the limits on CPU.
    gpu_order: the same on a GPU.
    longest_side: a rectangular matrix is within the limits if it has no more entries than that
      square one, and no side longer than this.
    gpu_deciding_form: on a GPU, a problem is also within them if this form of it fits in shared
      memory.
    only_with: the flag without which the results are unique, so that speed may decide.
    settle: takes the results of either implementation, and gives the same ones for both. On CPU it
      is applied beyond the limits, as far as `_routing.free_choice` says, so that speed may decide.
    stays_free: whether a problem has results that `settle` cannot fix, which are left to stock JAX.
  """

  what: str
  real_order: int
  complex_order: int
  gpu_order: float = 32
  longest_side: int = 128
  gpu_deciding_form: Callable[[Problem], Problem] | None = None
  only_with: str | None = None
  settle: Callable[..., Sequence[Any]] | None = None
  stays_free: Callable[[Problem], bool] = lambda problem: False


class SecondBody(NamedTuple):
  """Another GPU kernel for an op, with its pivots, signs and order (see kernels/gpu/bodies).

  It serves the problems that it accepts if a table says so, or if a side exceeds `always_beyond`.
  """

  kernel: str
  always_beyond: float = math.inf
  ignores_team_threads: bool = False  # Whether it chooses the size of its teams itself.


@dataclasses.dataclass(frozen=True)
class OpCall:
  """One call of an op in a program. Its kernel, if it gets one, is given a `Problem`."""

  op: "Op"
  operands: Sequence[Any]  # Their shapes and dtypes.
  params: Mapping[str, Any]
  marks: Mapping[str, Any]  # See `_plugin.switches`.
  platform: str
  partitions: int = 1
  for_export: bool = False
  results: Sequence[Any] = ()  # A parameter can make one larger than any operand.
  cleared_flags: Sequence[str] = ()  # The flags that ask for outputs that nobody reads.


class PassedAxis(NamedTuple):
  """An operand's axis and the result's that is sharded like it, both counted from the end."""

  operand: int
  axis: int
  result_axis: int


@dataclasses.dataclass(frozen=True)
class Op:
  """A primitive. Usually one kernel of the same name takes its operands and gives its results.

  Attributes:
    name: what users call it.
    flags: takes the operands' shapes and the primitive's parameters, and returns the kernel's
      attributes. It raises `Unsupported` for a value that the kernel does not serve. A parameter
      that it does not name sends the call to stock too.
    primitive_name: JAX's name for the primitive, if it is not `name`.
    is_linear_algebra: takes the parameters, if only some uses of the primitive concern us.
    core_rank: how many axes of the first operand follow the batch axes.
    grouping: takes what `flags` does, where `core_rank` cannot tell the batch axes.
    dtypes: the dtypes served.
    optional_outputs: for the kernel's leading outputs, the flag that asks for each, or None. Such a
      flag is cleared if its outputs are unused, so it must change no other output.
    steps: turns the problem into calls of `kernels`, each on the results of the one before. They
      may reshape what they are given, though that can make XLA copy it.
    refusal: what a user is told if a problem is beyond the kernel's limits.
    triangle_read: takes the flags, and gives "lower" or "upper" if the kernel reads only that
      triangle of its first operand.
    axis_of_sides: takes the flags. If the result is linear in the last operand, it gives the axis
      of both, counted from the end, along which right-hand sides lie that do not meet.
    free_choice: its limits, if it has several valid results.
    second_body: another kernel that a GPU may take for its one step.

    workload: tells which rows of the measured tables describe a step.
    xla_does_better: why a step is left to stock JAX whatever the tables say, if it is.
    stock_shares_batch: whether stock JAX, of any version, spreads a batch over a CPU's threads.

    stock_needs_finite: whether stock JAX may hang on NaN or Inf, which it is then spared.
    stock_refuses_empty: whether it may raise for an empty result, which is the last operand.
    stock_lacks_on_gpu: whether it has nothing to offer on a GPU.
    stock_is_plain_hlo: whether it is plain HLO on some platform, which even an old XLA can split.

    is_everywhere: whether every program uses it, and XLA can split it along any axis. It is then
      taken over only where no axis but the batch can be sharded.
    stock_keeps_sharded: the axes of the first operand that stock JAX may leave sharded, where a
      kernel would gather them. If there are any, stock serves the call.
    stock_passes_sharding: the axes along which stock JAX shards the first result like an operand,
      where a custom call by itself would not. The earlier one wins a conflict.
    stock_communicates: whether stock JAX needs a collective for a sharded batch. If the batch may
      be sharded, the kernel then serves it at any speed.
  """

  name: str
  flags: Callable[..., Mapping[str, Any]] = lambda *shapes: {}
  primitive_name: str | None = None
  is_linear_algebra: Callable[[Mapping[str, Any]], bool] = lambda params: True
  core_rank: int = 2
  grouping: Callable[..., AxisGrouping] | None = None
  dtypes: tuple[str, ...] = ("float32", "float64", "complex64", "complex128")
  optional_outputs: tuple[str | None, ...] = ()
  steps: Callable[[Problem, Machine], Sequence[Problem]] = lambda problem, machine: [problem]
  kernels: tuple[str, ...] = ()
  refusal: str = "too large"
  triangle_read: Callable[[Mapping[str, int]], str | None] = lambda flags: None
  axis_of_sides: Callable[[Mapping[str, int]], int | None] = lambda flags: None
  free_choice: FreeChoice | None = None
  second_body: SecondBody | None = None

  workload: Callable[[Problem, Machine], Workload] = workloads.of_matrix
  xla_does_better: Callable[[Problem, Machine], str | None] = lambda problem, machine: None
  stock_shares_batch: bool = False

  stock_needs_finite: bool = False
  stock_refuses_empty: bool = False
  stock_lacks_on_gpu: bool = False
  stock_is_plain_hlo: bool = False

  is_everywhere: bool = False
  stock_keeps_sharded: Callable[[OpCall, AxisGrouping], Collection[int]] = lambda call, grouping: ()
  stock_passes_sharding: Callable[[OpCall], Sequence[PassedAxis]] = lambda call: ()
  stock_communicates: Callable[[OpCall], bool] = lambda call: False

  @property
  def targets(self) -> set[str]:
    return {f"jax_linalg_{kernel}" for kernel in self.kernels or [self.name]}


def triangle_in_flags(flags: Mapping[str, int]) -> str:
  return "lower" if flags["lower"] else "upper"


def check_default_method(method: Any, subset: tuple[int, int] | None = None, size: int = 0) -> None:
  """Leaves to stock JAX a method that the user named, or a proper subset of `size` values."""
  if method is not None and getattr(method, "name", None) != "DEFAULT":
    raise Unsupported(f"{method} was asked for")
  if subset not in (None, (0, size)):
    raise Unsupported("a subset of the values was asked for")
