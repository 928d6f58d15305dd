"""Reads and writes of XLA's buffers."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jax_linalg._regions.emit.bytecode import is_store
from jax_linalg._regions.emit.llvm import interleaving, sums
from jax_linalg._regions.emit.llvm.cells import CellValues
from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.indexing import Indexing, by_index
from jax_linalg._regions.emit.llvm.text import INDEX, MASK, Lanes, Writer, kind_of, suffix
from jax_linalg._regions.ir import instructions as ir

_FEWEST_LANES_WITH_MASKS = 8  # Processors with narrower vectors cannot load or store a part of one.


def is_alike_for_all(read: ir.Read, batch: int) -> bool:
  """Whether every lane gets the same numbers from a buffer."""
  assert isinstance(read.array, ir.Buffer)
  return batch == 1 or (not any(read.array.strides) and read.positions.is_uniform)


class Buffers:
  """Writes the code that moves a pack's numbers between XLA's buffers and cells.

  Args:
    starts: the address of each buffer.
    group_size: how many examples add to one row of sums.
    packs: how many packs the lanes hold. Each adds to the sums in turn.
  """

  def __init__(
    self,
    writer: Writer,
    cells: CellValues,
    examples: Examples,
    indexing: Indexing,
    starts: Mapping[ir.Buffer, str],
    group_size: int,
    packs: int,
  ) -> None:
    self._writer, self._cells, self._examples, self._indexing = writer, cells, examples, indexing
    self._starts, self._group_size, self._packs = starts, group_size, packs

  def read(self, x: ir.Read, buffer: ir.Buffer, is_for_interpreter: bool) -> None:
    cells, positions = self._cells, x.positions
    is_repeated = self._writer.lanes == 1 or is_alike_for_all(x, self._examples.batch)
    may_repeat = is_repeated and positions.is_static and not is_for_interpreter
    for index, picked in by_index(positions):
      offsets, results = positions.offsets[picked].tolist(), x.results[picked].tolist()
      if not is_repeated and not (positions.is_uniform and self._is_adjacent(buffer)):
        self._read_interleaved(buffer, positions, index, offsets, results)
        continue
      start = self._moved(self._first_example(buffer), buffer, positions, index)
      for cell, offset in zip(results, offsets, strict=True):
        load = functools.partial(
          self._load_repeated if is_repeated else self._load_adjacent, buffer, start, offset
        )
        define_by_load(cells, cell, load, buffer, may_repeat)

  def write(self, x: ir.Write, buffer: ir.Buffer) -> None:
    writer, positions = self._writer, x.positions
    is_shared = self._examples.batch > 1 and not all(buffer.strides) and buffer.sums == "none"
    if is_shared or not is_store(x):
      return self._write_lane_by_lane(
        x, buffer, self._examples.may_write(buffer) if is_shared else None
      )
    order = np.argsort(positions.offsets, kind="stable")
    offsets, cells = positions.offsets[order].tolist(), x.cells[order].tolist()
    index = None if positions.is_static else int(positions.indices[0])
    if buffer.sums != "none":
      return self._add_to_sums(
        buffer, self._moved(self._row_of_sums(buffer), buffer, positions, index), offsets, cells
      )
    if writer.lanes == 1 or self._examples.batch == 1 or self._is_adjacent(buffer):
      start = self._moved(self._first_example(buffer), buffer, positions, index)
      for offset, cell in zip(offsets, cells, strict=True):
        self._store_adjacent(
          writer.offset(start, offset, buffer.dtype.itemsize),
          for_memory(writer, self._cells, cell, buffer),
          buffer,
        )
      return None
    starts = self._lane_starts(buffer, positions, index)
    for first, length in interleaving.pieces(offsets, kind_in(buffer), writer.lanes):
      values = [
        for_memory(writer, self._cells, cell, buffer) for cell in cells[first : first + length]
      ]
      interleaving.write(writer, starts, offsets[first], values)
    return None

  def _first_example(self, buffer: ir.Buffer) -> str:
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize

    def compute() -> str:
      if (stride := examples.stride_in(buffer)) is not None:
        return writer.offset(self._starts[buffer], examples.first if stride else 0, stride * size)
      offset = writer.emit(
        f"sext i32 {writer.first_lane(examples.offsets_by(buffer.strides))} to i64"
      )
      return writer.offset(self._starts[buffer], offset, size)

    return examples.once(("first example", buffer), compute)

  def _row_of_sums(self, buffer: ir.Buffer) -> str:
    writer, examples = self._writer, self._examples
    group = examples.once(
      "group", lambda: writer.emit(f"udiv i64 {examples.first}, {self._group_size}")
    )
    return examples.once(
      ("row", buffer), lambda: writer.offset(self._starts[buffer], group, buffer.row_bytes)
    )

  def _moved(
    self, start: str, buffer: ir.Buffer, positions: ir.Positions, index: int | None
  ) -> str:
    """By an index that all lanes have."""
    if index is None:
      return start
    return self._writer.offset(
      start, self._indexing.uniform(index), positions.stride * buffer.dtype.itemsize
    )

  def _is_adjacent(self, buffer: ir.Buffer) -> bool:
    """Whether one vector of memory holds a number of each example."""
    is_wide_enough = self._writer.lanes * buffer.dtype.itemsize >= 4 * _FEWEST_LANES_WITH_MASKS
    can_mask = is_wide_enough and buffer.dtype.kind != "b"
    return self._examples.stride_in(buffer) == 1 and (self._examples.is_always_full or can_mask)

  def _load_repeated(self, buffer: ir.Buffer, start: str, offset: int) -> Lanes:
    writer, kind, size = self._writer, kind_in(buffer), buffer.dtype.itemsize
    return from_memory(
      writer, writer.splat(writer.load(kind, writer.offset(start, offset, size), size), kind)
    )

  def _load_adjacent(self, buffer: ir.Buffer, start: str, offset: int) -> Lanes:
    writer, examples, kind, size = (
      self._writer,
      self._examples,
      kind_in(buffer),
      buffer.dtype.itemsize,
    )
    type, address = writer.types[kind], writer.offset(start, offset, size)
    if examples.is_always_full:
      return from_memory(writer, Lanes(writer.load(type, address, size), kind))
    last = self._load_repeated(buffer, writer.offset(address, examples.count, size), -1)
    mask = writer.types[MASK], examples.is_example().text
    name = f"llvm.masked.load.{suffix(kind, writer.lanes)}.p0"
    return Lanes(
      writer.call(type, name, ("ptr", address), ("i32", str(size)), mask, (type, last.text)), kind
    )

  def _store_adjacent(self, address: str, x: Lanes, buffer: ir.Buffer) -> None:
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize
    if examples.batch == 1:
      writer.store(x.kind, writer.first_lane(x), address, size)
    elif examples.is_always_full:
      writer.store(writer.types[x.kind], x.text, address, size)
    else:
      mask = writer.types[MASK], examples.is_example().text
      name = f"llvm.masked.store.{suffix(x.kind, writer.lanes)}.p0"
      writer.call(
        "void", name, (writer.types[x.kind], x.text), ("ptr", address), ("i32", str(size)), mask
      )

  def _own_offsets(self, buffer: ir.Buffer, positions: ir.Positions, index: int) -> Lanes:
    """Where each lane's own index points."""
    writer = self._writer
    moved = writer.binary(
      "mul", self._cells.get(index, INDEX), writer.constant(positions.stride % 2**32, INDEX)
    )
    return writer.binary("add", moved, self._examples.offsets_by(buffer.strides))

  def _lane_starts(
    self, buffer: ir.Buffer, positions: ir.Positions, index: int | None
  ) -> list[str]:
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize
    stride, lanes = examples.stride_in(buffer), range(writer.lanes)
    if index is not None and not positions.is_uniform:
      start, table = (
        self._starts[buffer],
        examples.table_of(self._own_offsets(buffer, positions, index)),
      )
    elif stride is not None and (examples.is_always_full or examples.batch < writer.lanes):
      start = self._moved(self._first_example(buffer), buffer, positions, index)
      return [writer.offset(start, min(lane, examples.batch - 1), stride * size) for lane in lanes]
    else:
      start = self._moved(self._starts[buffer], buffer, positions, index)
      table = examples.once(
        ("table", buffer.strides), lambda: examples.table_of(examples.offsets_by(buffer.strides))
      )
    return [writer.offset(start, examples.entry(table, lane), size) for lane in lanes]

  def _read_interleaved(
    self,
    buffer: ir.Buffer,
    positions: ir.Positions,
    index: int | None,
    offsets: Sequence[int],
    results: Sequence[int],
  ) -> None:
    writer, kind = self._writer, kind_in(buffer)
    if index is not None and not positions.is_uniform and len(offsets) == 1:
      start = writer.offset(self._starts[buffer], offsets[0], buffer.dtype.itemsize)
      gathered = self._indexing.gather(start, self._own_offsets(buffer, positions, index), kind)
      self._cells.define(results[0], from_memory(writer, gathered))
      return
    starts = self._lane_starts(buffer, positions, index)
    for first, length in interleaving.pieces(offsets, kind, writer.lanes):
      for cell, x in zip(
        results[first:],
        interleaving.read(writer, starts, offsets[first], length, kind),
        strict=False,
      ):
        self._cells.define(cell, from_memory(writer, x))

  def _add_to_sums(
    self, buffer: ir.Buffer, row: str, offsets: Sequence[int], cells: Sequence[int]
  ) -> None:
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize
    pack_lanes = writer.lanes // self._packs
    for first, length in interleaving.runs(offsets, pack_lanes):
      values = [
        for_memory(writer, self._cells, cell, buffer) for cell in cells[first : first + length]
      ]
      if not examples.is_always_full:
        values = [
          writer.select(examples.is_example(), x, writer.constant(0, x.kind)) for x in values
        ]
      address = writer.offset(row, offsets[first], size)
      errors = writer.offset(address, buffer.size, size) if buffer.sums == "with errors" else None
      for lane in range(0, writer.lanes, pack_lanes):
        sums.add_to_row(writer, values, range(lane, lane + pack_lanes), address, errors)

  def _write_lane_by_lane(self, x: ir.Write, buffer: ir.Buffer, may_write: Lanes | None) -> None:
    writer, examples, size = self._writer, self._examples, buffer.dtype.itemsize

    def start_of(lane: int | str) -> str:
      if buffer.sums != "none":
        return self._row_of_sums(buffer)
      table = examples.once(
        ("table", buffer.strides), lambda: examples.table_of(examples.offsets_by(buffer.strides))
      )
      return writer.offset(self._starts[buffer], examples.entry(table, lane), size)

    self._indexing.write_lane_by_lane(x, start_of, kind_in(buffer), size, may_write)


def define_by_load(
  cells: CellValues, cell: int, load: Callable[[], Lanes], buffer: ir.Buffer, may_repeat: bool
) -> None:
  """Loads the cell as late as it can. With `may_repeat`, it is loaded again whenever needed."""
  if buffer.is_result:  # It may be written again.
    cells.define(cell, load())
  elif may_repeat:
    cells.repeat_as_needed(cell, load)
  else:
    cells.defer(cell, load, ())


def kind_in(buffer: ir.Buffer) -> str:
  return "i8" if buffer.dtype.kind == "b" else kind_of(buffer.dtype)


def from_memory(writer: Writer, x: Lanes) -> Lanes:
  return writer.compare("icmp ne", x, writer.constant(0, "i8")) if x.kind == "i8" else x


def for_memory(writer: Writer, cells: CellValues, cell: int, buffer: ir.Buffer) -> Lanes:
  x = cells.get(cell, kind_of(buffer.dtype))
  return writer.convert("zext", x, "i8") if x.kind == MASK else x
