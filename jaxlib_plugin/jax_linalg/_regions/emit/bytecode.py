"""Writes a program as the list of integers that kernels/regions/format.h describes."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from jax_linalg._regions import format
from jax_linalg._regions.emit.lone_kernel import LoneKernel
from jax_linalg._regions.format import CELL_STEP, record, records
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import UINT32, Program
from jax_linalg._regions.passes.allocate import Allocation
from jax_linalg._regions.passes.blocks import matrix_strides

# Where some words start and end, counted from the first instruction.
Span = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Schedule:
  """What the handler needs to share a batch among threads.

  Attributes:
    group_size: how many examples add to one row of each sum.
    pack_cycles: roughly how long a pack takes.
  """

  group_size: int
  pack_cycles: float

  def group_count(self, batch: int) -> int:
    return -(-batch // self.group_size)


@dataclasses.dataclass(frozen=True)
class Bytecode:
  """An encoded program, with what the code generator needs to know of it.

  Attributes:
    buffers: the operands, and then the results.
    spans: that of each instruction, and those of the copies that go with a loop or a switch: its
      `(loop, "start")`, its `(loop, "next")` and each `(switch, number of a branch)`.
  """

  words: np.ndarray
  buffers: Sequence[ir.Buffer]
  spans: dict[Hashable, Span]


def encode(program: Program, allocation: Allocation, schedule: Schedule) -> Bytecode:
  buffers = [*program.operands(), *program.results]
  writer = _Writer(allocation, buffers)
  writer.write_body(program.instructions, step=None)
  constants = program.cells.bits[allocation.constants]
  words = [
    _header(program, allocation.size, schedule, buffers, list(writer.kernels)),
    [len(constants)],
    records("Constant", low=constants & 0xFFFFFFFF, high=constants >> 32),
    *writer.pieces,
  ]
  return Bytecode(_as_int32(words), buffers, writer.spans)


def encode_lone_kernel(program: Program, lone: LoneKernel, schedule: Schedule) -> Bytecode:
  buffers = [*lone.operands, *program.results]
  words = [_header(program, 0, schedule, buffers, [lone.call]), [0], record("OnBuffers", kernel=0)]
  return Bytecode(_as_int32(words), buffers, {})


def encode_buffers(program: Program, schedule: Schedule) -> Bytecode:
  """For a GPU's generated kernel, whose handler needs only to check the buffers."""
  buffers = [*program.operands(), *program.results]
  return Bytecode(_as_int32([_header(program, 0, schedule, buffers, []), [0]]), buffers, {})


def numbers_in(buffer: ir.Buffer, groups: int) -> int:
  """The size of a buffer in XLA's memory. If it holds sums, that is a row for each group."""
  return buffer.size * {"none": 1, "plain": groups, "with errors": 2 * groups}[buffer.sums]


def _as_int32(pieces: Iterable[Any]) -> np.ndarray:
  words = np.concatenate(list(pieces), dtype=np.int64, casting="unsafe").astype(np.int32)
  words.flags.writeable = False
  return words


def _header(
  program: Program,
  cell_count: int,
  schedule: Schedule,
  buffers: Sequence[ir.Buffer],
  kernels: Sequence[ir.KernelCall],
) -> list[int]:
  has_sums = any(buffer.sums != "none" for buffer in buffers)
  words = record(
    "Header",
    version=format.VERSION,
    is_wide=program.is_wide(),
    cell_count=cell_count,
    pack_cycles=min(schedule.pack_cycles, 2**31 - 1),
    group_size=schedule.group_size * has_sums,
  )
  words += [*_counted([size] for size in program.batch_shape), len(buffers) - len(program.results)]
  groups = schedule.group_count(program.batch)
  words += _counted([*_buffer_words(buffer, groups), *buffer.strides] for buffer in buffers)
  return words + _counted(map(_kernel_words, kernels))


def _buffer_words(buffer: ir.Buffer, groups: int) -> list[int]:
  size, sums = numbers_in(buffer, groups), format.SUMS[buffer.sums]
  return record("Buffer", number_bytes=buffer.dtype.itemsize, size=size, sums=sums)


def _counted(items: Iterable[Sequence[int]]) -> list[int]:
  listed = list(items)
  return [len(listed), *(word for item in listed for word in item)]


def _text(text: str) -> list[int]:
  return _counted([byte] for byte in text.encode())


def _kernel_words(call: ir.KernelCall) -> list[int]:
  words = _text(call.name) + _counted([*_text(name), value] for name, value in call.flags)
  for arrays in call.operands, call.results:
    words += _counted([format.dtype_code(dtype), len(shape), *shape] for dtype, shape in arrays)
  return words


