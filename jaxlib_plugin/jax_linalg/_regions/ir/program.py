"""A region's instructions, with the table of its cells."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax_linalg._regions.ir.instructions import (
  FIRST_VARIABLE,
  Buffer,
  Cells,
  Instruction,
  Read,
  walk,
  with_bodies,
)

# What a cell may hold.
CELL_DTYPES = tuple(
  map(np.dtype, ["bool", "int32", "uint32", "float32", "int64", "uint64", "float64"])
)
BOOL, INT32, UINT32 = CELL_DTYPES[:3]
_CODES = {dtype: code for code, dtype in enumerate(CELL_DTYPES)}
_FIRST_WIDE_CODE = 4

_ALL_ONES = 2**64 - 1
_MOST_CELLS = 1 << 22  # It bounds the memory that compiling takes.


class TooLarge(Exception):
  """The region needs more scratch memory than it may have, or exceeds a limit of the format."""


class CellTable:
  """Hands out the numbers of cells, and knows each variable's dtype and each constant's bits.

  A constant is 64 bits, in which a narrower value stands twice and truth is all ones. So it has no
  dtype of its own.
  """

  def __init__(self) -> None:
    self.count = FIRST_VARIABLE
    self.bits = np.zeros(FIRST_VARIABLE, np.uint64)
    self._codes = np.zeros(2 * FIRST_VARIABLE, np.uint8)
    self._constants = {0: 0}
    self.true = self._constant_of(_ALL_ONES)

  def new(self, dtype: np.dtype, *shape: int) -> Cells:
    return self._new(_CODES[dtype], shape)

  def new_like(self, cells: Cells, dtype_of_constants: np.dtype = UINT32) -> Cells:
    codes = np.where(cells < FIRST_VARIABLE, _CODES[dtype_of_constants], self._codes[cells])
    return self._new(codes.ravel(), cells.shape)

  def _new(self, codes: Any, shape: Sequence[int]) -> Cells:
    first = self.count
    self.count += math.prod(shape)
    if self.count > _MOST_CELLS:
      raise TooLarge
    if self.count > len(self._codes):
      self._codes = np.resize(self._codes, 2 * self.count)
    self._codes[first : self.count] = codes
    return np.arange(first, self.count).reshape(shape)

  def dtype_of(self, variable: int) -> np.dtype:
    return CELL_DTYPES[self._codes[variable]]

  def any_is_wide(self, cells: Cells) -> bool:
    return bool((self._codes[cells] >= _FIRST_WIDE_CODE).any())

  def constants(self, values: np.ndarray) -> Cells:
    if values.dtype.kind == "b":
      return np.where(values, self.true, 0)
    bits = np.array(values).view(f"u{values.itemsize}").astype(np.uint64)
    return self.with_bits(bits | bits << np.uint64(32) if values.itemsize == 4 else bits)

  def with_bits(self, bits: np.ndarray) -> Cells:
    cells = [self._constant_of(pattern) for pattern in np.ravel(bits).tolist()]
    return np.array(cells, np.int64).reshape(np.shape(bits))

  def values(self, constants: Cells, dtype: np.dtype) -> np.ndarray:
    bits = np.asarray(self.bits[constants])
    return bits != 0 if dtype.kind == "b" else bits.astype(f"u{dtype.itemsize}").view(dtype)

  def _constant_of(self, bits: int) -> int:
    cell = self._constants.setdefault(bits, len(self._constants))
    if cell == FIRST_VARIABLE:
      raise TooLarge
    self.bits[cell] = bits
    return cell


@dataclasses.dataclass(frozen=True)
class Program:
  """What each pack of a batch goes through.

  Attributes:
    batch_shape: the size of each axis along which examples lie.
    results: all of its results, in order.
  """

  instructions: list[Instruction]
  cells: CellTable
  batch_shape: tuple[int, ...]
  results: Sequence[Buffer]

  @property
  def batch(self) -> int:
    return math.prod(self.batch_shape)

  def with_instructions(self, instructions: list[Instruction]) -> "Program":
    return dataclasses.replace(self, instructions=instructions)

  def with_each_body(self, change: Callable[[list[Instruction]], list[Instruction]]) -> "Program":
    """Applies a change to the instructions of each body, inner ones first, and then to its own."""

    def visit(body: list[Instruction]) -> list[Instruction]:
      return change([with_bodies(x, list(map(visit, x.bodies))) if x.bodies else x for x in body])

    return self.with_instructions(visit(self.instructions))

  def operands(self) -> list[Buffer]:
    """Those that it reads, in the order of their first use."""
    arrays = (x.array for x in walk(self.instructions) if isinstance(x, Read))
    return list(dict.fromkeys(x for x in arrays if isinstance(x, Buffer) and not x.is_result))

  @property
  def row_bytes(self) -> int:
    """Those of one row of each of its sums over the batch."""
    return sum(x.row_bytes for x in self.results)

  def is_wide(self) -> bool:
    """Whether it has 64-bit numbers, so that each example needs 64 bits of every cell."""
    return any(buffer.dtype.itemsize == 8 for buffer in self.results) or any(
      self.cells.any_is_wide(instruction.results) for instruction in walk(self.instructions)
    )
