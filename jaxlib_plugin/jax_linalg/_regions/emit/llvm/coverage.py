"""Chooses the instructions that become machine code. The interpreter runs the others.

A large instruction gains nothing from being unrolled. Among the others, those that save most for
their size are taken, until LLVM has been given all that it can compile in time.
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from jax_linalg._regions.emit.bytecode import is_store
from jax_linalg._regions.emit.llvm import interleaving
from jax_linalg._regions.emit.llvm.arithmetic import is_long, is_on_tape, usual_path_only
from jax_linalg._regions.emit.llvm.buffers import is_alike_for_all
from jax_linalg._regions.emit.llvm.indexing import by_index
from jax_linalg._regions.emit.llvm.processors import Processor
from jax_linalg._regions.emit.llvm.text import kind_of
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE
from jax_linalg._regions.ir.program import Program

# Sizes count the operations that LLVM must compile.
_LARGEST_UNROLLED = 600
# Interleaving one piece of one lane takes an address, a load or a store, and two shuffles.
_FOR_A_PIECE = 4
_LARGEST_FOR_ONE_LANE = 4000  # With one lane there is no interpreter to call.
_LONGEST_PASSAGE = 1500  # LLVM's time grows faster than the length of a block.
_MOST_KERNEL_WORK_ON_A_CPU, _MOST_KERNEL_WORK_ON_A_GPU = 2000, 10_000


@dataclasses.dataclass(frozen=True)
class Coverage:
  """Which instructions of a program become machine code, and with how many lanes.

  Attributes:
    generated: with the loops and branches around any of them.
    cuts: generated instructions before which all values go to scratch, as if at a barrier.
    size: that of all that is generated.
    packs: how many of the interpreter's packs its lanes hold. See `doubling.py`.
  """

  processor: Processor
  lanes: int
  generated: Collection[ir.Instruction]
  cuts: Collection[ir.Instruction]
  size: float
  packs: int = 1

  def takes_entries_together(self, x: ir.Map) -> bool:
    return _takes_entries_together(x, self.processor, self.lanes)


def _takes_entries_together(x: ir.Map, processor: Processor, lanes: int) -> bool:
  """Whether a lone example's entries share the lanes of a vector for this function."""
  has_vectors = lanes == 1 and processor.vector_bytes > 0
  return (
    has_vectors
    and is_long(x.operation, x.dtype, processor.is_fused)
    and not np.isin(x.operands, x.results).any()
  )


@dataclasses.dataclass
class _Passage:
  """Instructions that follow each other, and are generated together or not at all.

  Attributes:
    around: the loops and branches that hold it, outermost first.
    passes: how often a pack runs it.
    saving: the time that generating it saves in each pass, apart from calls of the interpreter.
  """

  around: Sequence[ir.Instruction]
  passes: float
  instructions: list[ir.Instruction] = dataclasses.field(default_factory=list)
  size: float = 0
  saving: float = 0
  calls_saved: int = 1  # One less for each large instruction beside it, whose call it could share.


def cover(
  program: Program,
  idle: Collection[ir.Instruction],
  processor: Processor,
  budget: float,
  saving_of: Callable[[ir.Instruction], float],
  time_of_call: float,
) -> Coverage:
  """Chooses what to generate. A lone example gets scalar code if all of its program fits.

  Args:
    idle: the instructions without code.
    budget: the largest size.
    saving_of: gives the time that generating an instruction saves a pack each time that it runs.
    time_of_call: that of turning to the interpreter and back.
  """
  lane_bytes = 8 if program.is_wide() else 4
  if processor.narrower and program.batch * lane_bytes <= processor.narrower.vector_bytes:
    processor = processor.narrower  # The interpreter chooses likewise.
  if program.batch == 1:
    sizes = _Sizes(program, idle, processor, 1)
    if all(sizes.of(x) <= _LARGEST_FOR_ONE_LANE for x in ir.walk(program.instructions)):
      passages = list(sizes.passages(program.instructions, math.inf, saving_of))
      if sum(x.size for x in passages) <= budget:
        return _coverage_of(passages, processor, 1, ir.walk(program.instructions))
  lanes = processor.vector_bytes // lane_bytes
  passages = list(
    _Sizes(program, idle, processor, lanes).passages(
      program.instructions, _LARGEST_UNROLLED, saving_of
    )
  )
  chosen = []
  for passage in sorted(
    passages, key=lambda x: -x.passes * (x.saving + time_of_call * x.calls_saved) / (x.size + 1)
  ):
    if passage.saving + time_of_call * passage.calls_saved > 0 and passage.size <= budget:
      budget -= passage.size
      chosen.append(passage)
  return _coverage_of(chosen, processor, lanes, ())


def cover_all(program: Program, processor: Processor) -> Coverage:
  """With one lane. The size is infinite if some instruction can only be interpreted."""
  instructions = set(ir.walk(program.instructions))
  size = sum(map(_Sizes(program, (), processor, 1).of, instructions))
  return Coverage(processor, 1, instructions, (), size)


