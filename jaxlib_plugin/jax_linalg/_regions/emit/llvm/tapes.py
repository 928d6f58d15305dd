"""Replays tapes, which say step by step what the interpreter's functions and kernels do.

kernels/regions/tracing/tape.h explains them. They are traced from the C++ code, so the mathematics
of both back ends is written once.
"""

import collections
import dataclasses
import functools
import importlib
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from jax_linalg._regions.emit.llvm.text import (
  BITS,
  MASK,
  Cycle,
  Lanes,
  Writer,
  integer_kind,
  kind_of,
)
from jax_linalg._regions.ir.instructions import KernelCall
from jax_linalg._regions.ir.symbols import part_dtype

Step = tuple[str, Sequence[int], int]

_BINARY = {
  "add": "fadd",
  "subtract": "fsub",
  "multiply": "fmul",
  "divide": "fdiv",
  "and": "and",
  "or": "or",
}
_COMPARISONS = {"less": "fcmp olt", "less_equal": "fcmp ole", "equal": "fcmp oeq"}
_INTRINSICS = {"multiply_add": "fma", "sqrt": "sqrt", "abs": "fabs"}
_ON_BITS = {
  "bits_and": "and",
  "bits_or": "or",
  "bits_xor": "xor",
  "bits_add": "add",
  "bits_subtract": "sub",
}
_SHIFTS = {"shift_left": "shl", "shift_right": "lshr"}
_LEAVES = ("input", "constant", "truth")


@dataclasses.dataclass(frozen=True, eq=False)
class Tape:
  name: str
  kind: str
  steps: Sequence[Step]
  outputs: Sequence[int]

  @functools.cached_property
  def usual_steps(self) -> collections.Counter[str]:
    """How many of each kind lie outside its rare branches."""
    depth, counts = 0, collections.Counter[str]()
    for operation, _, _ in self.steps:
      depth -= operation == "end_if"
      counts[operation] += not depth and operation not in _LEAVES
      depth += operation == "if_any"
    return counts

  @functools.cached_property
  def length(self) -> int:
    return sum(operation not in _LEAVES for operation, _, _ in self.steps)

  @property
  def has_loop(self) -> bool:
    return bool(self.usual_steps["loop"])


@functools.cache
def _tracer() -> ModuleType:
  return importlib.import_module("jax_linalg.cpu._tracing")


@functools.cache
def tape_of_function(operation: str, dtype: np.dtype, is_fused: bool) -> Tape:
  """`is_fused` says whether the processor has a fused multiply-add."""
  return Tape(operation, kind_of(dtype), *_tracer().function(operation, dtype.name, is_fused))


@functools.lru_cache(maxsize=64)
def tape_of_kernel(call: KernelCall, is_fused: bool, has_panels: bool) -> Tape | None:
  """None if the kernel cannot be traced."""
  if call.name not in _tracer().kernels:
    return None
  operands, results = (
    [(dtype.name, shape) for dtype, shape in side] for side in (call.operands, call.results)
  )
  traced = _tracer().kernel(call.name, dict(call.flags), operands, results, is_fused, has_panels)
  return Tape(call.name, kind_of(part_dtype(call.operands[0][0])), *traced)


def replay(writer: Writer, tape: Tape, inputs: Sequence[Lanes]) -> list[Lanes]:
  return _Replay(writer, tape, inputs, takes_branches=True).outputs


def replay_usual_path(
  writer: Writer, tape: Tape, inputs: Sequence[Lanes]
) -> tuple[list[Lanes], Lanes]:
  """The outputs if no rare branch is taken, and a mask of the lanes that would take one."""
  done = _Replay(writer, tape, inputs, takes_branches=False)
  return done.outputs, functools.reduce(functools.partial(writer.binary, "or"), done.rare)


