"""Writes the module of LLVM IR that takes a range of examples through a program."""

import functools
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

import numpy as np

from jax_linalg._regions.emit.bytecode import Bytecode, Schedule, Span, cells_needed
from jax_linalg._regions.emit.llvm import tapes
from jax_linalg._regions.emit.llvm.arithmetic import Arithmetic
from jax_linalg._regions.emit.llvm.buffers import Buffers
from jax_linalg._regions.emit.llvm.cells import CellValues, Scratchpad
from jax_linalg._regions.emit.llvm.coverage import Coverage
from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.indexing import Indexing
from jax_linalg._regions.emit.llvm.processors import ENTRY
from jax_linalg._regions.emit.llvm.text import INDEX, MASK, METADATA, Cycle, Lanes, Writer, kind_of
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_dtype
from jax_linalg._regions.passes.allocate import Allocation

# See `Generated` in kernels/regions/cpu/program.h.
_PARAMETERS = "ptr %invocation, ptr %buffers, ptr %scratch, i64 %begin, i64 %end, ptr %interpret"
_MOST_CARRIED_IN_REGISTERS = 32
_MOST_COPIED_IN_LINE = 64


def module_text(
  program: Program,
  allocation: Allocation,
  bytecode: Bytecode,
  schedule: Schedule,
  coverage: Coverage,
) -> str:
  """For a CPU."""
  writer = Writer(coverage.lanes, {})
  stack = writer.lines
  starts = {
    x: writer.load("ptr", writer.offset("%buffers", i, 8), 8)
    for i, x in enumerate(bytecode.buffers)
  }
  head: list[str] = []
  writer.lines = head
  packs = Cycle(writer)
  first = packs.carry("i64", "%begin")
  examples = Examples(writer, program.batch_shape, first, stack)
  scratch = Scratchpad(writer, "%scratch", program.is_wide())
  generator = Generator(writer, examples, scratch, program, allocation, coverage)
  buffers = Buffers(
    writer,
    generator.cells,
    examples,
    generator.indexing,
    starts,
    schedule.group_size,
    coverage.packs,
  )
  generator.write_program(buffers, bytecode.spans)
  following = writer.emit(f"add i64 {first}, {writer.lanes}")
  packs.repeat([(first, following)], writer.emit(f"icmp slt i64 {following}, %end"))
  body = ["entry:", *stack, *head, *writer.lines, "ret void"]
  function = [f"define void @{ENTRY}({_PARAMETERS}) #0 {{", *body, "}"]
  return "\n".join([*function, *generator.end_of_module()])


def _whole_function(name: str, tape: tapes.Tape, count: int, writer: Writer) -> list[str]:
  operands = [Lanes(f"%x{i}", tape.kind) for i in range(count)]
  (result,) = tapes.replay(writer, tape, operands)
  parameters = ", ".join(map(writer.typed, operands))
  head = f"define internal {writer.types[tape.kind]} @{name}({parameters}) #0 {{"
  return [head, "entry:", *writer.lines, f"ret {writer.typed(result)}", "}"]


class BufferAccess(Protocol):
  """Writes the code that moves numbers between XLA's buffers and cells."""

  def read(self, x: ir.Read, buffer: ir.Buffer, is_for_interpreter: bool) -> None: ...

  def write(self, x: ir.Write, buffer: ir.Buffer) -> None: ...


