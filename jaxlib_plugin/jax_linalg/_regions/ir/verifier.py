"""Checks the rules that every pass must keep."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells
from jax_linalg._regions.ir.printer import program_text
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_dtype


class InvalidProgram(Exception):
  """A pass has broken a rule of the IR."""


def verify(program: Program) -> None:
  """Raises `InvalidProgram`, with the rule that is broken and the text of the program."""
  try:
    _Verifier(program).check_body(program.instructions, can_break=False)
  except InvalidProgram as error:
    raise InvalidProgram(f"{error}:\n{program_text(program)}") from None


def _require(holds: object, rule: str) -> None:
  if not holds:
    raise InvalidProgram(rule)


class _Verifier:
  def __init__(self, program: Program) -> None:
    self._program = program
    self._is_visible = np.arange(program.cells.count) < FIRST_VARIABLE
    self._was_defined = self._is_visible.copy()
    self._is_writable: dict[ir.Array, bool] = dict.fromkeys(program.results, True)

  def check_body(
    self, body: Sequence[ir.Instruction], can_break: bool, gives: Cells = ir.NO_CELLS
  ) -> None:
    """What a body defines is visible only within it, up to the cells that it gives."""
    outer_arrays = dict(self._is_writable)
    for instruction in body:
      _require(can_break or not isinstance(instruction, ir.BreakUnless), "a break has no loop")
      self._check(instruction)
    self._read(gives)
    for instruction in body:
      self._is_visible[instruction.results] = False
    self._is_writable = outer_arrays

  def _read(self, cells: Cells) -> None:
    _require(self._is_visible[cells].all(), "a cell is read where it is not defined")

  def _define(self, cells: Cells) -> None:
    is_new = not self._was_defined[cells].any() and len(np.unique(cells)) == cells.size
    _require(is_new, "a cell is defined twice")
    self._is_visible[cells] = self._was_defined[cells] = True

  def _check(self, x: ir.Instruction) -> None:
    if isinstance(x, ir.Loop):
      _require(x.initial.shape == x.updated.shape == x.results.shape, "a loop's carries differ")
      self._read(x.initial)
      self._define(np.append(x.results, x.step))
      self.check_body(x.body, can_break=x.length is None, gives=x.updated)
      self._is_visible[x.step] = False
    elif isinstance(x, ir.Switch):
      _require(x.values.shape == (len(x.branches), len(x.results)), "a switch's values differ")
      self._read(x.conditions)
      for branch, values in zip(x.branches, x.values, strict=True):
        self.check_body(branch, can_break=False, gives=values)
      self._define(x.results)
    elif isinstance(x, ir.Map):  # It may read its own earlier results.
      _require(x.operands.shape[1:] == x.results.shape, "a map's operands and results differ")
      for column, result in enumerate(x.results if np.isin(x.operands, x.results).any() else ()):
        _require(result not in x.operands[:, : column + 1], "a map reads a later result")
      self._define(x.results)
      self._read(x.operands)
      if x.operation != "copy":
        self._check_width(x.operands[x.operation == "select" :], x.dtype)
    else:
      self._check_plain(x)

  def _check_plain(self, x: ir.Instruction) -> None:
    for cells in x.cells_read():
      self._read(cells)
      if isinstance(x, ir.Sum | ir.Product):
        self._check_width(cells, part_dtype(x.dtype))
    self._define(x.results)
    if isinstance(x, ir.Allocate | ir.Collect):
      _require(x.array not in self._is_writable, "an array is made twice")
      self._is_writable[x.array] = isinstance(x, ir.Allocate)
    elif isinstance(x, ir.Read):
      is_operand = isinstance(x.array, ir.Buffer) and not x.array.is_result
      _require(is_operand or x.array in self._is_writable, "an array is read outside its life")
      self._check_positions(x.array, x.positions, len(x.results))
    elif isinstance(x, ir.Write):
      _require(self._is_writable.get(x.array), "an array is written that may not be")
      self._check_positions(x.array, x.positions, len(x.cells))

  def _check_width(self, cells: Cells, dtype: np.dtype) -> None:
    variables = np.unique(cells[cells >= FIRST_VARIABLE]).tolist()
    widths = {self._program.cells.dtype_of(cell).itemsize == 8 for cell in variables}
    _require(widths <= {dtype.itemsize == 8}, "a cell is read with another width than its own")

  def _check_positions(self, array: ir.Array, positions: ir.Positions, count: int) -> None:
    offsets = positions.offsets
    _require(len(offsets) == count and len(positions.indices) in (0, count), "places are missing")
    reach = 0 if positions.is_static else positions.stride * (positions.limit - 1)
    is_within = offsets.min() + min(reach, 0) >= 0 and offsets.max() + max(reach, 0) < array.size
    _require(is_within, "a place lies outside its array")
