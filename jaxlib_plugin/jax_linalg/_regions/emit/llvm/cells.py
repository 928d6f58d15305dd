"""Keeps track of where each cell's value is: in a register, in scratch, or not yet computed.

Most cells are computed only when something needs them, so a chain of elementwise steps runs entry
by entry and stays in registers. A *barrier* is a loop, a branch or a call of the interpreter. Each
cell that is read after the next barrier goes to its place in scratch as soon as it is computed.
"""

from collections.abc import Callable, Iterable, Sequence

from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.text import BITS, MASK, Lanes, Writer, kind_of, vector_type
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.passes.allocate import Allocation

Compute = Callable[..., Lanes]  # It takes the values of some cells.


class Scratchpad:
  """The scratch memory of a pack. Its cells are laid out as kernels/regions/format.h says."""

  def __init__(self, writer: Writer, start: str, is_wide: bool) -> None:
    self.start = start
    self.lane_bytes = 8 if is_wide else 4
    self.cell_bytes = self.lane_bytes * writer.lanes
    self._writer = writer
    self._alignment = min(self.cell_bytes, 64)

  def address(self, place: int, start: str | None = None) -> str:
    return self._writer.offset(start or self.start, place, self.cell_bytes)

  def spare(self, examples: Examples) -> str:
    """The address of a place for one number, which nothing reads."""
    return examples.once("spare", lambda: examples.on_stack(8))

  def load(self, address: str, kind: str) -> Lanes:
    writer, lanes = self._writer, self._writer.lanes
    if kind == MASK:
      return writer.cast(
        self.load(address, f"i{8 * self.lane_bytes}" if lanes > 1 else "i32"), MASK
      )
    if BITS[kind] == 8 * self.lane_bytes or lanes == 1:
      return Lanes(writer.load(writer.types[kind], address, self._alignment), kind)
    twice = vector_type(kind, 2 * lanes)
    return Lanes(
      writer.shuffle(
        twice, writer.load(twice, address, self._alignment), "poison", range(0, 2 * lanes, 2)
      ),
      kind,
    )

  def store(self, address: str, x: Lanes) -> None:
    writer, lanes = self._writer, self._writer.lanes
    if x.kind == MASK or x.bits is not None:
      x = writer.cast(x, f"i{8 * self.lane_bytes}")
    # A narrow number stands twice in a wide cell. With one lane, nothing reads the second copy.
    if BITS[x.kind] == 8 * self.lane_bytes or lanes == 1:
      writer.store(writer.types[x.kind], x.text, address, self._alignment)
    else:
      twice = writer.shuffle(
        writer.types[x.kind], x.text, "poison", [i // 2 for i in range(2 * lanes)]
      )
      writer.store(vector_type(x.kind, 2 * lanes), twice, address, self._alignment)


class CellValues:
  """A cell of which nothing is known here is in scratch.

  Args:
    last_reads: for each cell, the number of the last instruction that reads it.

  Attributes:
    barrier: the number of the instruction that is the next barrier.
  """

  def __init__(
    self,
    writer: Writer,
    scratch: Scratchpad,
    program: Program,
    allocation: Allocation,
    last_reads: Sequence[int],
  ) -> None:
    self.barrier = 0
    self._writer, self._scratch, self._table = writer, scratch, program.cells
    self._places: list[int] = allocation.of_cell.tolist()
    self._last_reads = last_reads
    self._values: dict[int, Lanes] = {}
    self._unstored: set[int] = set()  # Those among them that are not in scratch.
    self._deferred: dict[int, tuple[Compute, Sequence[int]]] = {}
    self._repeatable: dict[int, Compute] = {}  # Those that are cheaper to make again than to store.
    self._followers: dict[int, list[Callable[[Lanes], None]]] = {}
    # What deferred cells have yet to read from scratch: single places, and arrays by their range.
    self._awaited_cells: dict[int, set[int]] = {}  # Several cells may name one place.
    self._awaited_arrays: dict[range, list[int]] = {}

  def kind_of(self, cell: int) -> str:
    return kind_of(self._table.dtype_of(cell))

  def is_in_scratch(self, cell: int) -> bool:
    return not (cell in self._unstored or cell in self._deferred or cell in self._repeatable)

  def defer(
    self, cell: int, compute: Compute, operands: Sequence[int], reads: range | None = None
  ) -> None:
    """Notes how to compute a cell, and writes no code until something needs its value.

    Args:
      reads: the places of an array in scratch from which it loads.
    """
    self._deferred[cell] = compute, operands
    for operand in operands:
      if operand >= FIRST_VARIABLE and operand not in self._values and self.is_in_scratch(operand):
        self._awaited_cells.setdefault(self._places[operand], set()).add(operand)
    if reads:
      self._awaited_arrays.setdefault(reads, []).append(cell)

  def repeat_as_needed(self, cell: int, compute: Compute) -> None:
    """Has the cell computed anew at each use. Only `put_in_scratch` ever stores it."""
    self._repeatable[cell] = compute

  def when_computed(self, cell: int, follow: Callable[[Lanes], None]) -> None:
    """`follow` is called once: when the cell is next defined, or else by `catch_up`."""
    self._followers.setdefault(cell, []).append(follow)

  def catch_up(self, cell: int) -> None:
    x = self.get(cell)
    for follow in self._followers.pop(cell, ()):
      follow(x)

  def get(self, cell: int, kind: str | None = None) -> Lanes:
    if (x := self._values.get(cell)) is None:
      if cell in self._deferred:
        self._compute(cell)
      x = self._values.get(cell) or self._fetch(cell)
    return x if kind is None or x.kind == kind else self._writer.cast(x, kind)

  def _fetch(self, cell: int) -> Lanes:
    if cell < FIRST_VARIABLE:
      x = self._writer.constant(int(self._table.bits[cell]), "i64")
    elif cell in self._repeatable:
      return self._repeatable[cell]()
    else:
      x = self._scratch.load(self._scratch.address(self._places[cell]), self.kind_of(cell))
    self._values[cell] = x
    return x

  def _compute(self, wanted: int) -> None:
    """Depth first. A chain may be longer than Python could recurse."""
    stack = [wanted]
    while stack:
      if (deferred := self._deferred.get(cell := stack[-1])) is None:
        stack.pop()
      elif missing := [operand for operand in deferred[1] if operand in self._deferred]:
        stack += reversed(missing)
      else:
        x = deferred[0](*map(self.get, deferred[1]))
        del self._deferred[cell]
        self.define(cell, x)

  def define(self, cell: int, x: Lanes) -> None:
    self._values[cell] = x
    self._unstored.add(cell)
    if self._last_reads[cell] >= self.barrier:
      self.put_in_scratch(cell)
    for follow in self._followers.pop(cell, ()):
      follow(x)
    self._writer.end_long_block()

  def keep_in_register(self, cell: int, x: Lanes) -> None:
    """For a carried cell, within a loop that has no barrier."""
    self._values[cell] = x
    self._unstored.add(cell)

  def put_in_scratch(self, cell: int) -> int:
    """Returns the cell's place."""
    place = self._places[cell]
    if cell in self._deferred:
      self._compute(cell)
    if not self.is_in_scratch(cell):
      self._unstored.discard(cell)
      self.store(place, self.get(cell))
    return place

  def store(self, place: int, x: Lanes) -> None:
    self.before_writing(range(place, place + 1))
    self._scratch.store(self._scratch.address(place), x)

  def store_in_place_of(self, cell: int, x: Lanes) -> None:
    self.store(self._places[cell], x)

  def before_writing(self, places: range) -> None:
    """Loads what these places hold for deferred cells."""
    awaited = self._awaited_cells
    for place in [
      x for x in (places if len(places) < len(awaited) else awaited) if x in awaited and x in places
    ]:
      for cell in sorted(awaited.pop(place)):
        self.get(cell)
    for array in [
      x for x in self._awaited_arrays if x.start < places.stop and places.start < x.stop
    ]:
      self._load_all(self._awaited_arrays.pop(array, ()))

  def _load_all(self, cells: Iterable[int]) -> None:
    for cell in cells:
      if cell in self._deferred:
        self._compute(cell)

  def finish_deferred(self) -> None:
    """Leaves all in scratch that is needed after the barrier."""
    self._load_all([cell for cell in self._deferred if self._last_reads[cell] >= self.barrier])

  def reach_barrier(self) -> None:
    self.finish_deferred()
    self.forget()

  def forget(self) -> None:
    """Drops all values in registers, so that later code loads them from scratch."""
    for known in (
      self._values,
      self._unstored,
      self._deferred,
      self._awaited_cells,
      self._awaited_arrays,
    ):
      known.clear()
