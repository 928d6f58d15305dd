"""What a region does to one pack of examples.

A *cell* holds one real number, integer or truth value for each example of a pack. Cells are
numbered, and each is a constant or else the result of one instruction. An instruction works on many
cells at once, which pays for its dispatch in the interpreter.

An *array* lives in memory, and is read and written in place. Its entries have no numbers, so its
size costs the compiler nothing.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

Cells = np.ndarray  # Of their numbers.

# Lower numbers are constants. Cell 0 is the constant whose bits are all zero.
FIRST_VARIABLE = 1 << 18

NO_CELLS = np.zeros(0, np.int64)

# An index for which a write does nothing.
OUT_OF_RANGE = -(2**30)


@dataclasses.dataclass(eq=False)
class Buffer:
  """An operand or a result in XLA's memory. Sizes count real numbers, so a complex one is two.

  Attributes:
    strides: from one example to the next, along each batch axis.
    sums: "none", or how the buffer holds sums over the batch: "plain" or "with errors". Whatever
      an example writes is then added to what the other examples have written.
  """

  dtype: np.dtype
  size: int
  strides: tuple[int, ...]
  is_result: bool
  sums: str = "none"

  def even_stride(self, batch_shape: Sequence[int]) -> int | None:
    """From each example to the next, if that is always the same."""
    if math.prod(batch_shape) == 1:
      return 0
    last = self.strides[-1]
    is_even = all(
      x == last * math.prod(batch_shape[axis + 1 :]) for axis, x in enumerate(self.strides)
    )
    return last if is_even else None

  @property
  def row_bytes(self) -> int:
    """The bytes that each group of examples adds into. Zero unless the buffer holds sums."""
    return self.size * self.dtype.itemsize * ["none", "plain", "with errors"].index(self.sums)


@dataclasses.dataclass(eq=False)
class Scratch:
  """An array of a pack's own, with a value for each example in each entry.

  Attributes:
    width: if a loop fills it row by row, the length of a row.
  """

  size: int
  width: int = 0


Array = Buffer | Scratch


@dataclasses.dataclass(frozen=True, eq=False)
class Positions:
  """Places in an array: offsets[i] + stride × indices[i], where the indices are int32.

  Attributes:
    indices: empty if the places are just the offsets.
    limit: every index is below this, and is not negative unless `may_drop`.
    is_uniform: whether all examples of a pack have the same indices.
    may_drop: whether an index may be `OUT_OF_RANGE`.
  """

  offsets: np.ndarray
  indices: Cells = dataclasses.field(default_factory=lambda: NO_CELLS)
  stride: int = 0
  limit: int = 1
  is_uniform: bool = True
  may_drop: bool = False

  @property
  def is_static(self) -> bool:
    return not len(self.indices)

  @property
  def moves_as_one(self) -> bool:
    """Whether one index, which is in range and alike for all examples, moves every place."""
    has_one_index = self.is_static or bool((self.indices == self.indices[0]).all())
    return has_one_index and self.is_uniform and not self.may_drop

  def __getitem__(self, wanted: Any) -> "Positions":
    indices = self.indices if self.is_static else self.indices[wanted]
    return dataclasses.replace(self, offsets=self.offsets[wanted], indices=indices)


@dataclasses.dataclass(eq=False)
class Instruction:
  """`results` are the cells that it defines, in the order in which they lie in memory."""

  READS: ClassVar[tuple[str, ...]] = ()  # The fields that name the cells which it reads.

  results: Cells

  def cells_read(self) -> list[Cells]:
    """Those that it reads itself, and not within its bodies."""
    fields = (getattr(self, name) for name in self.READS)
    return [field.indices if isinstance(field, Positions) else field for field in fields]

  def reading(self, other_cell: np.ndarray) -> "Instruction":
    """The instruction that reads `other_cell[x]` wherever this reads x, except in its bodies."""

    def renamed(field: Any) -> Any:
      if isinstance(field, Positions):
        return dataclasses.replace(field, indices=other_cell[field.indices])
      return other_cell[field]

    return dataclasses.replace(self, **{name: renamed(getattr(self, name)) for name in self.READS})

  @property
  def bodies(self) -> Sequence[list["Instruction"]]:
    return []

  def replace(self, **changes: Any) -> Any:
    return dataclasses.replace(self, **changes)


@dataclasses.dataclass(eq=False)
class Map(Instruction):
  """results[i] = operation(operands[0, i], operands[1, i], …), for operands of `dtype`."""

  READS = ("operands",)

  operation: str
  dtype: np.dtype
  operands: Cells


@dataclasses.dataclass(eq=False)
class Sum(Instruction):
  """results[i] = 0 + terms[i, 0] + terms[i, 1] + …. A third axis holds two factors of each."""

  READS = ("terms",)

  dtype: np.dtype
  terms: Cells


@dataclasses.dataclass(eq=False)
class Product(Instruction):
  """results[i] = a[i] @ b[i]. A last axis holds the one or two parts of each number."""

  READS = ("a", "b")

  dtype: np.dtype
  a: Cells
  b: Cells


@dataclasses.dataclass(frozen=True)
class KernelCall:
  """A kernel, with the dtypes and shapes that one example gives it.

  Attributes:
    work: roughly how many multiply-adds it takes.
  """

  name: str
  flags: tuple[tuple[str, bool], ...]
  operands: tuple[tuple[np.dtype, tuple[int, ...]], ...]
  results: tuple[tuple[np.dtype, tuple[int, ...]], ...]
  work: float = dataclasses.field(default=0, compare=False)


@dataclasses.dataclass(eq=False)
class Kernel(Instruction):
  """Calls a kernel for each index of the first axis. It gives indices as real numbers.

  A row of `operands` holds all that one call takes, and a row of `results` all that it gives.
  """

  READS = ("operands",)

  call: KernelCall
  operands: Cells

  def inputs(self) -> list[Cells]:
    return _split_rows(self.operands, self.call.operands)

  def outputs(self) -> list[Cells]:
    return _split_rows(self.results, self.call.results)


def cells_in(dtype: np.dtype, shape: Sequence[int]) -> int:
  return math.prod(shape) * (1 + (dtype.kind == "c"))


def _split_rows(rows: Cells, arrays: Sequence[tuple[np.dtype, tuple[int, ...]]]) -> list[Cells]:
  """Each array in its own shape, with a last axis for the parts of its numbers."""
  pieces = np.split(rows, np.cumsum([cells_in(*array) for array in arrays])[:-1], axis=1)
  return [
    piece.reshape(len(rows), *shape, cells_in(dtype, ()))
    for piece, (dtype, shape) in zip(pieces, arrays, strict=True)
  ]


@dataclasses.dataclass(eq=False)
class Allocate(Instruction):
  """Starts the life of an array, whose entries are yet to be written."""

  array: Scratch


@dataclasses.dataclass(eq=False)
class Collect(Instruction):
  """Makes an array of cells, so that they can be picked by an index. It is never written."""

  READS = ("cells",)

  array: Scratch
  cells: Cells


@dataclasses.dataclass(eq=False)
class Read(Instruction):
  """results[i] = array[positions[i]]. `dtype` has the width of the numbers."""

  READS = ("positions",)

  array: Array
  dtype: np.dtype
  positions: Positions


@dataclasses.dataclass(eq=False)
class Write(Instruction):
  """array[positions[i]] = or += cells[i], one after another."""

  READS = ("positions", "cells")

  array: Array
  dtype: np.dtype
  positions: Positions
  cells: Cells
  adds: bool = False


@dataclasses.dataclass(eq=False)
class ExampleIndex(Instruction):
  """Each example's index along one axis of the batch."""

  axis: int


