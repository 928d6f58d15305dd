"""Which cells will lie next to each other, before anything has its place in scratch.

A *block* is a run of adjacent cells: the results of one instruction, an array, or the constants.
Some instructions only give a second name to cells of a block, and so need no code.
"""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells
from jax_linalg._regions.ir.program import Program

# An *address* is the number of a block, shifted by this, plus an index in it.
BLOCK_SHIFT = 32
CONSTANTS = 0  # The block that starts the scratch.


class Blocks:
  """The blocks of one program.

  Attributes:
    of_cell: each cell's address.
    of_array: the address of each array's first entry.
    sizes: those of the blocks.
    constants: the cells that fill the first block. Some stand there twice, as part of a table.
    without_code: the instructions that do nothing when the program runs.
  """

  def __init__(self, program: Program) -> None:
    read = ir.all_cells_read(program.instructions)
    self.constants = [np.union1d(read[read < FIRST_VARIABLE], [0])]
    self.of_cell = np.zeros(program.cells.count, np.int64)
    self.of_cell[self.constants[0]] = np.arange(len(self.constants[0]))
    self.of_array: dict[ir.Array, int] = {}
    self.sizes = [len(self.constants[0])]
    self.without_code: set[ir.Instruction] = set()
    self._is_final: set[ir.Array] = set()  # The arrays that will not be written again.
    self._visit(program.instructions)

  def _new_block(self, size: int) -> int:
    self.sizes.append(size)
    return len(self.sizes) - 1 << BLOCK_SHIFT

  def _define(self, results: Cells) -> None:
    self.of_cell[results.ravel()] = self._new_block(results.size) + np.arange(results.size)

  def _new_table(self, constants: Cells) -> int:
    self.constants.append(constants)
    self.sizes[CONSTANTS] += len(constants)
    return self.sizes[CONSTANTS] - len(constants)

  def _visit(self, body: Sequence[ir.Instruction]) -> None:
    allocated = {x.array for x in body if isinstance(x, ir.Allocate)}
    last_writer = {
      inner.array: x
      for x in (body if allocated else ())
      for inner in ir.walk([x])
      if isinstance(inner, ir.Write) and inner.array in allocated
    }
    finished_by: dict[ir.Instruction, list[ir.Array]] = {}
    for array, writer in last_writer.items():
      finished_by.setdefault(writer, []).append(array)
    for x in body:
      self._place(x)
      self._is_final.update(finished_by.get(x, ()))

  def _place(self, x: ir.Instruction) -> None:
    match x:
      case ir.Allocate():
        self.of_array[x.array] = self._new_block(x.array.size)
        self.without_code.add(x)
      case ir.Collect():
        self._collect(x)
      case ir.Read() if x.positions.is_static and x.array in self._is_final:
        self.of_cell[x.results] = self.of_array[x.array] + x.positions.offsets
        self.without_code.add(x)
      case ir.Map(operation="copy") if (x.operands < FIRST_VARIABLE).all():
        self.of_cell[x.results] = self._new_table(x.operands[0]) + np.arange(len(x.results))
        self.without_code.add(x)
      case _:
        if x.results.size:
          self._define(x.results)
        if isinstance(x, ir.Loop):
          self._define(np.array([x.step]))
        for body in x.bodies:
          self._visit(body)

  def _collect(self, x: ir.Collect) -> None:
    addresses = self.of_cell[x.cells]
    if (np.diff(addresses) == 1).all():
      self.of_array[x.array] = int(addresses[0])
    elif (x.cells < FIRST_VARIABLE).all():
      self.of_array[x.array] = self._new_table(x.cells)
    else:
      self.of_array[x.array] = self._new_block(x.array.size)
      return
    self.without_code.add(x)


def matrix_strides(addresses: np.ndarray) -> tuple[int, int] | None:
  """How many entries lie between the rows and between the columns of matrices, if that is regular.

  The axes are those of a product's operand: matrices, rows, columns and parts.
  """
  _, rows, columns, parts = addresses.shape
  starts = addresses[:, :1, :1, :1]
  down = int(addresses[0, min(1, rows - 1), 0, 0] - starts.flat[0]) // parts
  across = int(addresses[0, 0, min(1, columns - 1), 0] - starts.flat[0]) // parts
  i, j, part = np.ix_(range(rows), range(columns), range(parts))
  is_regular = (addresses == starts + (i * down + j * across) * parts + part).all()
  is_one_block = max(abs(down), abs(across)) < 1 << BLOCK_SHIFT - 2
  return (down, across) if is_regular and is_one_block else None
