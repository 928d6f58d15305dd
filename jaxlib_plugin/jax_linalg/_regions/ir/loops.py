"""Building loops: their steps, what they carry, and the rows that they read and stack."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jax_linalg._regions.ir.builder import Builder
from jax_linalg._regions.ir.instructions import (
  NO_CELLS,
  Allocate,
  Buffer,
  Cells,
  Instruction,
  Loop,
  Positions,
  Scratch,
  Write,
)
from jax_linalg._regions.ir.program import INT32, UINT32
from jax_linalg._regions.ir.symbols import Symbols, part_count, part_dtype, where
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, Operand, View, cells_of

_COPIED_AT_ONCE = 512
_COPIED_IN_A_STEP = 64
# Short rows are slow to interleave, so a buffer up to this size is moved whole instead.
_SHORT_ROW, _MOVED_WHOLE = 16, 2048


class LoopBuilder:
  """Make one, call `carry`, fill the `body`, and then call `finish`.

  Attributes:
    step: within the body, the number of the pass.
  """

  def __init__(
    self, builder: Builder, length: int | None, reverse: bool = False, likely_steps: int = 0
  ) -> None:
    """A loop without a length needs the guess `likely_steps`."""
    self._builder, self._length, self._reverse = builder, length, reverse
    self._likely_steps = likely_steps if length is None else length
    self._first_cell = builder.cells.count
    self.step = Symbols.new(builder, (), INT32)
    builder.note_indices(self.step.entries, length or 1)
    self._initial: list[Symbols] = []
    self._current: list[Symbols] = []
    self._body: list[Instruction] = []
    self._rows = Scratch(0)

  def carry(self, initial: Symbols) -> Symbols:
    """Adds a carried value, and returns what stands for it within the body."""
    self._initial.append(initial)
    self._current.append(Symbols.new(self._builder, initial.shape, initial.dtype))
    return self._current[-1]

  @contextlib.contextmanager
  def body(self) -> Iterator[None]:
    with self._builder.body() as self._body:
      yield

  def stack(self, arrays: Sequence[Symbols]) -> list[View]:
    """Keeps each pass's values, and returns them with a leading axis for the step.

    Call it once, at the end of the body. No cell is kept twice, and none that no pass changes.
    """
    assert self._length is not None
    changing = np.unique(flatten(arrays))
    changing = changing[changing >= self._first_cell]
    width = self._rows.width = len(changing)
    self._rows.size = self._length * width
    if width:
      steps = np.full(width, self.step.entries)
      positions = Positions(np.arange(width), steps, width, self._length)
      self._builder.emit(Write(NO_CELLS, self._rows, UINT32, positions, changing))

    def view_of(x: Symbols) -> View:
      cells = x.parts()[None]
      table = np.where(cells >= self._first_cell, np.searchsorted(changing, cells), ~cells)
      shape, strides = (self._length or 0, *x.shape), (width, *[0] * len(x.shape))
      return View(self._builder, self._rows, x.dtype, shape, table, strides)

    return list(map(view_of, arrays))

  def finish(self, updated: Sequence[Symbols] = ()) -> list[Symbols]:
    """Emits the loop, and returns the last of each carried value."""
    if self._rows.size:
      self._builder.emit(Allocate(NO_CELLS, self._rows))
    updated = [new.broadcast_to(old.shape) for new, old in zip(updated, self._current, strict=True)]
    initial, current = flatten(self._initial), flatten(self._current)
    step = int(self.step.entries)
    self._builder.emit(
      Loop(
        current,
        self._length,
        self._reverse,
        step,
        initial,
        self._body,
        flatten(updated),
        self._likely_steps,
      )
    )
    return [  # An entry that no pass changes keeps its first cell.
      old.with_entries(np.where(new.entries == old.entries, first.entries, old.entries))
      for first, old, new in zip(self._initial, self._current, updated, strict=True)
    ]


def flatten(arrays: Sequence[Symbols]) -> Cells:
  return np.concatenate([NO_CELLS, *(x.parts().ravel() for x in arrays)])


def copy(
  source: Operand, target: View, *, adds: bool = False, only_if: Symbols | None = None
) -> None:
  """Writes an array of any size to a view of the same shape, which it must not overlap.

  Args:
    only_if: one truth value for each example. Where it does not hold, the target stays as it is.
  """
  if isinstance(source, Symbols) or target.size <= _COPIED_AT_ONCE:
    x = cells_of(source)
    target.write(x if only_if is None else where(only_if, x, target.read()), adds=adds)
    return
  # The outermost axis goes first, so that each step moves adjacent numbers.
  by_stride = sorted(range(len(target.shape)), key=lambda axis: -abs(target.strides[axis]))
  for axis in by_stride:
    if target.shape[axis] > 1 and (strided := source.strided_along(axis)):
      break
  else:  # The table lists every entry, so there are few enough for cells.
    return copy(source.read(), target, adds=adds, only_if=only_if)
  size = target.shape[axis]
  block = min(max(_COPIED_IN_A_STEP * size // target.size, 1), size)
  loop = LoopBuilder(target.builder, size // block)
  with loop.body():
    copy(*(x.at(axis, loop.step, block) for x in (strided, target)), adds=adds, only_if=only_if)
  loop.finish()
  if rest := size % block:
    copy(*(x.part(axis, size - rest, size) for x in (strided, target)), adds=adds, only_if=only_if)


def copied(x: Operand) -> View:
  """A plain, row-major view of a new array with the same entries."""
  target = View.new(x.builder, x.shape, x.dtype)
  copy(x, target)
  return target


def plain(x: Operand) -> View:
  """The array as a plain view, which can be indexed along any axis. Copies only if it must."""
  view: View | None = x if isinstance(x, View) else None
  for axis in range(len(x.shape)):
    view = view and view.strided_along(axis)
  if view and view.is_plain:
    return view
  if isinstance(x, View) and not x.shifts and (x.table < 0).all():  # It only repeats some cells.
    repeated = Symbols.of_parts(x.builder, ~x.table, x.dtype)
    return View.of_cells(repeated).broadcast_to(x.shape)
  return View.of_cells(cells_of(x)) if x.size <= MOST_ENTRIES_IN_CELLS else copied(x)


def reshape(x: Operand, shape: Sequence[int]) -> Operand:
  if isinstance(x, Symbols):
    return x.reshape(*shape)
  if view := x.reshaped(shape):
    return view
  return reshape(x.read() if x.size <= MOST_ENTRIES_IN_CELLS else copied(x), shape)


def in_steps(x: Operand, axis: int, interleaves: bool) -> View:
  """The array as a view that a loop can take along this axis, with `View.at`."""
  if isinstance(x, View) and has_slow_steps(x, axis, interleaves):
    x = x.read()
  view = (View.of_fixed_cells(x) if isinstance(x, Symbols) else x).strided_along(axis)
  return view or (_columns_of(x, axis) if isinstance(x, Symbols) else plain(x))


def has_slow_steps(view: View, axis: int, interleaves: bool) -> bool:
  """Whether the view had better be moved whole than step by step along this axis.

  Args:
    interleaves: whether several examples' numbers must be gathered into one vector.
  """
  if not isinstance(view.array, Buffer) or not interleaves or view.strides[axis] == 0:
    return False
  needs_interleaving = any(view.array.strides) and view.array.strides[-1] != 1
  numbers = part_count(view.dtype) * math.prod(
    size for size, stride in zip(view.shape, view.strides, strict=True) if stride
  )
  is_short = numbers < _SHORT_ROW * view.shape[axis] or abs(view.strides[axis]) < _SHORT_ROW
  return (
    needs_interleaving
    and is_short
    and numbers <= _MOVED_WHOLE
    and view.size <= MOST_ENTRIES_IN_CELLS
  )


def _columns_of(x: Symbols, axis: int) -> View:
  """Puts in an array the entries that change along the axis. The others stay cells."""
  rows = np.moveaxis(x.parts(), axis, 0)
  changes = (rows != rows[0]).any(0)
  view = View.of_cells(Symbols(x.builder, rows[:, changes], part_dtype(x.dtype)))
  table = ~rows[0]
  table[changes] = view.offsets()[0, :, 0]
  strides = tuple(view.strides[0] * (i == axis) for i in range(len(x.shape)))
  return view.replace(
    dtype=x.dtype, shape=x.shape, table=np.expand_dims(table, axis), strides=strides
  )