def _coverage_of(
  passages: Sequence[_Passage],
  processor: Processor,
  lanes: int,
  others: Iterator[ir.Instruction] | tuple[()],
) -> Coverage:
  generated = {x for passage in passages for x in (*passage.around, *passage.instructions)}.union(
    others
  )
  # The interpreter cannot end a generated loop.
  loops = [x for x in generated if isinstance(x, ir.Loop)]
  generated.update(x for loop in loops for x in loop.body if isinstance(x, ir.BreakUnless))
  cuts = {passage.instructions[-1] for passage in passages if passage.size >= _LONGEST_PASSAGE}
  return Coverage(processor, lanes, generated, cuts, sum(passage.size for passage in passages))


class _Sizes:
  def __init__(
    self, program: Program, idle: Collection[ir.Instruction], processor: Processor, lanes: int
  ) -> None:
    self._batch, self._idle, self._processor, self._lanes = program.batch, idle, processor, lanes
    self._most_kernel_work = (
      _MOST_KERNEL_WORK_ON_A_CPU if processor.vector_bytes else _MOST_KERNEL_WORK_ON_A_GPU
    )

  def passages(
    self,
    body: Sequence[ir.Instruction],
    largest: float,
    saving_of: Callable[[ir.Instruction], float],
    around: Sequence[ir.Instruction] = (),
    passes: float = 1,
  ) -> Iterator[_Passage]:
    passage = _Passage(around, passes, size=self.of(around[-1]) if around else 0)
    for x in body:
      size = 0 if x.bodies else self.of(x)
      # The interpreter has no quick way with places that differ from lane to lane.
      is_large = size > largest * (
        5 if isinstance(x, ir.Read | ir.Write) and not x.positions.is_uniform else 1
      )
      if not x.bodies and not is_large:
        passage.instructions.append(x)
        passage.size += size
        passage.saving += 0 if x in self._idle else saving_of(x)
      if x.bodies or is_large or passage.size >= _LONGEST_PASSAGE:
        passage.calls_saved -= is_large
        yield from [passage] if passage.instructions else ()
        passage = _Passage(around, passes, calls_saved=int(not is_large))
      for inner in x.bodies:
        steps = x.likely_steps if isinstance(x, ir.Loop) else 1 / len(x.bodies)
        yield from self.passages(inner, largest, saving_of, [*around, x], passes * steps)
    yield from [passage] if passage.instructions else ()

  def of(self, x: ir.Instruction) -> float:
    """For a loop or a branch, that of handing over its results."""
    if x in self._idle:
      return 0
    match x:
      case ir.Map() if _takes_entries_together(x, self._processor, self._lanes):
        vectors = math.ceil(len(x.results) * x.dtype.itemsize / self._processor.vector_bytes)
        return vectors * self._of_operation(x) + 2 * len(x.results)
      case ir.Map():
        return len(x.results) * self._of_operation(x)
      case ir.Sum():
        return x.terms.shape[0] * x.terms.shape[1]
      case ir.Product():
        return x.a.size * x.b.shape[2] * x.b.shape[3]
      case ir.Kernel():
        entries = x.operands.shape[1] + x.results.shape[1]
        is_worth_tracing = entries + x.call.work <= self._most_kernel_work
        tape = self._processor.tape_of_kernel(x.call) if is_worth_tracing else None
        return (
          len(x.operands) * tape.length
          if tape and (self._lanes == 1 or not tape.has_loop)
          else math.inf
        )
      case ir.Read() | ir.Write():
        return self._of_access(x)
      case ir.Collect():
        return len(x.cells)
    return 1 + (
      2 * x.results.size if self._lanes == 1 else min(2 * x.results.size, _LARGEST_UNROLLED)
    )

  def _of_operation(self, x: ir.Map) -> float:
    if x.operation in ("max", "min") and (x.operands < FIRST_VARIABLE).any(0).all():
      return 2
    if is_on_tape(x.operation, x.dtype):
      tape = self._processor.tape_of_function(x.operation, x.dtype)
      return tape.usual_steps.total() + 8 if usual_path_only(tape) else tape.length
    if x.operation in ("divide", "remainder") and x.dtype.kind != "f":
      return 8 if (x.operands[1] < FIRST_VARIABLE).all() else 4 * self._lanes
    return 7 if x.operation.startswith(("to_int", "to_uint")) and x.dtype.kind == "f" else 1

  def _of_access(self, x: ir.Read | ir.Write) -> float:
    array, positions, count = x.array, x.positions, len(x.positions.offsets)
    if self._lanes == 1 or (isinstance(array, ir.Scratch) and positions.is_uniform):
      return count
    if isinstance(x, ir.Write) and not (isinstance(array, ir.Buffer) and is_store(x)):
      return 5 * count
    if isinstance(array, ir.Scratch):
      return count * self._lanes
    if array.sums != "none" or (isinstance(x, ir.Write) and not all(array.strides)):
      return 4 * count
    if self._batch == 1 or (isinstance(x, ir.Read) and is_alike_for_all(x, self._batch)):
      return 0 if positions.is_static and isinstance(x, ir.Read) else count
    if positions.is_uniform and array.strides[-1] == 1:
      return count
    kind = "i8" if array.dtype.kind == "b" else kind_of(array.dtype)
    groups = [sorted(positions.offsets[picked].tolist()) for _, picked in by_index(positions)]
    pieces = sum(len(list(interleaving.pieces(offsets, kind, self._lanes))) for offsets in groups)
    return self._lanes * (len(groups) + _FOR_A_PIECE * pieces)