class Generator:
  """It writes what one pack does on a CPU, or one thread on a GPU."""

  def __init__(
    self,
    writer: Writer,
    examples: Examples,
    scratch: Scratchpad,
    program: Program,
    allocation: Allocation,
    coverage: Coverage,
  ) -> None:
    self._arithmetic = Arithmetic(writer, coverage.processor.is_fused)
    self._writer, self._examples, self._coverage = writer, examples, coverage
    self._program, self._allocation = program, allocation
    # The interpreter knows only cells that are one vector.
    self._can_interpret = coverage.lanes > 1 and coverage.packs == 1
    self._moments: dict[object, int] = {}  # The number of each instruction and body's end.
    last_reads = np.full(program.cells.count, -1)
    self._is_for_interpreter = np.zeros(program.cells.count, bool)
    self._number(program.instructions, ir.NO_CELLS, None, last_reads)
    self.cells = CellValues(writer, scratch, program, allocation, last_reads.tolist())
    self.indexing = Indexing(writer, scratch, self.cells, examples, allocation.of_array)
    self._leaving: list[Cycle] = []

  def write_program(self, buffers: BufferAccess, spans: Mapping[Hashable, Span]) -> None:
    """`spans` are those of the bytecode. They are needed only for what the interpreter runs."""
    self._buffers, self._spans = buffers, spans
    self._write_body(self._program.instructions, None)

  def end_of_module(self) -> list[str]:
    """The functions that the program calls, and what else a module must declare."""
    declarations, lines = self._writer.declarations, []
    for name, (tape, count, lanes) in self._arithmetic.shared.items():
      lines += _whole_function(name, tape, count, Writer(lanes, declarations))
    attributes = f"attributes #0 = {{ {self._coverage.processor.attributes} }}"
    return [*lines, *declarations.values(), attributes, METADATA]

  def _number(
    self, body: Sequence[ir.Instruction], gives: ir.Cells, step: int | None, last_reads: np.ndarray
  ) -> None:
    """Numbers the instructions in order, and notes the last one that reads each cell.

    It also marks the cells that the interpreter will read, which must be in scratch by then.

    Args:
      gives: the cells that are read at the end of the body.
      step: the cell of the enclosing loop's step.
    """
    for x in body:
      moment = self._moments[x] = len(self._moments)
      if self._is_interpreted(x):
        last_reads[needed := cells_needed(x, step)] = moment
        self._is_for_interpreter[needed] = True
      elif isinstance(x, ir.Loop):
        last_reads[x.initial] = np.maximum(last_reads[x.initial], moment - 1)
        self._number(x.body, x.updated, x.step, last_reads)
      else:
        for cells in x.cells_read():
          last_reads[cells] = moment
        if isinstance(x, ir.Collect) and x not in self._coverage.generated:
          self._is_for_interpreter[x.cells] = True
        for branch, values in (
          zip(x.branches, x.values, strict=True) if isinstance(x, ir.Switch) else ()
        ):
          self._number(branch, values, step, last_reads)
    last_reads[gives] = self._moments[id(body)] = len(self._moments)

  def _is_interpreted(self, x: ir.Instruction) -> bool:
    return x not in self._coverage.generated and x not in self._allocation.without_code

  def _is_barrier(self, x: ir.Instruction) -> bool:
    return bool(x.bodies) or self._is_interpreted(x) or x in self._coverage.cuts

  def _write_body(self, body: Sequence[ir.Instruction], loop: ir.Loop | None) -> None:
    """`loop` is the innermost one around the body."""
    start = 0
    while True:
      end = next((i for i in range(start, len(body)) if self._is_barrier(body[i])), len(body))
      self.cells.barrier = (
        self._moments[body[end]] if end < len(body) else self._moments[id(body)] + 1
      )
      self._write_straight(body[start:end], loop)
      if end == len(body):
        return
      interpreted = list(
        itertools.takewhile(lambda x: x not in self._coverage.generated, body[end:])
      )
      start = end + (len(interpreted) or 1)
      if interpreted:
        self._interpret(self._spans[interpreted[0]][0], self._spans[interpreted[-1]][1], loop)
      elif isinstance(x := body[end], ir.Loop):
        self._loop(x)
      elif isinstance(x, ir.Switch):
        self._switch(x, loop)
      else:
        self.cells.reach_barrier()
        self.cells.barrier = self._moments[x]
        self._write(x)

  def _write_straight(self, instructions: Sequence[ir.Instruction], loop: ir.Loop | None) -> None:
    """Writes instructions that have no barrier between them.

    Each cell of a stacked row is stored as soon as it is computed, which frees its register.
    """
    rows = [
      x
      for x in instructions
      if isinstance(x, ir.Write) and isinstance(x.array, ir.Scratch) and x.array.width
    ]
    for x in rows:
      self.indexing.store_when_computed(x)
    for y in instructions:
      if isinstance(y, ir.Write) and y in rows:
        self.indexing.finish_row(y)
      else:
        self._write(y)

  def _write(self, x: ir.Instruction) -> None:
    cells, results = self.cells, x.results.ravel().tolist()
    if x in self._allocation.without_code and not isinstance(x, ir.Collect):
      return
    match x:
      case ir.Map() if self._coverage.takes_entries_together(x):
        self._map_of_entries(x)
      case ir.Map():
        apply = functools.partial(self._arithmetic.apply, x.operation, x.dtype)
        for cell, operands in zip(results, x.operands.T.tolist(), strict=True):
          cells.defer(cell, apply, operands)
      case ir.Sum():
        add = functools.partial(self._arithmetic.sum, x.dtype, x.terms.ndim - 1)
        for cell, terms in zip(results, x.terms.reshape(len(results), -1).tolist(), strict=True):
          cells.defer(cell, add, terms)
      case ir.Product():
        self._product(x)
      case ir.Kernel():
        self._kernel(x)
      case ir.Collect():
        for place, cell in enumerate(x.cells.tolist(), self._allocation.of_array[x.array]):
          cells.put_in_scratch(cell) if x in self._allocation.without_code else cells.store(
            place, cells.get(cell)
          )
      case ir.Read(array=ir.Buffer() as buffer):
        self._buffers.read(x, buffer, bool(self._is_for_interpreter[x.results].any()))
      case ir.Write(array=ir.Buffer() as buffer):
        self._buffers.write(x, buffer)
      case ir.Read():
        self.indexing.read(x)
      case ir.Write():
        self.indexing.write(x)
      case ir.ExampleIndex():
        cells.define(results[0], self._examples.index_along(x.axis))
      case ir.BreakUnless():
        self._leaving[-1].leave_unless(self._writer.any(cells.get(int(x.condition), MASK)))

  def _map_of_entries(self, x: ir.Map) -> None:
    most = self._coverage.processor.vector_bytes // x.dtype.itemsize
    for first in range(0, len(x.results), most):
      results, operands = (
        x.results[first : first + most].tolist(),
        x.operands[:, first : first + most].tolist(),
      )
      width = max(1 << (len(results) - 1).bit_length(), 16 // x.dtype.itemsize)
      values = [list(map(self.cells.get, cells)) for cells in operands]
      for cell, value in zip(
        results, self._arithmetic.apply_to_entries(x.operation, x.dtype, width, values), strict=True
      ):
        self.cells.define(cell, value)

  def _product(self, x: ir.Product) -> None:
    """Row by row, so that the sums of a row overlap."""
    dtype = part_dtype(x.dtype)
    kind, zero = kind_of(dtype), self._writer.number(0.0, dtype)

    def number(parts: Sequence[int]) -> list[Lanes]:
      return [self.cells.get(cell, kind) for cell in parts]

    for a, b, results in zip(x.a.tolist(), x.b.tolist(), x.results.tolist(), strict=True):
      for row, result_row in zip(a, results, strict=True):
        totals = [[zero] * len(row[0])] * len(result_row)
        for entry, factors in zip(row, b, strict=True):
          totals = [
            self._arithmetic.add_product(number(entry), number(y), z)
            for y, z in zip(factors, totals, strict=True)
          ]
        for cell, value in zip(itertools.chain(*result_row), itertools.chain(*totals), strict=True):
          self.cells.define(cell, value)

  def _kernel(self, x: ir.Kernel) -> None:
    tape = self._coverage.processor.tape_of_kernel(x.call)
    assert tape
    for operands, results in zip(x.operands.tolist(), x.results.tolist(), strict=True):
      outputs = tapes.replay(
        self._writer, tape, [self.cells.get(cell, tape.kind) for cell in operands]
      )
      for cell, value in zip(results, outputs, strict=True):
        self.cells.define(cell, value)

  def _interpret(self, begin: int, end: int, loop: ir.Loop | None) -> None:
    """Runs these words of the bytecode."""
    assert self._can_interpret
    writer, examples = self._writer, self._examples
    self.cells.reach_barrier()
    step, to_next = "0", 0
    if loop and loop.length is not None:
      step, to_next = (
        writer.emit(f"trunc i64 {self.indexing.steps[loop.step]} to i32"),
        -1 if loop.reverse else 1,
      )
    numbers = writer.emit(f"trunc i64 {examples.count} to i32"), begin, end, step, to_next
    typed_numbers = ", ".join(f"i32 {x}" for x in numbers)
    arguments = f"ptr %invocation, ptr %scratch, i64 {examples.first}, {typed_numbers}"
    writer.lines.append(f"call void %interpret({arguments})")

  def _hand_over(self, sources: ir.Cells, targets: ir.Cells, span: Hashable) -> None:
    """Copies cells to those of a loop or a branch, as this span of the bytecode does."""
    cells = self.cells
    in_scratch = sum(map(cells.is_in_scratch, sources.tolist()))
    if self._can_interpret and in_scratch > _MOST_COPIED_IN_LINE:
      for source in sources.tolist():
        cells.put_in_scratch(source)
      self._interpret(*self._spans[span], None)
      return
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
      cells.store_in_place_of(target, cells.get(source))

  def _loop(self, loop: ir.Loop) -> None:
    writer, cells = self._writer, self.cells
    in_registers = len(loop.results) <= _MOST_CARRIED_IN_REGISTERS and not any(
      map(self._is_barrier, loop.body)
    )
    carried = loop.results.tolist() if in_registers else []
    kinds = [INDEX if (kind := cells.kind_of(cell)) == MASK else kind for cell in carried]
    initial = [
      cells.get(cell, kind) for cell, kind in zip(loop.initial.tolist(), kinds, strict=False)
    ]
    cells.finish_deferred()
    if not in_registers:
      self._hand_over(loop.initial, loop.results, (loop, "start"))
    cells.forget()

    cycle = Cycle(writer)
    step = self.indexing.steps[loop.step] = cycle.carry(
      "i64", str((loop.length or 1) - 1 if loop.reverse else 0)
    )
    current = [Lanes(cycle.carry(writer.types[x.kind], x.text), x.kind) for x in initial]
    for cell, x in zip(carried, current, strict=True):
      cells.keep_in_register(cell, x)
    cells.repeat_as_needed(
      loop.step, lambda: writer.splat(writer.emit(f"trunc i64 {step} to i32"), INDEX)
    )
    if self._is_for_interpreter[loop.step]:
      cells.put_in_scratch(loop.step)
    self._leaving.append(cycle)
    self._write_body(loop.body, loop)
    self._leaving.pop()
    updated = [
      cells.get(cell, kind) for cell, kind in zip(loop.updated.tolist(), kinds, strict=False)
    ]
    if not in_registers:
      self._hand_over(loop.updated, loop.results, (loop, "next"))
    following = writer.emit(f"add i64 {step}, {-1 if loop.reverse else 1}")
    goes_on = (
      None
      if loop.length is None
      else writer.emit(f"icmp ne i64 {following}, {-1 if loop.reverse else loop.length}")
    )
    cycle.repeat(
      [(step, following), *((x.text, y.text) for x, y in zip(current, updated, strict=True))],
      goes_on,
    )
    cells.forget()
    for cell, x in zip(carried, current if loop.length is None else updated, strict=True):
      cells.store_in_place_of(cell, x)

  def _switch(self, switch: ir.Switch, loop: ir.Loop | None) -> None:
    writer, cells = self._writer, self.cells
    cells.reach_barrier()
    for number, (condition, branch) in enumerate(
      zip(switch.conditions.tolist(), switch.branches, strict=True)
    ):
      with writer.only_if(writer.any(cells.get(condition, MASK))):
        self._write_body(branch, loop)
        self._hand_over(switch.values[number], switch.results, (switch, number))
      cells.forget()