class _Writer:
  def __init__(self, allocation: Allocation, buffers: Sequence[ir.Buffer]) -> None:
    self.pieces: list[Any] = []
    self.kernels: dict[ir.KernelCall, int] = {}
    self.spans: dict[Hashable, Span] = {}
    self._allocation = allocation
    self._words = allocation.of_cell * CELL_STEP  # The word that names each cell.
    self._buffer_numbers = {buffer: number for number, buffer in enumerate(buffers)}
    self._length = 0

  def _emit(self, name: str, *tails: Any, **fields: Any) -> None:
    pieces: list[Any] = [record(name, **fields), *map(np.ravel, tails)]
    for piece in pieces:
      self.pieces.append(piece)
      self._length += len(piece)

  def _first(self, results: Cells) -> int:
    return int(self._words[results.flat[0]]) if results.size else 0

  def write_body(self, body: Sequence[ir.Instruction], step: int | None) -> None:
    """`step` is the cell that holds the step of the enclosing loop, if there is one."""
    for x in body:
      begin = self._length
      if x not in self._allocation.without_code:
        self._write(x, step)
      self.spans[x] = begin, self._length

  def _write(self, x: ir.Instruction, step: int | None) -> None:
    match x:
      case ir.Map():
        self._map(x.operation, x.dtype, self._words[x.operands], self._first(x.results))
      case ir.Sum():
        name, (count, terms) = "Sum" if x.terms.ndim == 2 else "SumOfProducts", x.terms.shape[:2]
        fields = {"type": format.type_code(x.dtype), "to": self._first(x.results)}
        self._emit(name, self._words[x.terms], count=count, terms=terms, **fields)
      case ir.Product():
        self._product(x)
      case ir.Kernel():
        number = self.kernels.setdefault(x.call, len(self.kernels))
        for i, operands in enumerate(x.operands):
          starts = [self._first(cells[i]) for cells in x.outputs()]
          self._emit("Kernel", self._words[operands], starts, kernel=number)
      case ir.Collect():
        self._copy(self._words[x.cells], self._allocation.of_array[x.array] * CELL_STEP)
      case ir.Read(array=ir.Buffer() as buffer):
        self._read_buffer(x, self._buffer_numbers[buffer], step)
      case ir.Write(array=ir.Buffer() as buffer):
        self._write_buffer(x, self._buffer_numbers[buffer], step)
      case ir.Read():
        self._read_scratch(x, step)
      case ir.Write():
        self._write_scratch(x, step)
      case ir.ExampleIndex():
        self._emit("ExampleIndex", axis=x.axis, to=self._first(x.results))
      case ir.BreakUnless():
        self._emit("BreakUnless", cell=self._words[x.condition])
      case ir.Loop():
        self._loop(x)
      case ir.Switch():
        self._switch(x, step)

  def _map(self, operation: str, dtype: np.dtype, operands: np.ndarray, to: int) -> None:
    count = operands.shape[1]
    fields = {"function": format.function_code(operation, dtype), "count": count, "to": to}
    distances = operands[:, 1:] - operands[:, :-1]
    if count > 2 and (distances == distances[:, :1]).all():
      self._emit(
        "StridedMap", records("Walk", first=operands[:, 0], distance=distances[:, 0]), **fields
      )
    else:
      self._emit("Map", operands.T, **fields)

  def _copy(self, source: np.ndarray, to: int) -> None:
    if len(source):
      self._map("copy", UINT32, source[None], to)

  def _product(self, x: ir.Product) -> None:
    a, b = (matrix_strides(self._allocation.of_cell[cells]) for cells in (x.a, x.b))
    assert a and b
    count, rows, depth, _ = x.a.shape
    self._emit(
      "Product",
      records("Factors", a=self._words[x.a[:, 0, 0, 0]], b=self._words[x.b[:, 0, 0, 0]]),
      dtype=format.dtype_code(x.dtype),
      count=count,
      rows=rows,
      depth=depth,
      columns=x.b.shape[2],
      to=self._first(x.results),
      a_down=a[0],
      a_across=a[1],
      b_down=b[0],
      b_across=b[1],
    )

  def _indices(self, positions: ir.Positions) -> np.ndarray:
    return self._words[0 if positions.is_static else positions.indices]

  def _give_step(self, positions: ir.Positions, step: int | None) -> None:
    """Has the next load or store move with the index of its positions."""
    if not positions.is_static and positions.indices[0] != step:
      self._emit("AtStep", cell=self._words[positions.indices[0]], last=positions.limit - 1)

  def _read_buffer(self, x: ir.Read, buffer: int, step: int | None) -> None:
    positions, to = x.positions, self._first(x.results)
    if positions.moves_as_one:
      self._give_step(positions, step)
      count, runs = _runs(positions.offsets)
      self._emit("Load", runs, buffer=buffer, stride=positions.stride, to=to, runs=count)
    else:
      entries = records("Position", offset=positions.offsets, index=self._indices(positions))
      self._emit(
        "Fetch", entries, buffer=buffer, stride=positions.stride, count=len(x.results), to=to
      )

  def _write_buffer(self, x: ir.Write, buffer: int, step: int | None) -> None:
    positions = x.positions
    if is_store(x):
      self._give_step(positions, step)
      order = np.argsort(positions.offsets, kind="stable")
      count, runs = _runs(positions.offsets[order])
      cells = self._words[x.cells[order]]
      self._emit("Store", runs, cells, buffer=buffer, stride=positions.stride, runs=count)
    else:
      fields = {"buffer": buffer, "stride": positions.stride, "count": len(x.cells), "adds": x.adds}
      self._emit("Deposit", self._updates(x), **fields)

  def _updates(self, x: ir.Write) -> np.ndarray:
    offsets, indices = x.positions.offsets, self._indices(x.positions)
    return records("Update", offset=offsets, index=indices, cell=self._words[x.cells])

  def _indexed_cells(self, x: ir.Read | ir.Write) -> dict[str, Any]:
    """The fields that Gather and Scatter have in common."""
    return {
      "type": format.type_code(x.dtype),
      "first": self._allocation.of_array[x.array] * CELL_STEP,
      "size": x.array.size,
      "stride": x.positions.stride,
      "lanes_alike": x.positions.is_uniform,
      "count": len(x.positions.offsets),
    }

  def _read_scratch(self, x: ir.Read, step: int | None) -> None:
    positions, to = x.positions, self._first(x.results)
    sources = (self._allocation.of_array[x.array] + positions.offsets) * CELL_STEP
    if positions.is_static:
      self._copy(sources, to)
    elif _follows(positions, step):
      walks = records("Walk", first=sources, distance=positions.stride * CELL_STEP)
      self._emit("Take", walks, count=len(sources), to=to)
    else:
      entries = records("Position", offset=positions.offsets, index=self._indices(positions))
      self._emit("Gather", entries, to=to, **self._indexed_cells(x))

  def _write_scratch(self, x: ir.Write, step: int | None) -> None:
    positions = x.positions
    to = (self._allocation.of_array[x.array] + positions.offsets[0]) * CELL_STEP
    if positions.is_static and _is_one_run(x):
      self._copy(self._words[x.cells], to)
    elif _is_put(x, step):
      self._emit("Put", self._words[x.cells], count=len(x.cells), to=to)
    else:
      self._emit("Scatter", self._updates(x), adds=x.adds, **self._indexed_cells(x))

  def _noted_copy(self, name: Hashable, source: Cells, results: Cells) -> None:
    begin = self._length
    self._copy(self._words[source], self._first(results))
    self.spans[name] = begin, self._length

  def _open(self, name: str, **fields: Any) -> tuple[list[int], int]:
    """Starts an instruction with a body. `_close` fills in its length."""
    self._emit(name, length=0, **fields)
    return self.pieces[-1], self._length

  def _close(self, name: str, head: list[int], begin: int) -> None:
    head[1 + format.LAYOUTS[name][1].index("length")] = self._length - begin

  def _loop(self, loop: ir.Loop) -> None:
    self._noted_copy((loop, "start"), loop.initial, loop.results)
    opened = self._open(
      "Loop", steps=-1 if loop.length is None else loop.length, counts_down=loop.reverse
    )
    if loop.step in loop.updated or any(loop.step in cells_needed(x, loop.step) for x in loop.body):
      self._emit("StepIndex", to=self._words[loop.step])
    self.write_body(loop.body, loop.step)
    self._noted_copy((loop, "next"), loop.updated, loop.results)
    self._close("Loop", *opened)

  def _switch(self, switch: ir.Switch, step: int | None) -> None:
    for number, branch in enumerate(switch.branches):
      opened = self._open("If", cell=self._words[switch.conditions[number]])
      self.write_body(branch, step)
      self._noted_copy((switch, number), switch.values[number], switch.results)
      self._close("If", *opened)