@dataclasses.dataclass(eq=False)
class BreakUnless(Instruction):
  """Ends the enclosing loop, unless the condition holds for some example of the pack."""

  READS = ("condition",)

  condition: Cells


@dataclasses.dataclass(eq=False)
class Loop(Instruction):
  """results = initial, and after each pass through the body, results = updated.

  Attributes:
    length: None if only a `BreakUnless` ends it.
    step: within the body, the number of the pass, which counts down if `reverse` is set.
    likely_steps: its length, or else a guess.
  """

  READS = ("initial", "updated")

  length: int | None
  reverse: bool
  step: int
  initial: Cells
  body: list[Instruction]
  updated: Cells
  likely_steps: int

  @property
  def bodies(self) -> Sequence[list[Instruction]]:
    return [self.body]


@dataclasses.dataclass(eq=False)
class Switch(Instruction):
  """Runs the branch whose condition holds, alike for all examples. results = its row of values."""

  READS = ("conditions", "values")

  conditions: Cells
  branches: Sequence[list[Instruction]]
  values: Cells

  @property
  def bodies(self) -> Sequence[list[Instruction]]:
    return self.branches


def with_bodies(instruction: Instruction, bodies: Sequence[list[Instruction]]) -> Instruction:
  """The instruction with other bodies."""
  if isinstance(instruction, Loop):
    return dataclasses.replace(instruction, body=bodies[0])
  if isinstance(instruction, Switch):
    return dataclasses.replace(instruction, branches=bodies)
  return instruction


def walk(instructions: Sequence[Instruction]) -> Iterator[Instruction]:
  """The instructions, each followed by those within its bodies."""
  for instruction in instructions:
    yield instruction
    for body in instruction.bodies:
      yield from walk(body)


def all_cells_read(instructions: Sequence[Instruction]) -> Cells:
  """Each cell as often as the instructions and their bodies name it."""
  read = (np.ravel(cells) for inner in walk(instructions) for cells in inner.cells_read())
  return np.concatenate([NO_CELLS, *read])
