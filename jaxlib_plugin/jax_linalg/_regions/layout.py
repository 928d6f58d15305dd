"""Writes each instruction as the words that kernels/regions/format.h describes.

An instruction's results are a *block* of adjacent cells. Until `allocation` has placed the blocks,
a word that names a cell holds its block and its index there.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jax_linalg._regions import interpreter
from jax_linalg._regions.allocation import BLOCK_SHIFT, CONSTANTS, Code, Nested
from jax_linalg._regions.instructions import (
  FIRST_VARIABLE,
  BreakUnless,
  Cells,
  Gather,
  Instruction,
  Kernel,
  KernelCall,
  Load,
  Loop,
  Map,
  MarkFirst,
  Positions,
  Product,
  Put,
  Scatter,
  Store,
  Sum,
  Switch,
  Take,
  cells_read,
  walk,
)
from jax_linalg._regions.symbols import INT32

Places = np.ndarray

_LONGEST_STRIDE = 1 << 24  # Places that are further apart lie in different blocks.
_LONGEST_MERGED_MAP = 8  # A longer one pays for its own dispatch.


@dataclasses.dataclass
class _ShortMap:
  """One that later maps of its function may join, if their operands are ready before it."""

  position: int  # In the code of its body.
  block: int


@dataclasses.dataclass
class _Body:
  code: Code = dataclasses.field(default_factory=list)
  copies: dict[bytes, Places] = dataclasses.field(default_factory=dict)
  short_maps: dict[int, _ShortMap] = dataclasses.field(default_factory=dict)
  is_loop: bool = False


class Layout:
  """Attributes: the code, the size of each block, the constants in order, and the kernels.

  Args:
    maps_go_in_order: whether a map gives its results one after another, and so may read them.
  """

  def __init__(
    self, instructions: Sequence[Instruction], cell_count: int, *, maps_go_in_order: bool
  ) -> None:
    self._maps_go_in_order = maps_go_in_order
    read = [np.ravel(cells) for own in walk(instructions) for cells in cells_read(own)]
    used = np.concatenate([[0], *read])
    self.constants = np.unique(used[used < FIRST_VARIABLE])
    self.block_sizes = [0, 0]  # No block is number 0, and that of the constants grows.
    self.kernels: dict[KernelCall, int] = {}
    self._depths = [0, 0]  # For each block, the body in which it is written.
    self._ready = [0, 0]  # And the first position there at which it may be read.
    self._places = np.zeros(cell_count, np.int64)
    self._places[self.constants] = (CONSTANTS << BLOCK_SHIFT) + np.arange(len(self.constants))
    self._bodies = [_Body()]
    self._write_all(instructions)
    self.code = self._bodies[0].code
    self.block_sizes[CONSTANTS] = len(self.constants)

  def _write_all(self, instructions: Sequence[Instruction]) -> None:
    for instruction in instructions:
      first_new = len(self.block_sizes)
      getattr(self, f"_write_{type(instruction).__name__.lower()}")(instruction)
      for block in range(first_new, len(self.block_sizes)):
        if self._depths[block] < len(self._bodies):
          self._ready[block] = len(self._bodies[self._depths[block]].code)

  def _emit(self, opcode: str, *words: Any, depth: int = -1) -> None:
    self._bodies[depth].code.append(_join(interpreter.OPCODES[opcode], *words))

  def _new_block(self, size: int, depth: int = -1) -> Places:
    self.block_sizes.append(size)
    self._depths.append(depth % len(self._bodies))
    self._ready.append(0)
    return (len(self.block_sizes) - 1 << BLOCK_SHIFT) + np.arange(size)

  def _define(self, results: Cells, depth: int = -1) -> Places:
    places = self._places[results.ravel()] = self._new_block(results.size, depth)
    return places

  def _outermost(self, *operands: Places) -> int:
    """The depth at which work on these is done. What no pass of a loop changes comes before it."""
    depth = len(self._bodies) - 1
    if self._bodies[depth].is_loop:
      blocks = {block for x in operands for block in set((x >> BLOCK_SHIFT).ravel().tolist())}
      written = max(self._depths[block] for block in blocks)
      while depth > written and self._bodies[depth].is_loop:
        depth -= 1
    return depth

  @contextlib.contextmanager
  def _nested(self, opcode: str, *words: Any) -> Iterator[None]:
    self._bodies.append(_Body(is_loop=opcode == "loop"))
    yield
    body = self._bodies.pop()
    head = _join(interpreter.OPCODES[opcode], *words)
    self._bodies[-1].code.append(Nested(head, body.code, body.is_loop))
    self._bodies[-1].short_maps.clear()

  def _map(self, operation: str, dtype: np.dtype, operands: Places, to: Places, depth: int) -> None:
    head = interpreter.function_code(operation, dtype), len(to), to[0]
    strides = operands[:, 1:] - operands[:, :-1]
    if len(to) > 2 and (strides == strides[:, :1]).all() and abs(strides).max() < _LONGEST_STRIDE:
      walks = np.stack([operands[:, 0], strides[:, 0] * interpreter.CELL_STEP], 1)
      self._emit("strided_map", *head, walks, depth=depth)
    else:
      self._emit("map", *head, operands.T, depth=depth)

  def _copy(self, source: Places, to: Places, depth: int = -1) -> None:
    if len(to):
      self._map("copy", INT32, source.reshape(1, -1), to, depth)

  def _adjacent(self, cells: Cells) -> Places:
    """The places of these cells, or of a copy of them, in one ascending run."""
    places = self._places[cells]
    if (np.diff(places.ravel()) == 1).all():
      return places
    key = cells.tobytes()
    copy = next((body.copies[key] for body in self._bodies if key in body.copies), None)
    if copy is None and (cells < FIRST_VARIABLE).all():
      copy = (CONSTANTS << BLOCK_SHIFT) + len(self.constants) + np.arange(cells.size)
      self.constants = np.concatenate([self.constants, cells.ravel()])
      self._bodies[0].copies[key] = copy
    elif copy is None:
      depth = self._outermost(places)
      copy = self._bodies[depth].copies[key] = self._new_block(cells.size, depth)
      self._copy(places, copy, depth)
    return copy.reshape(cells.shape)

  def _write_map(self, own: Map) -> None:
    operands = self._places[own.operands]
    depth = self._outermost(operands)
    if len(own.results) > _LONGEST_MERGED_MAP:
      self._map(own.operation, own.dtype, operands, self._define(own.results, depth), depth)
      return
    body, function = self._bodies[depth], interpreter.function_code(own.operation, own.dtype)
    earlier = body.short_maps.get(function)
    if earlier and all(
      (block == earlier.block and self._maps_go_in_order)
      or self._depths[block] < depth
      or self._ready[block] <= earlier.position
      for block in set((operands >> BLOCK_SHIFT).ravel().tolist())
    ):
      self._join_map(body.code, earlier, operands, own.results)
    else:
      body.short_maps[function] = _ShortMap(len(body.code), len(self.block_sizes))
      first = self._define(own.results, depth)[0]
      self._emit("map", function, len(own.results), first, operands.T, depth=depth)

  def _join_map(self, code: Code, earlier: _ShortMap, operands: Places, results: Cells) -> None:
    size = self.block_sizes[earlier.block]
    self._places[results] = (earlier.block << BLOCK_SHIFT) + size + np.arange(len(results))
    self.block_sizes[earlier.block] += len(results)
    words = code[earlier.position] = _join(code[earlier.position], operands.T)
    words[2] += len(results)  # After the opcode and the function.

  def _write_sum(self, own: Sum) -> None:
    terms = self._places[own.terms]
    depth = self._outermost(terms)
    first = self._define(own.results, depth)[0]
    opcode = "sum" if terms.ndim == 2 else "sum_of_products"
    self._emit(
      opcode, interpreter.type_code(own.dtype), *terms.shape[:2], first, terms, depth=depth
    )

  def _write_product(self, own: Product) -> None:
    (a, *a_strides), (b, *b_strides) = self._as_matrices(own.a), self._as_matrices(own.b)
    depth = self._outermost(a, b)
    count, rows, inner, _ = own.a.shape
    head = interpreter.dtype_code(own.dtype), count, rows, inner, own.b.shape[2]
    first = self._define(own.results, depth)[0]
    self._emit("product", *head, first, a_strides, b_strides, np.stack([a, b], 1), depth=depth)

  def _as_matrices(self, cells: Cells) -> tuple[Places, int, int]:
    """Where each matrix starts, and how many entries lie between rows and between columns."""
    places, (count, rows, columns, parts) = self._places[cells], cells.shape
    starts = places[:, 0, 0, 0]
    down = (places[0, min(1, rows - 1), 0, 0] - starts[0]) // parts
    across = (places[0, 0, min(1, columns - 1), 0] - starts[0]) // parts
    matrix, i, j, part = np.ix_(*map(range, (count, rows, columns, parts)))
    is_strided = (places == starts[matrix] + (i * down + j * across) * parts + part).all()
    if is_strided and max(abs(down), abs(across)) < _LONGEST_STRIDE:
      return starts, down, across
    return self._adjacent(cells)[:, 0, 0, 0], columns, 1

  def _write_kernel(self, own: Kernel) -> None:
    number = self.kernels.setdefault(own.call, len(self.kernels))
    operands = [self._places[cells] for cells in own.operands]
    depth = self._outermost(*operands)
    outputs = [self._define(cells, depth) for cells in own.outputs]
    count = len(own.outputs[0])
    for i in range(count):
      starts = [places[i * len(places) // count] if len(places) else 0 for places in outputs]
      self._emit("kernel", number, *(places[i] for places in operands), starts, depth=depth)

  def _write_load(self, own: Load) -> None:
    self._emit("load", own.buffer, own.stride, self._define(own.results)[0], *_runs(own.offsets))

  def _write_store(self, own: Store) -> None:
    self._emit("store", own.buffer, own.stride, *_runs(own.offsets), self._places[own.cells])

  def _entries(self, positions: Positions, *more: Places) -> np.ndarray:
    return np.stack([positions.offsets, self._places[positions.indices], *more], 1)

  def _write_gather(self, own: Gather) -> None:
    positions, entries = own.positions, self._entries(own.positions)
    if isinstance(own.source, int):
      first = self._define(own.results)[0]
      self._emit("fetch", own.source, positions.stride, len(entries), first, entries)
    else:
      source = self._adjacent(own.source)
      head = interpreter.type_code(own.dtype), source[0], len(source), positions.stride
      first = self._define(own.results)[0]
      self._emit("gather", *head, positions.is_shared, len(entries), first, entries)

  def _write_scatter(self, own: Scatter) -> None:
    positions, target = own.positions, self._define(own.results)
    self._copy(self._places[own.initial], target)
    head = interpreter.type_code(own.dtype), target[0], len(target), positions.stride
    entries = self._entries(positions, self._places[own.updates])
    self._emit("scatter", *head, positions.is_shared, len(entries), own.mode == "add", entries)

  def _write_take(self, own: Take) -> None:
    rows = self._places[own.rows]
    strides = np.diff(rows, axis=0)
    if (strides != strides[0]).any() or abs(strides).max() >= _LONGEST_STRIDE:
      rows = self._adjacent(own.rows)
    walks = np.stack([rows[0], (rows[1] - rows[0]) * interpreter.CELL_STEP], 1)
    self._emit("take", len(walks), self._define(own.results)[0], walks)

  def _write_put(self, own: Put) -> None:
    first = self._define(own.results, depth=-2)[0]
    self._bodies[-2].code.append(Nested.reserving(first))
    self._emit("put", len(own.cells), first, self._places[own.cells])

  def _write_markfirst(self, own: MarkFirst) -> None:
    self._emit("mark_first", self._define(own.results)[0])

  def _write_breakunless(self, own: BreakUnless) -> None:
    self._emit("break_unless", self._places[own.condition])
    self._bodies[-1].short_maps.clear()

  def _write_loop(self, own: Loop) -> None:
    changes = (own.updated != own.results) & (own.updated != own.initial)
    self._places[own.results[~changes]] = self._places[own.initial[~changes]]
    state = self._define(own.results[changes])
    block = len(self.block_sizes) - 1
    self._copy(self._places[own.initial[changes]], state)
    with self._nested("loop", -1 if own.length is None else own.length, own.reverse):
      self._depths[block] += 1
      self._write_all(own.body)
      updated = self._places[own.updated[changes]]
      may_be_overwritten = updated < state if self._maps_go_in_order else updated != state
      if ((updated >> BLOCK_SHIFT == block) & may_be_overwritten).any():
        held = self._new_block(len(state))
        self._copy(updated, held)
        updated = held
      self._copy(updated, state)
      self._depths[block] -= 1

  def _write_switch(self, own: Switch) -> None:
    results = self._define(own.results)
    self._bodies[-1].code.append(Nested.reserving(results[0]))
    for condition, body, values in zip(own.conditions, own.bodies, own.values, strict=True):
      with self._nested("if", self._places[condition]):
        self._write_all(body)
        self._copy(self._places[values], results)


def _join(*words: Any) -> np.ndarray:
  return np.concatenate([np.ravel(own) for own in words], dtype=np.int64, casting="unsafe")


def _runs(offsets: np.ndarray) -> tuple[int, np.ndarray]:
  """How many runs of adjacent offsets there are, and the start and the length of each."""
  starts = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 2) != 1)
  return len(starts), np.stack([offsets[starts], np.diff(starts, append=len(offsets))], 1)