class _Replay:
  def __init__(
    self, writer: Writer, tape: Tape, inputs: Sequence[Lanes], takes_branches: bool
  ) -> None:
    self.rare: list[Lanes] = []
    self._writer, self._kind, self._inputs = writer, tape.kind, inputs
    self._values: dict[int, Lanes] = {}
    self._branches: list[tuple[str, str]] = []  # For each open one, the labels before and after it.
    # Each open loop, with its updates.
    self._cycles: list[tuple[Cycle, list[tuple[str, str]]]] = []
    self._merged: tuple[str, str] | None = None  # The labels from which the last branch ends.
    skipping = 0
    for number, (operation, arguments, literal) in enumerate(tape.steps):
      if skipping:
        skipping += (operation == "if_any") - (operation == "end_if")
      elif operation == "if_any" and not takes_branches:
        self.rare.append(self._values[arguments[0]])
        skipping = 1
      elif operation == "merge" and not takes_branches:
        self._values[number] = self._values[arguments[1]]
      elif result := self._step(operation, [self._values[i] for i in arguments], literal):
        self._values[number] = result
    self.outputs = [self._values[number] for number in tape.outputs]

  def _step(self, operation: str, arguments: Sequence[Lanes], literal: int) -> Lanes | None:
    writer, kind, integer = self._writer, self._kind, integer_kind(self._kind)
    if operation in _BINARY:
      return writer.binary(_BINARY[operation], *arguments)
    if operation in _INTRINSICS:
      return writer.intrinsic(_INTRINSICS[operation], *arguments)
    if operation in _COMPARISONS:
      return writer.compare(_COMPARISONS[operation], *arguments)
    if operation in _ON_BITS:
      return writer.cast(
        writer.binary(_ON_BITS[operation], *(writer.cast(x, integer) for x in arguments)), kind
      )
    if operation in _SHIFTS:
      bits, distance = writer.cast(arguments[0], integer), writer.constant(literal, integer)
      return writer.cast(writer.binary(_SHIFTS[operation], bits, distance), kind)
    match operation:
      case "input":
        return self._inputs[literal]
      case "constant":
        return writer.constant(literal | literal << 32 if BITS[kind] == 32 else literal, kind)
      case "truth":
        return writer.constant(literal * (2**64 - 1), MASK)
      case "negate":
        return Lanes(writer.emit(f"fneg {writer.typed(arguments[0])}"), kind)
      case "not":
        return writer.binary("xor", arguments[0], writer.constant(1, MASK))
      case "select":
        return writer.select(*arguments)
      case "bits_nonzero":
        return writer.compare(
          "icmp ne", writer.cast(arguments[0], integer), writer.constant(0, integer)
        )
    return self._control(operation, arguments)

  def _control(self, operation: str, arguments: Sequence[Lanes]) -> Lanes | None:
    writer = self._writer
    match operation:
      case "if_any":
        taken, after = writer.new_label(), writer.new_label()
        writer.branch(writer.any(arguments[0]), taken, after, is_rare=True)
        self._branches.append((writer.label, after))
        writer.begin(taken)
      case "end_if":
        before, after = self._branches.pop()
        self._merged = writer.label, before
        writer.jump(after)
        writer.begin(after)
      case "merge":
        assert self._merged
        kind = arguments[0].kind
        return Lanes(
          writer.phi(
            writer.types[kind], zip((x.text for x in arguments), self._merged, strict=True)
          ),
          kind,
        )
      case "loop":
        self._cycles.append((Cycle(writer), []))
      case "carried":
        (first,) = arguments
        return Lanes(self._cycles[-1][0].carry(writer.types[first.kind], first.text), first.kind)
      case "break_unless":
        self._cycles[-1][0].leave_unless(writer.any(arguments[0]))
      case "next":
        self._cycles[-1][1].append((arguments[0].text, arguments[1].text))
      case "end_loop":
        cycle, updates = self._cycles.pop()
        cycle.repeat(updates)
      case _:
        raise NotImplementedError(operation)
    return None