def cells_needed(x: ir.Instruction, step: int | None) -> Cells:
  """The cells that the interpreter reads for an instruction and its bodies.

  Many reads and writes follow the step of their loop without looking at its cell.
  """
  if isinstance(x, ir.Read) and _follows(x.positions, step):
    return ir.NO_CELLS
  if isinstance(x, ir.Write) and _follows(x.positions, step):
    needs_no_index = is_store(x) if isinstance(x.array, ir.Buffer) else _is_put(x, step)
    if needs_no_index:
      return x.cells
  return ir.all_cells_read([x])


def is_store(write: ir.Write) -> bool:
  """Whether a write to a buffer moves whole vectors, and not one example's number at a time."""
  assert isinstance(write.array, ir.Buffer)
  return write.positions.moves_as_one and (not write.adds or write.array.sums != "none")


def _follows(positions: ir.Positions, step: int | None) -> bool:
  """Whether the one index of the positions is the step of the enclosing loop."""
  return not positions.is_static and positions.moves_as_one and positions.indices[0] == step


def _is_one_run(write: ir.Write) -> bool:
  return not write.adds and bool((np.diff(write.positions.offsets) == 1).all())


def _is_put(write: ir.Write, step: int | None) -> bool:
  fills_rows = write.positions.stride == len(write.cells) and _is_one_run(write)
  return fills_rows and _follows(write.positions, step)


def _runs(offsets: np.ndarray) -> tuple[int, np.ndarray]:
  """How many runs of adjacent offsets there are, and their records."""
  starts = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 2) != 1)
  lengths = np.diff(starts, append=len(offsets))
  return len(starts), records("Run", offset=offsets[starts], length=lengths)
