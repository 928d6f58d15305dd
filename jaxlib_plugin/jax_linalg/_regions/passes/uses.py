"""Which instruction defines a cell, and which ones read it. Passes that seek a pattern ask this."""

import functools

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import Program


class Uses:
  def __init__(self, program: Program) -> None:
    self._instructions = list(ir.walk(program.instructions))
    self._count = program.cells.count

  def readers_of(self, cells: Cells) -> list[ir.Instruction]:
    """Those that read any of the cells, in the order of the program."""
    read, readers = self._reads
    near = slice(*np.searchsorted(read, [cells.min(), cells.max() + 1]))
    return [self._instructions[i] for i in np.unique(readers[near][np.isin(read[near], cells)])]

  def operands_of(self, cells: Cells, operation: str) -> Cells | None:
    """If maps of this operation define all the cells: for each operand, cells of the same shape."""
    definers, columns = self._definitions
    operands = None
    for number in np.unique(definers[cells]).tolist():
      x = self._instructions[number] if number >= 0 else None
      if not isinstance(x, ir.Map) or x.operation != operation:
        return None
      operands = (
        np.empty((len(x.operands), *cells.shape), np.int64) if operands is None else operands
      )
      defined_here = definers[cells] == number
      operands[:, defined_here] = x.operands[:, columns[cells[defined_here]]]
    return operands

  @functools.cached_property
  def _reads(self) -> tuple[Cells, np.ndarray]:
    """The cells mentioned, in ascending order, and the number of each mention's instruction."""
    reads = [
      (i, np.ravel(x)) for i, user in enumerate(self._instructions) for x in user.cells_read()
    ]
    cells = np.concatenate([read for _, read in reads])
    readers = np.repeat([i for i, _ in reads], [len(read) for _, read in reads])
    order = np.argsort(cells)
    return cells[order], readers[order]

  @functools.cached_property
  def _definitions(self) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the number of its instruction or -1, and its place among the results."""
    definers, columns = np.full(self._count, -1), np.zeros(self._count, np.int64)
    for number, x in enumerate(self._instructions):
      definers[x.results], columns[x.results.ravel()] = number, np.arange(x.results.size)
    return definers, columns
