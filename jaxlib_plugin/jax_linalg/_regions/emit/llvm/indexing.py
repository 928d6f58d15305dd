"""Reads and writes of arrays in scratch, and those at places that differ from lane to lane."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from jax_linalg._regions.emit.llvm.cells import CellValues, Scratchpad
from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.text import BITS, INDEX, MASK, Lanes, Writer, kind_of, suffix
from jax_linalg._regions.ir import instructions as ir


def by_index(positions: ir.Positions) -> Iterator[tuple[int | None, np.ndarray]]:
  """Groups positions by their index: yields its cell (None if static) and their numbers."""
  if positions.is_static:
    yield None, np.arange(len(positions.offsets))
    return
  order = np.lexsort((positions.offsets, positions.indices))
  indices, firsts = np.unique(positions.indices[order], return_index=True)
  yield from zip(indices.tolist(), np.split(order, firsts[1:]), strict=True)


class Indexing:
  """Writes the code that reads and writes arrays by an index.

  Attributes:
    steps: for the cell of each open loop's step, that step as an i64.
  """

  def __init__(
    self,
    writer: Writer,
    scratch: Scratchpad,
    cells: CellValues,
    examples: Examples,
    starts: Mapping[ir.Array, int],
  ) -> None:
    self.steps: dict[int, str] = {}
    self._writer, self._scratch, self._cells, self._examples = writer, scratch, cells, examples
    self._starts = starts

  def uniform(self, index: int) -> str:
    """An index that all lanes have, as an i64."""
    writer = self._writer
    return self.steps.get(index) or writer.emit(
      f"sext i32 {writer.first_lane(self._cells.get(index, INDEX))} to i64"
    )

  def places_of(self, array: ir.Array) -> range:
    return range(self._starts[array], self._starts[array] + array.size)

  def _moved(self, positions: ir.Positions, index: int | None) -> str:
    """The start of scratch, moved by an index that all lanes have."""
    if index is None:
      return self._scratch.start
    return self._writer.offset(
      self._scratch.start, self.uniform(index), positions.stride * self._scratch.cell_bytes
    )

  def read(self, x: ir.Read) -> None:
    positions, places = x.positions, self.places_of(x.array)
    for index, picked in by_index(positions):
      pairs = zip(
        x.results[picked].tolist(), (positions.offsets[picked] + places.start).tolist(), strict=True
      )
      if index is None or positions.is_uniform or self._writer.lanes == 1:
        load = functools.partial(self._load, self._moved(positions, index))
      else:
        load = functools.partial(self._load_by_lane, self._lanes_of(index, positions.stride))
      for cell, place in pairs:
        self._cells.defer(
          cell, functools.partial(load, place, self._cells.kind_of(cell)), (), reads=places
        )

  def _load(self, start: str, place: int, kind: str) -> Lanes:
    return self._scratch.load(self._scratch.address(place, start), kind)

  def _lanes_of(self, index: int, stride: int) -> Lanes:
    """Where each lane's index points in scratch, counted in the bytes that a lane has of a cell."""
    writer = self._writer
    cells = writer.binary(
      "mul", self._cells.get(index, INDEX), writer.constant(stride * writer.lanes % 2**32, INDEX)
    )
    return writer.binary("add", cells, writer.counting(range(writer.lanes)))

  def _load_by_lane(self, lanes: Lanes, place: int, kind: str) -> Lanes:
    gathered = self.gather(
      self._scratch.address(place), lanes, INDEX if kind == MASK else kind, self._scratch.lane_bytes
    )
    return self._writer.cast(gathered, kind)

  def gather(self, start: str, indices: Lanes, kind: str, unit_bytes: int | None = None) -> Lanes:
    writer, size = self._writer, BITS[kind] // 8
    pointers = writer.emit(
      f"getelementptr [{unit_bytes or size} x i8], ptr {start}, {writer.typed(indices)}"
    )
    arguments = (
      (f"<{writer.lanes} x ptr>", pointers),
      ("i32", str(size)),
      (writer.types[MASK], writer.constant(1, MASK).text),
    )
    name = f"llvm.masked.gather.{suffix(kind, writer.lanes)}.v{writer.lanes}p0"
    return Lanes(
      writer.call(writer.types[kind], name, *arguments, (writer.types[kind], "poison")), kind
    )

  def store_when_computed(self, x: ir.Write) -> None:
    """For the write that fills a row of what a loop stacks. `finish_row` must follow."""
    start = self._moved(x.positions, int(x.positions.indices[0]))
    for cell, place in zip(
      x.cells.tolist(), (x.positions.offsets + self._starts[x.array]).tolist(), strict=True
    ):
      self._cells.when_computed(cell, functools.partial(self._store, start, place))

  def finish_row(self, x: ir.Write) -> None:
    for cell in x.cells.tolist():
      self._cells.catch_up(cell)

  def _store(self, start: str, place: int, x: Lanes) -> None:
    self._scratch.store(self._scratch.address(place, start), x)

  def write(self, x: ir.Write) -> None:
    writer, scratch, positions, places = (
      self._writer,
      self._scratch,
      x.positions,
      self.places_of(x.array),
    )
    self._cells.before_writing(places)
    if not positions.is_uniform:
      first = scratch.address(places.start)
      kind = INDEX if x.dtype.kind == "b" else kind_of(x.dtype)
      self.write_lane_by_lane(
        x, lambda lane: writer.offset(first, lane, scratch.lane_bytes), kind, scratch.cell_bytes
      )
      return
    indices = [None] * len(x.cells) if positions.is_static else positions.indices.tolist()
    moved = {index: self._moved(positions, index) for index in dict.fromkeys(indices)}
    for cell, index, offset in zip(
      x.cells.tolist(), indices, positions.offsets.tolist(), strict=True
    ):
      value, address = self._cells.get(cell), scratch.address(places.start + offset, moved[index])
      if x.adds:
        old = scratch.load(address, kind_of(x.dtype))
        value = writer.binary(
          "fadd" if x.dtype.kind == "f" else "add", old, writer.cast(value, old.kind)
        )
      scratch.store(address, value)

  def write_lane_by_lane(
    self,
    x: ir.Write,
    start_of: Callable[[int | str], str],
    kind: str,
    unit_bytes: int,
    may_write: Lanes | None = None,
  ) -> None:
    """Each lane makes its updates in order. One that is dropped goes to a spare place.

    Args:
      start_of: gives the address from which a lane's places count.
      kind: that of a number in the array.
    """
    writer, examples, positions = self._writer, self._examples, x.positions
    is_in_scratch, size = isinstance(x.array, ir.Scratch), BITS[kind] // 8
    number_in = self._lane_reader([*x.cells.tolist(), *positions.indices.tolist()])
    spare = self._scratch.spare(examples)
    allowed = examples.table_of(writer.cast(may_write, INDEX)) if may_write else None
    guard = writer.only_if(writer.any(may_write)) if may_write else contextlib.nullcontext()
    with guard, examples.each_lane(only_examples=not is_in_scratch) as lane:
      start = start_of(lane)
      is_allowed = allowed and writer.emit(f"icmp ne i64 {examples.entry(allowed, lane)}, 0")

      @functools.cache
      def moved(index: int | None) -> tuple[str, str | None]:
        if index is None:
          return start, is_allowed
        number = writer.emit(f"sext i32 {number_in(index, INDEX, lane)} to i64")
        is_kept = writer.emit(f"icmp sge i64 {number}, 0") if positions.may_drop else is_allowed
        return writer.offset(start, number, positions.stride * unit_bytes), is_kept

      indices = [None] * len(x.cells) if positions.is_static else positions.indices.tolist()
      for cell, index, offset in zip(
        x.cells.tolist(), indices, positions.offsets.tolist(), strict=True
      ):
        base, is_kept = moved(index)
        address, value = (
          writer.offset(base, offset, unit_bytes),
          number_in(cell, INDEX if kind == "i8" else kind, lane),
        )
        address = (
          writer.emit(f"select i1 {is_kept}, ptr {address}, ptr {spare}") if is_kept else address
        )
        if kind == "i8":
          value = writer.emit(f"trunc i32 {writer.emit(f'and i32 {value}, 1')} to i8")
        if x.adds:
          add = "fadd" if x.dtype.kind == "f" else "add"
          value = writer.emit(f"{add} {kind} {writer.load(kind, address, size)}, {value}")
        for copy in range(self._scratch.lane_bytes // size if is_in_scratch else 1):
          writer.store(kind, value, writer.offset(address, copy, size), size)

  def _lane_reader(self, cells: list[int]) -> Callable[[int, str, int | str], str]:
    """Computes the cells. The result gives one lane's number in any of them, as some kind."""
    writer, scratch = self._writer, self._scratch
    if writer.lanes == 1:
      values = {cell: self._cells.get(cell) for cell in cells}
      return lambda cell, kind, lane: writer.cast(values[cell], kind).text
    places = {cell: self._cells.put_in_scratch(cell) for cell in cells}
    start_of = functools.cache(lambda lane: writer.offset(scratch.start, lane, scratch.lane_bytes))
    return lambda cell, kind, lane: writer.load(
      kind, scratch.address(places[cell], start_of(lane)), BITS[kind] // 8
    )
