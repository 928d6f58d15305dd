"""How a thread reaches its registers, its share of the workspace, and XLA's buffers."""

import contextlib
import functools
from collections.abc import Mapping

from jax_linalg._regions.emit.gpu.layout import Layout
from jax_linalg._regions.emit.llvm import sums
from jax_linalg._regions.emit.llvm.buffers import (
  define_by_load,
  for_memory,
  from_memory,
  is_alike_for_all,
  kind_in,
)
from jax_linalg._regions.emit.llvm.cells import CellValues, Scratchpad
from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.indexing import Indexing, by_index
from jax_linalg._regions.emit.llvm.text import Lanes, Writer, counted, kind_of
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program


class ThreadWriter(Writer):
  """It leaves LLVM free to move loads and stores, since a GPU hides their latency by that."""

  def load(self, type: str, pointer: str, alignment: int) -> str:
    return self.emit(f"load {type}, ptr {pointer}, align {alignment}")

  def store(self, type: str, value: str, pointer: str, alignment: int) -> None:
    self.lines.append(f"store {type} {value}, ptr {pointer}, align {alignment}")

  def end_long_block(self) -> None:
    pass


class ThreadScratch(Scratchpad):
  """Arrays lie in the workspace. Each cell is a variable, which LLVM then keeps in a register.

  Args:
    start: the address of this thread's number in the first place of the workspace.
    variables: the lines that declare the function's variables.
  """

  def __init__(
    self, writer: Writer, start: str, program: Program, layout: Layout, variables: list[str]
  ) -> None:
    super().__init__(writer, start, program.is_wide())
    self.cell_bytes = layout.cell_bytes
    self._table, self._variables = program.cells, variables
    self._first_variable = layout.workspace_cells
    self._kinds: dict[str, str] = {}  # Of each variable, by its address.

  def address(self, place: int, start: str | None = None) -> str:
    if place < self._first_variable:
      return super().address(place, start)
    cell = place - self._first_variable
    if (address := f"%cell{cell}") not in self._kinds:
      self._kinds[address] = kind_of(self._table.dtype_of(cell))
      self._variables.append(f"{address} = alloca {self._kinds[address]}, align 8")
    return address

  def spare(self, examples: Examples) -> str:
    return self.address(self._first_variable - 1)

  def load(self, address: str, kind: str) -> Lanes:
    if own := self._kinds.get(address):
      return self._writer.cast(Lanes(self._writer.load(own, address, 8), own), kind)
    return super().load(address, kind)

  def store(self, address: str, x: Lanes) -> None:
    if own := self._kinds.get(address):
      self._writer.store(own, self._writer.cast(x, own).text, address, 8)
    else:
      super().store(address, x)


class ThreadBuffers:
  """Moves one example's numbers between XLA's buffers and cells. It has its own row of each sum.

  Args:
    starts: the address of each buffer.
    transposed: see `Layout`.
  """

  def __init__(
    self,
    writer: Writer,
    cells: CellValues,
    examples: Examples,
    indexing: Indexing,
    starts: Mapping[ir.Buffer, str],
    transposed: Mapping[ir.Buffer, int],
  ) -> None:
    self._writer, self._cells, self._examples, self._indexing = writer, cells, examples, indexing
    self._starts, self._transposed = starts, transposed

  def clear_row(self, buffer: ir.Buffer) -> None:
    writer, size = self._writer, buffer.dtype.itemsize
    with counted(writer, buffer.row_bytes // size) as i:
      address = writer.offset(self._start(buffer), i, self._spacing(buffer))
      writer.store(f"i{8 * size}", "0", address, size)

  def read(self, x: ir.Read, buffer: ir.Buffer, is_for_interpreter: bool) -> None:
    cells, positions = self._cells, x.positions
    # All threads find a parameter in the cache, so it need not keep a register.
    is_a_parameter = positions.is_static and is_alike_for_all(x, self._examples.batch)
    for index, picked in by_index(positions):
      start = self._moved(buffer, positions, index)
      offsets, results = positions.offsets[picked].tolist(), x.results[picked].tolist()
      for cell, offset in zip(results, offsets, strict=True):
        load = functools.partial(self._load, buffer, start, offset)
        define_by_load(cells, cell, load, buffer, may_repeat=is_a_parameter)

  def write(self, x: ir.Write, buffer: ir.Buffer) -> None:
    writer, examples, positions = self._writer, self._examples, x.positions
    # What is computed within a branch could not be used after it.
    values = [for_memory(writer, self._cells, cell, buffer) for cell in x.cells.tolist()]
    indices = [None] * len(values) if positions.is_static else positions.indices.tolist()
    starts = {index: self._moved(buffer, positions, index) for index in dict.fromkeys(indices)}
    is_kept = {index: self._is_kept(positions, index) for index in starts}
    is_shared = examples.batch > 1 and not all(buffer.strides) and buffer.sums == "none"
    with self._only_if(examples.may_write(buffer).text if is_shared else None):
      for value, index, offset in zip(values, indices, positions.offsets.tolist(), strict=True):
        with self._only_if(is_kept[index]):
          address = writer.offset(starts[index], offset, self._spacing(buffer))
          self._update(buffer, address, value, x.adds)

  def _only_if(self, condition: str | None) -> contextlib.AbstractContextManager[None]:
    return self._writer.only_if(condition) if condition else contextlib.nullcontext()

  def _is_kept(self, positions: ir.Positions, index: int | None) -> str | None:
    if index is None or not positions.may_drop:
      return None
    return self._writer.emit(f"icmp sge i64 {self._indexing.uniform(index)}, 0")

  def _update(self, buffer: ir.Buffer, address: str, x: Lanes, adds: bool) -> None:
    writer, size = self._writer, buffer.dtype.itemsize
    if buffer.sums != "none":
      has_errors = buffer.sums == "with errors"
      errors = writer.offset(address, buffer.size, self._spacing(buffer)) if has_errors else None
      sums.add_to_row(writer, [x], range(1), address, errors)
      return
    if adds:
      old = Lanes(writer.load(x.kind, address, size), x.kind)
      x = writer.binary("fadd" if buffer.dtype.kind == "f" else "add", old, x)
    writer.store(x.kind, x.text, address, size)

  def _load(self, buffer: ir.Buffer, start: str, offset: int) -> Lanes:
    writer, kind = self._writer, kind_in(buffer)
    address = writer.offset(start, offset, self._spacing(buffer))
    return from_memory(writer, Lanes(writer.load(kind, address, buffer.dtype.itemsize), kind))

  def _spacing(self, buffer: ir.Buffer) -> int:
    """The bytes from one number of an example to its next."""
    return buffer.dtype.itemsize * self._transposed.get(buffer, 1)

  def _start(self, buffer: ir.Buffer) -> str:
    """The address of this example's first number."""
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize
    is_transposed = buffer in self._transposed

    def compute() -> str:
      if buffer.sums != "none":
        row_bytes = size if is_transposed else buffer.row_bytes
        return writer.offset(self._starts[buffer], examples.first, row_bytes)
      length = buffer.size // self._transposed[buffer] if is_transposed else 1
      offset = examples.offsets_by(tuple(stride // length for stride in buffer.strides))
      return writer.offset(self._starts[buffer], writer.convert("zext", offset, "i64").text, size)

    return examples.once(("start", buffer), compute)

  def _moved(self, buffer: ir.Buffer, positions: ir.Positions, index: int | None) -> str:
    if index is None:
      return self._start(buffer)
    step_bytes = positions.stride * self._spacing(buffer)
    return self._writer.offset(self._start(buffer), self._indexing.uniform(index), step_bytes)
