"""Writes instructions, and leaves out those whose results are constant or already at hand."""

import collections
import contextlib
import math
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from jax_linalg._regions import interpreter
from jax_linalg._regions.instructions import (
  FIRST_VARIABLE,
  Buffer,
  Cells,
  Instruction,
  Load,
  Map,
)

_ALL_ONES = 2**64 - 1
_UNKNOWN = -1
_MOST_NAMED_CELLS = 1 << 24  # Before they share scratch. It bounds the memory that compiling takes.


class TooLarge(Exception):
  """The region needs more scratch memory than it may have, or more than a launch can pass."""


class Builder:
  """A constant is 64 bits, in which a narrower value stands twice and truth is all ones."""

  def __init__(self, platform: str) -> None:
    self._platform = platform
    self.instructions: list[Instruction] = []  # Those of the innermost open body.
    self.buffers: list[Buffer] = []
    self.cell_count = FIRST_VARIABLE
    self.bits = np.zeros(FIRST_VARIABLE, np.uint64)  # Of each constant.
    self._constants = {0: 0}
    self._true = self._constant_of(_ALL_ONES)
    self._computed: collections.ChainMap[object, Cells] = collections.ChainMap()
    self._loads: list[Load] = []
    self._index_limits: dict[int, int] = {}

  def new_cells(self, *shape: int) -> Cells:
    first = self.cell_count
    self.cell_count += math.prod(shape)
    if self.cell_count > _MOST_NAMED_CELLS:
      raise TooLarge
    return np.arange(first, self.cell_count).reshape(shape)

  def emit(self, instruction: Instruction) -> None:
    self.instructions.append(instruction)

  @contextlib.contextmanager
  def body(self) -> Iterator[list[Instruction]]:
    """Collects the instructions of a loop or a branch, whose results last only within it."""
    outer, self.instructions = self.instructions, []
    self._computed = self._computed.new_child()
    yield self.instructions
    self.instructions, self._computed = outer, self._computed.parents

  def load(self, buffer: Buffer, offsets: np.ndarray) -> Cells:
    """Adds an operand, of which an example has the entries at these ascending offsets."""
    load = Load(len(self.buffers), offsets.ravel(), self.new_cells(offsets.size))
    self.buffers.append(buffer)
    self.emit(load)
    if offsets.size:
      self._loads.append(load)
    return load.results.reshape(offsets.shape)

  def load_step(self, buffer: Buffer, offsets: np.ndarray, stride: int) -> Cells:
    """Likewise in a loop, each of whose steps moves the offsets by the stride."""
    load = Load(len(self.buffers), offsets.ravel(), self.new_cells(offsets.size), stride)
    self.buffers.append(buffer)
    self.emit(load)
    return load.results.reshape(offsets.shape)

  def origin(self, cells: Cells) -> tuple[int, np.ndarray] | None:
    """The buffer that these cells were loaded from and their offsets, if there is one."""
    least, most = cells.min(), cells.max()
    for load in self._loads:
      if load.results[0] <= least and most <= load.results[-1]:
        return load.buffer, load.offsets[cells - load.results[0]]
    return None

  def constants(self, values: np.ndarray) -> Cells:
    if values.dtype.kind == "b":
      return np.where(values, self._true, 0)
    bits = np.array(values).view(f"u{values.itemsize}").astype(np.uint64)
    return self._cells_of(bits | bits << np.uint64(32) if values.itemsize == 4 else bits)

  def values(self, constants: Cells, dtype: np.dtype) -> np.ndarray:
    bits = np.asarray(self.bits[constants])
    return bits != 0 if dtype.kind == "b" else bits.astype(f"u{dtype.itemsize}").view(dtype)

  def note_indices(self, cells: Cells, limit: int) -> None:
    """Records that these integers lie in [0, limit), which spares them every check of range."""
    self._index_limits.update(dict.fromkeys(cells.ravel().tolist(), limit))

  def index_limit(self, cells: Cells) -> float:
    if not self._index_limits:
      return math.inf
    limits = (self._index_limits.get(cell, math.inf) for cell in cells.ravel().tolist())
    return max(limits, default=0)

  def apply(self, operation: str, dtype: np.dtype, *operands: Cells) -> Cells:
    """An operation of the interpreter on operands of `dtype`, which broadcast."""
    shape = np.broadcast_shapes(*(cells.shape for cells in operands))
    table = np.empty((len(operands), *shape), np.int64)
    for i, cells in enumerate(operands):
      table[i] = cells
    table = table.reshape(len(operands), -1)
    key = (operation, dtype, table.tobytes())
    return self.once(key, lambda: self._compute(operation, dtype, table)).reshape(shape)

  def once(self, key: Hashable, compute: Callable[[], Cells]) -> Cells:
    """The cells that `compute` gives, or gave for this key in this body or one around it."""
    if (results := self._computed.get(key)) is None:
      results = self._computed[key] = compute()
    return results

  def _compute(self, operation: str, dtype: np.dtype, operands: Cells) -> Cells:
    results = np.full(operands.shape[1], _UNKNOWN)
    is_constant = operands < FIRST_VARIABLE
    if is_constant.any():
      if (folds := is_constant.all(0)).any():
        known = self.bits[operands[:, folds]]
        results[folds] = self._cells_of(
          interpreter.evaluate(self._platform, operation, dtype, known)
        )
      for applies, value in self._identities(operation, dtype, operands):
        results = np.where(applies & ~folds, value, results)
    if operation == "select":
      results = np.where(operands[1] == operands[2], operands[1], results)
    if (remaining := results == _UNKNOWN).any():
      distinct, places = _distinct_columns(operands[:, remaining])
      instruction = Map(operation, dtype, distinct, self.new_cells(distinct.shape[1]))
      self.emit(instruction)
      results[remaining] = instruction.results[places]
    return results

  def _identities(
    self, operation: str, dtype: np.dtype, operands: Cells
  ) -> Sequence[tuple[np.ndarray, Cells | int]]:
    """Where a constant operand decides the result, also for NaN, infinities and signed zeros."""
    if operation == "select":
      mask, if_true, if_false = operands
      return [(mask == self._true, if_true), (mask == 0, if_false)]
    if operation not in ("add", "subtract", "multiply", "divide", "and", "or"):
      return []
    x, y = operands
    if operation in ("multiply", "divide"):
      one = self.constants(np.ones((), dtype))
      return [(y == one, x), ((x == one) & (operation == "multiply"), y)]
    if operation == "subtract":
      return [(y == 0, x)]
    if operation == "add":
      minus_zero = self.constants(np.array(-0.0).astype(dtype))
      return [(y == minus_zero, x), (x == minus_zero, y)]
    neutral, decisive = (self._true, 0) if operation == "and" else (0, self._true)
    return [(y == neutral, x), (x == neutral, y), ((x == decisive) | (y == decisive), decisive)]

  def _cells_of(self, bits: np.ndarray) -> Cells:
    cells = [self._constant_of(pattern) for pattern in np.ravel(bits).tolist()]
    return np.array(cells, np.int64).reshape(np.shape(bits))

  def _constant_of(self, bits: int) -> int:
    cell = self._constants.setdefault(bits, len(self._constants))
    if cell == FIRST_VARIABLE:
      raise TooLarge
    self.bits[cell] = bits
    return cell


def _distinct_columns(table: Cells) -> tuple[Cells, np.ndarray]:
  """The columns without repeats, in their order, and the place of each old column among them."""
  count = table.shape[1]
  if count == 1 or (table[:, 1:] > table[:, :-1]).all(1).any():
    return table, np.arange(count)
  order = np.lexsort(table)  # It is stable, so each run of equal columns starts with its first.
  ordered = table[:, order]
  starts = np.concatenate([[True], (ordered[:, 1:] != ordered[:, :-1]).any(0)])
  first = np.empty(count, np.int64)
  first[order] = order[starts][np.cumsum(starts) - 1]
  is_first = first == np.arange(count)
  return table[:, is_first], (np.cumsum(is_first) - 1)[first]
