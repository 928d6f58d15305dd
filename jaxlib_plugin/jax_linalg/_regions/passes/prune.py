"""Drops what no result depends on."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program

# Loading long runs is so much quicker that only an operand with fewer live entries is trimmed.
_SPARSE_SHARE = 0.25


def prune(program: Program) -> Program:
  """Drops each cell that no result depends on, and each write that nothing reads.

  %0 %1 = read float32 operand0[0 1]           %0 %1 = read float32 operand0[0 1]
  %2 %3 = exp float32 %0 %1              ->    %2 = exp float32 %1
  result0[0] = %3                              result0[0] = %2
  """
  return program.with_instructions(_Pruner(program).body(program.instructions))


class _Pruner:
  """It walks backwards, so it knows what is live before it meets the definition."""

  def __init__(self, program: Program) -> None:
    self._is_live = np.zeros(program.cells.count, bool)
    # For each array that is read: which columns of its rows are. Most arrays are one column.
    self._live_columns: dict[ir.Scratch, np.ndarray] = {}
    self._discoveries = 0  # It grows whenever another part of an array turns out to be live.

  def body(self, instructions: Sequence[ir.Instruction]) -> list[ir.Instruction]:
    kept = []
    for instruction in reversed(instructions):
      if trimmed := self._trim(instruction):
        for cells in trimmed.cells_read():
          self._is_live[cells] = True
        kept.append(trimmed)
    return kept[::-1]

  def _trim(self, x: ir.Instruction) -> ir.Instruction | None:
    match x:
      case ir.BreakUnless() | ir.Write(array=ir.Buffer()):
        return x
      case ir.Write(array=ir.Scratch() as array) if array in self._live_columns:
        wanted = self._live_columns[array][x.positions.offsets % (array.width or 1)]
        return x.replace(positions=x.positions[wanted], cells=x.cells[wanted])
      case ir.Allocate() | ir.Collect() if x.array in self._live_columns:
        return x
      case ir.Loop():
        return self._trim_loop(x)
      case ir.Switch():
        return self._trim_switch(x)
    wanted = self._is_live[x.results]
    if not wanted.any():
      return None
    trimmed = x if wanted.all() else _only(x, wanted)
    if isinstance(trimmed, ir.Read) and isinstance(trimmed.array, ir.Scratch):
      self._note_read(trimmed.array, trimmed.positions)
    return trimmed

  def _note_read(self, array: ir.Scratch, positions: ir.Positions) -> None:
    width = array.width or 1
    columns = self._live_columns.setdefault(array, np.zeros(width, bool))
    read = positions.offsets % width if positions.stride % width == 0 else np.arange(width)
    self._discoveries += not columns[read].all()
    columns[read] = True

  def _trim_loop(self, loop: ir.Loop) -> ir.Loop | None:
    """What a pass carries or writes is also live if the next pass needs it."""
    if not self._is_live[loop.results].any() and not self._writes_what_is_read(loop.body):
      return None  # A `while` would otherwise keep itself alive, through its test.
    while True:
      wanted, discoveries = self._is_live[loop.results], self._discoveries
      self._is_live[loop.updated[wanted]] = True
      body = self.body(loop.body)
      if (self._is_live[loop.results] == wanted).all() and discoveries == self._discoveries:
        break
    initial, updated, results = (x[wanted] for x in (loop.initial, loop.updated, loop.results))
    trimmed: ir.Loop = loop.replace(initial=initial, body=body, updated=updated, results=results)
    return trimmed

  def _trim_switch(self, switch: ir.Switch) -> ir.Switch | None:
    wanted = self._is_live[switch.results]
    values = switch.values[:, wanted]
    self._is_live[values] = True
    branches = list(map(self.body, switch.branches))
    if not wanted.any() and not any(map(self._writes_what_is_read, branches)):
      return None
    return ir.Switch(switch.results[wanted], switch.conditions, branches, values)

  def _writes_what_is_read(self, body: Sequence[ir.Instruction]) -> bool:
    arrays = (x.array for x in ir.walk(body) if isinstance(x, ir.Write))
    return any(isinstance(x, ir.Buffer) or x in self._live_columns for x in arrays)


def _only(x: ir.Instruction, wanted: np.ndarray) -> ir.Instruction:
  """The instruction with as few results beyond the wanted ones as its form allows."""
  match x:
    case ir.Map():
      return ir.Map(x.results[wanted], x.operation, x.dtype, x.operands[:, wanted])
    case ir.Sum():
      return ir.Sum(x.results[wanted], x.dtype, x.terms[wanted])
    case ir.Product():
      some, rows, columns = wanted.any((1, 2, 3)), wanted.any((0, 2, 3)), wanted.any((0, 1, 3))
      results = x.results[some][:, rows][:, :, columns]
      return ir.Product(results, x.dtype, x.a[some][:, rows], x.b[some][:, :, columns])
    case ir.Kernel():
      return ir.Kernel(x.results[wanted.any(1)], x.call, x.operands[wanted.any(1)])
    case ir.Read() if _is_load_of_runs(x) and wanted.mean() >= _SPARSE_SHARE:
      return x
    case ir.Read():
      return ir.Read(x.results[wanted], x.array, x.dtype, x.positions[wanted])
  return x


def _is_load_of_runs(read: ir.Read) -> bool:
  array = read.array
  return isinstance(array, ir.Buffer) and any(array.strides) and read.positions.moves_as_one
