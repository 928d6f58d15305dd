"""A region's program before it is laid out in memory.

A *cell* holds one real number, integer or truth value for each example of a pack. Cells are
numbered, and each is the result of one instruction or else a constant. An instruction works on
whole arrays of cells, which pays for its dispatch.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

Cells = np.ndarray  # Of their numbers.

# Lower numbers are constants. Cell 0 is the constant whose bits are all zero.
FIRST_VARIABLE = 1 << 18


@dataclasses.dataclass(frozen=True)
class Buffer:
  """An operand or a result in XLA's memory. Sizes count real numbers, so a complex one is two."""

  itemsize: int
  size: int
  strides: tuple[int, ...]  # From one example to the next, along each batch axis.
  holds_sums: bool = False  # Whether it has a row of sums for each group of examples.


@dataclasses.dataclass(eq=False)
class Map:
  """results[i] = operation(operands[0, i], operands[1, i], …)"""

  operation: str
  dtype: np.dtype
  operands: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class Sum:
  """results[i] = 0 + terms[i, 0] + terms[i, 1] + …. A third axis holds two factors of each."""

  dtype: np.dtype
  terms: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class Product:
  """results[i] = a[i] @ b[i]. A last axis holds the one or two parts of each number."""

  dtype: np.dtype
  a: Cells
  b: Cells
  results: Cells


@dataclasses.dataclass(frozen=True)
class KernelCall:
  """A kernel, with the shapes that one example gives it."""

  name: str
  flags: tuple[tuple[str, bool], ...]
  operands: tuple[tuple[np.dtype, tuple[int, ...]], ...]
  results: tuple[tuple[np.dtype, tuple[int, ...]], ...]
  gives_lower_triangle: bool = False  # Whether its result is always zero above the diagonal.


@dataclasses.dataclass(eq=False)
class Kernel:
  """Calls a kernel for each index of the first axis. It gives indices as real numbers."""

  call: KernelCall
  operands: Sequence[Cells]
  outputs: Sequence[Cells]

  @property
  def results(self) -> Cells:
    return np.concatenate([cells.reshape(len(cells), -1) for cells in self.outputs], axis=1)


@dataclasses.dataclass(eq=False)
class Load:
  """results[i] = buffer[offsets[i] + stride × the step of the enclosing loop]"""

  buffer: int
  offsets: np.ndarray
  results: Cells
  stride: int = 0


@dataclasses.dataclass(eq=False)
class Store:
  """The reverse of `Load`."""

  buffer: int
  offsets: np.ndarray
  cells: Cells
  stride: int = 0


@dataclasses.dataclass(eq=False)
class Positions:
  """offsets[i] + stride × indices[i], where the indices are int32."""

  offsets: np.ndarray
  indices: Cells
  stride: int
  is_shared: bool  # Whether all examples have the same indices.

  def __getitem__(self, wanted: np.ndarray) -> "Positions":
    return Positions(self.offsets[wanted], self.indices[wanted], self.stride, self.is_shared)


@dataclasses.dataclass(eq=False)
class Gather:
  """results[i] = source[positions[i]], from cells or from a buffer that all examples share."""

  dtype: np.dtype
  source: Cells | int
  positions: Positions
  results: Cells


@dataclasses.dataclass(eq=False)
class Scatter:
  """results = initial, and then results[positions[i]] = or += updates[i], if that is in range."""

  dtype: np.dtype
  mode: Literal["set", "add"]
  initial: Cells
  positions: Positions
  updates: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class Take:
  """results = rows[the step of the enclosing loop]"""

  rows: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class Put:
  """results[the step of the enclosing loop] = cells"""

  cells: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class MarkFirst:
  """Its result is true for the first example of the batch alone."""

  results: Cells


@dataclasses.dataclass(eq=False)
class BreakUnless:
  """Ends the enclosing loop, unless the condition holds for some example of the pack."""

  condition: Cells


@dataclasses.dataclass(eq=False)
class Loop:
  """results = initial, and after each pass through the body, results = updated."""

  length: int | None  # None if only a `BreakUnless` ends it.
  reverse: bool
  initial: Cells
  body: list[Any]
  updated: Cells
  results: Cells


@dataclasses.dataclass(eq=False)
class Switch:
  """Runs the body whose condition holds, alike for all examples. results = that body's values."""

  conditions: Cells
  bodies: Sequence[list[Any]]
  values: Cells
  results: Cells


Instruction = (
  Map
  | Sum
  | Product
  | Kernel
  | Load
  | Store
  | Gather
  | Scatter
  | Take
  | Put
  | MarkFirst
  | BreakUnless
  | Loop
  | Switch
)


def bodies_of(instruction: Instruction) -> Sequence[list[Instruction]]:
  if isinstance(instruction, Loop):
    return [instruction.body]
  return instruction.bodies if isinstance(instruction, Switch) else []


def walk(instructions: Sequence[Instruction]) -> Iterator[Instruction]:
  for instruction in instructions:
    yield instruction
    for body in bodies_of(instruction):
      yield from walk(body)


def all_bodies(instructions: Sequence[Instruction]) -> list[Sequence[Instruction]]:
  """These instructions, and each body within them."""
  return [instructions, *(body for own in walk(instructions) for body in bodies_of(own))]


def cells_read(instruction: Instruction) -> Sequence[Cells]:
  """Those that it reads itself, and not within its bodies."""
  match instruction:
    case Map():
      return [instruction.operands]
    case Sum():
      return [instruction.terms]
    case Product():
      return [instruction.a, instruction.b]
    case Kernel():
      return instruction.operands
    case Store() | Put():
      return [instruction.cells]
    case Gather(source=int()):
      return [instruction.positions.indices]
    case Gather():
      return [np.asarray(instruction.source), instruction.positions.indices]
    case Scatter():
      return [instruction.initial, instruction.positions.indices, instruction.updates]
    case Take():
      return [instruction.rows]
    case BreakUnless():
      return [instruction.condition]
    case Loop():
      return [instruction.initial, instruction.updated]
    case Switch():
      return [instruction.conditions, instruction.values]
  return []
