"""Records what lowering decides, for `explain`. At other times the notes cost next to nothing.

A lowering rule calls `note` for the one call that it lowers, or `note_region` for many. Before
any of them runs, the region pass calls `note_planning`.
"""

import contextvars
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax_linalg import _jax
from jax_linalg._jax import Context, Equation, watching
from jax_linalg._plugin import failure
from jax_linalg._routing import equations
from jax_linalg.ops import OPS, Op, OpCall

# An equation comes last, after the calls, branches and loops around it, outermost first.
Chain = Sequence[Equation]


@dataclasses.dataclass(frozen=True)
class RecordedRegion:
  """`equation` stands for the region in the rewritten program. `note_region` explains the rest."""

  equation: Equation
  summary: str
  chain: Chain
  remarks: Sequence[tuple[str, Chain]]
  program: Callable[[], str]


@dataclasses.dataclass(frozen=True)
class Record:
  """One call, and either the kernel that serves it or the reason why none does."""

  call: OpCall
  chain: Chain
  kernel: str | None = None
  reason: str | None = None
  path: Sequence[watching.Step] = ()  # The chain with its jaxprs, unless a region holds the call.
  region: int | None = None  # An index into the regions.


class Recording:
  """Lowers what `jit` has traced, and keeps the decisions.

  Attributes:
    jaxpr: the program as it was lowered, or None if it has no equation.
    planning: what the region pass decided, or None if it did not plan this program.
  """

  def __init__(self, traced: Any, platform: str) -> None:
    self.jaxpr: Any = None
    self.planning: Any = None
    self.regions: list[RecordedRegion] = []
    self._records: dict[tuple[int, ...], Record] = {}
    self._platform = platform
    self._watch = watching.Watch(self._note_in_case_no_rule_does)
    token = _active.set(self)
    try:
      self.kept_arguments = self._watch.lower(traced, platform)
    finally:
      _active.reset(token)

  @property
  def records(self) -> list[Record]:
    """In the order of lowering. A call that stock JAX serves is followed by those of its parts."""
    return [
      record if record.kernel or record.reason else _with_reason(record)
      for record in self._records.values()
    ]

  def _add(self, record: Record) -> None:
    # A later note on an equation replaces an earlier one: JAX may lower a loop's condition twice.
    self._records[tuple(map(id, record.chain))] = record
    self._watch.visit_equals_too()

  def _note(self, call: OpCall, kernel: str | None, reason: str | None) -> None:
    if call.op.is_linear_algebra(call.params):
      path = tuple(self._watch.path)
      self._add(Record(call, [step.equation for step in path], kernel, reason, path))

  def _note_in_case_no_rule_does(self) -> None:
    self.jaxpr = self._watch.path[0].jaxpr
    equation, _, partitions = self._watch.path[-1]
    op = equations.op_of(equation.primitive)
    if op or _jax.is_linalg_primitive(equation.primitive):
      op = op or Op(equation.primitive.name)
      operands, results = _jax.avals_of(equation)
      call = OpCall(op, operands, equation.params, {}, self._platform, partitions, results=results)
      self._note(call, None, None)


_active: contextvars.ContextVar[Recording | None] = contextvars.ContextVar("active", default=None)


def is_recording(ctx: Context) -> bool:
  return _recording_of(ctx) is not None


def note(
  ctx: Context, call: OpCall, *, kernel: str | None = None, reason: str | None = None
) -> None:
  """Says what serves the equation that is being lowered."""
  if recording := _recording_of(ctx):
    recording._note(call, kernel, reason)


def note_planning(planning: Any) -> None:
  """Keeps what the region pass has decided for the program that is about to be lowered."""
  # A lowering rule may compute a constant with a program of its own, which is planned later.
  if (recording := _active.get()) and recording.jaxpr is None:
    recording.planning = planning


def note_region(
  ctx: Context,
  kernel: str,
  summary: str,
  held: Iterable[Chain],
  remarks: Iterable[tuple[str, Chain]],
  program: Callable[[], str],
) -> None:
  """Says that the equation being lowered is one kernel for many others.

  Args:
    ctx: the rule's context.
    kernel: the XLA target.
    summary: the region in a few words.
    held: a chain, from the top of the program, for each equation within it. Those that are not
      linear algebra are ignored. It is read only during a recording, so it may be a generator.
    remarks: each is printed below the summary, with the source line of its chain.
    program: gives the text of its instructions.
  """
  if not (recording := _recording_of(ctx)):
    return
  recording._watch.visit_equals_too()
  whole = recording._watch.path[-1].equation
  if any(region.equation is whole for region in recording.regions):
    return  # JAX may lower a loop's condition twice.
  chains = list(held)
  for chain in chains:
    equation = chain[-1]
    operands, results = _jax.avals_of(equation)
    call = equations.call_of(
      equation.primitive, equation.params, operands, results, {}, recording._platform
    )
    if call and call.op.is_linear_algebra(call.params):
      recording._add(Record(call, chain, kernel, region=len(recording.regions)))
  recording.regions.append(RecordedRegion(whole, summary, chains[0], list(remarks), program))


def _recording_of(ctx: Context) -> Recording | None:
  recording = _active.get()
  return recording if recording and recording._watch.sees(ctx.module_context) else None


def _with_reason(record: Record) -> Record:
  """Adds the reason for a call that no rule of ours saw, or whose rule failed."""
  op, platform = record.call.op, record.call.platform
  is_ours = op is OPS.get(op.name)  # JAX's `cholesky_update` has only its name in common with ours.
  lack = failure.problems.get(platform, f"no kernel for {platform}")
  reason = (failure.reason_failed(op.name) or lack) if is_ours else "no kernel for this op"
  return dataclasses.replace(record, reason=reason)
