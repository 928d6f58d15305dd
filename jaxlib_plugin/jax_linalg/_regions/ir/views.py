"""Arrays whose entries lie in memory. Rearranging them is free, whatever their size."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax_linalg._regions.ir.builder import Builder
from jax_linalg._regions.ir.instructions import (
  NO_CELLS,
  OUT_OF_RANGE,
  Allocate,
  Array,
  Buffer,
  Collect,
  Positions,
  Read,
  Scratch,
  Write,
)
from jax_linalg._regions.ir.program import INT32
from jax_linalg._regions.ir.symbols import Symbols, part_count, part_dtype, where

# No rule gets a larger array as cells.
MOST_ENTRIES_IN_CELLS = 4096


class Shift(NamedTuple):
  """Moves each entry of a view by stride × its index, which is known only at run time.

  Every index lies in [0, limit).
  """

  indices: Symbols  # Of int32. They broadcast to the shape of the view.
  stride: int
  limit: int
  is_uniform: bool  # Whether all examples have the same index.


@dataclasses.dataclass(frozen=True, eq=False)
class View:
  """One example's share of an array, as places in memory.

  An entry lies at its offset in `table`, plus each of its indices times that axis's stride, plus
  the shifts. So a long axis costs one number. Most views are *plain*: their table has one entry.

  Attributes:
    table: it broadcasts to `shape`, and has one more axis for the parts of an entry. A negative
      number stands for the cell `~number`, which does not move with any index.
    is_mutable: whether the array may be written after it has been read.
  """

  builder: Builder
  array: Array
  dtype: np.dtype
  shape: tuple[int, ...]
  table: np.ndarray
  strides: tuple[int, ...]
  shifts: tuple[Shift, ...] = ()
  is_mutable: bool = False

  @classmethod
  def of_array(
    cls,
    builder: Builder,
    array: Array,
    dtype: np.dtype,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
  ) -> "View":
    """The plain view that starts at the array's first number. By default it is row-major."""
    parts = part_count(dtype)
    strides = row_major_strides(shape, parts) if strides is None else strides
    table = np.arange(parts).reshape(*[1] * len(shape), parts)
    is_mutable = not isinstance(array, Buffer) or array.is_result
    return cls(builder, array, dtype, tuple(shape), table, tuple(strides), is_mutable=is_mutable)

  @classmethod
  def new(cls, builder: Builder, shape: Sequence[int], dtype: np.dtype) -> "View":
    """Of a new array in scratch."""
    array = Scratch(math.prod(shape) * part_count(dtype))
    builder.emit(Allocate(NO_CELLS, array))
    return cls.of_array(builder, array, dtype, shape)

  @classmethod
  def of_cells(cls, x: Symbols) -> "View":
    """A plain view of cells, which then can be picked by an index."""
    cells = x.parts()
    distinct, places = np.unique(cells, return_inverse=True)
    if (strides := _strides_of(places.reshape(cells.shape), part_count(x.dtype))) is None:
      distinct, places = cells.ravel(), np.zeros(1, np.int64)

    def collect() -> Scratch:
      array = Scratch(len(distinct))
      x.builder.emit(Collect(NO_CELLS, array, distinct))
      x.builder.collected[array] = distinct
      return array

    array = x.builder.once(("collect", distinct.tobytes()), collect)
    view = cls.of_array(x.builder, array, x.dtype, x.shape, strides)
    return view.replace(table=view.table + places.flat[0], is_mutable=False)

  @classmethod
  def of_fixed_cells(cls, x: Symbols) -> "View":
    """A view that reads no memory. It can be broadcast to any size."""
    return cls(x.builder, Scratch(0), x.dtype, x.shape, ~x.parts(), (0,) * len(x.shape))

  def replace(self, **changes: Any) -> "View":
    return dataclasses.replace(self, **changes)

  @property
  def size(self) -> int:
    return math.prod(self.shape)

  @property
  def is_plain(self) -> bool:
    parts = self.table.ravel()
    return (
      len(parts) == part_count(self.dtype)
      and parts[0] >= 0
      and parts[-1] - parts[0] == len(parts) - 1
    )

  def is_same_as(self, other: "View") -> bool:
    return (
      (self.array, self.shape) == (other.array, other.shape)
      and all(
        a == b or n == 1 for a, b, n in zip(self.strides, other.strides, self.shape, strict=True)
      )
      and np.array_equal(self.table, other.table)
      and list(map(id, self.shifts)) == list(map(id, other.shifts))
    )

  def transpose(self, *axes: int) -> "View":
    return self.replace(
      shape=tuple(self.shape[axis] for axis in axes),
      table=self.table.transpose(*axes, len(axes)),
      strides=tuple(self.strides[axis] for axis in axes),
    )

  def broadcast_to(self, shape: Sequence[int]) -> "View":
    """To a shape with as many axes."""
    strides = (stride * (old > 1) for stride, old in zip(self.strides, self.shape, strict=True))
    return self.replace(shape=tuple(shape), strides=tuple(strides))

  def __getitem__(self, slices: Sequence[slice]) -> "View":
    """Slices the view. It needs one slice for each axis."""
    ranges = [range(size)[part] for size, part in zip(self.shape, slices, strict=True)]
    sizes = zip(self.table.shape, slices, strict=False)
    table = self.table[tuple(part if size > 1 else slice(None) for size, part in sizes)]
    moved = sum(kept.start * stride for kept, stride in zip(ranges, self.strides, strict=True))
    return self.replace(
      shape=tuple(map(len, ranges)),
      table=np.where(table < 0, table, table + moved),
      strides=tuple(kept.step * stride for kept, stride in zip(ranges, self.strides, strict=True)),
    )

  def part(self, axis: int, start: int, stop: int) -> "View":
    return self[[slice(start, stop) if i == axis else slice(None) for i in range(len(self.shape))]]

  def flip(self, *axes: int) -> "View":
    return self[[slice(None, None, -1 if i in axes else 1) for i in range(len(self.shape))]]

  def reshaped(self, shape: Sequence[int]) -> "View | None":
    """The view in another shape, or None if its entries would have to move."""
    old = [axis for axis, size in enumerate(self.shape) if size > 1]
    new = [axis for axis, size in enumerate(shape) if size > 1]
    strides, table_shape = [0] * len(shape), [1] * len(shape)
    while old:  # Each turn takes the fewest leading axes of both that have as many entries.
      before, after = [old.pop(0)], [new.pop(0)]
      while surplus := math.prod(self.shape[i] for i in before) - math.prod(
        shape[i] for i in after
      ):
        (after if surplus > 0 else before).append((new if surplus > 0 else old).pop(0))
      in_table = {self.table.shape[axis] > 1 for axis in before}
      runs_on = (
        self.strides[i] == self.strides[j] * self.shape[j] for i, j in itertools.pairwise(before)
      )
      if len(in_table) > 1 or not all(runs_on):
        return None
      stride = self.strides[before[-1]]
      for axis in reversed(after):
        strides[axis], stride = stride, stride * shape[axis]
        table_shape[axis] = shape[axis] if True in in_table else 1
    table = self.table.reshape(*table_shape, part_count(self.dtype))
    return self.replace(shape=tuple(shape), table=table, strides=tuple(strides))

  def strided_along(self, axis: int) -> "View | None":
    """The view with a table that has one entry along the axis, if a stride can say the rest."""
    if self.table.shape[axis] == 1:
      return self
    first, steps = self.table.take([0], axis), np.diff(self.table, axis=axis)
    moves = np.broadcast_to(first >= 0, steps.shape)
    stride = int(steps[moves][0]) if moves.any() else 0
    if (steps != stride * moves).any() or ((self.table >= 0) != (first >= 0)).any():
      return None
    strides = [old + stride * (i == axis) for i, old in enumerate(self.strides)]
    return self.replace(table=first, strides=tuple(strides))

  def at(self, axis: int, step: Symbols, length: int = 1) -> "View":
    """Block number `step` of `length` entries along an axis, which the table must lack."""
    stride, limit = self.strides[axis] * length, self.shape[axis] // length
    shifts = (Shift(step, stride, limit, is_uniform=True),) if stride else ()
    return self.part(axis, 0, length).replace(shifts=self.shifts + shifts)

  def windows(
    self, shape: Sequence[int], axis_of: Mapping[int, int], starts: Mapping[int, Shift]
  ) -> "View":
    """The entries of a plain view that a gather reads or a scatter writes.

    The result can be read and written, but not rearranged.

    Args:
      shape: that of the result.
      axis_of: for an axis of this view, the axis of the result that runs along it.
      starts: for an axis of this view, the index at which each window starts. Strides are ignored.
    """
    strides = [0] * len(shape)
    for axis, other in axis_of.items():
      strides[other] += self.strides[axis]
    table, shifts = self.table.reshape(*[1] * len(shape), -1), list(self.shifts)
    for axis, start in starts.items():
      if start.indices.is_constant:
        table = table + start.indices.values().astype(np.int64)[..., None] * self.strides[axis]
      elif self.strides[axis] and start.limit > 1:
        shifts.append(start._replace(stride=self.strides[axis]))
    return self.replace(
      shape=tuple(shape), table=table, strides=tuple(strides), shifts=tuple(shifts)
    )

  def entry(self, index: Sequence[int]) -> "View":
    """One entry of some windows, as a scalar."""
    shifts = (x._replace(indices=x.indices.broadcast_to(self.shape)[index]) for x in self.shifts)
    return self.replace(
      shape=(), table=self.offsets()[tuple(index)], strides=(), shifts=tuple(shifts)
    )

  def offsets(self) -> np.ndarray:
    """Where each part of each entry lies, before the shifts."""
    grid = np.indices((*self.shape, 1), sparse=True)
    moved = sum(map(operator.mul, grid, self.strides))
    offsets = np.where(self.table < 0, self.table, self.table + moved)
    return np.broadcast_to(offsets, (*self.shape, part_count(self.dtype)))

  def positions(self) -> Positions:
    """Those of each part of each entry."""
    offsets = self.offsets()
    if not self.shifts:
      return Positions(offsets.ravel())
    (index, stride, limit, is_uniform), moved = _combined(self.shifts)
    indices = np.broadcast_to(index.entries[..., None], offsets.shape).ravel()
    offsets = np.where(offsets < 0, offsets, offsets + moved)
    return Positions(offsets.ravel(), indices, stride, limit, is_uniform)

  def read(self) -> Symbols:
    """The entries as cells. Entries that lie at the same place are read only once."""
    cells = ~self.offsets().ravel()
    if (in_memory := cells < 0).any():
      positions = self.positions()[in_memory]
      keys = (
        positions.offsets if positions.is_static else positions.indices << 32 | positions.offsets
      )
      _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
      cells[in_memory] = self._read(positions[firsts])[places]
    return Symbols.of_parts(
      self.builder, cells.reshape(*self.shape, part_count(self.dtype)), self.dtype
    )

  def _read(self, positions: Positions) -> np.ndarray:
    def emit() -> np.ndarray:
      dtype = part_dtype(self.dtype)
      results = self.builder.cells.new(dtype, len(positions.offsets))
      return self.builder.emit(Read(results, self.array, dtype, positions))

    if self.is_mutable:
      return emit()
    if positions.is_static and self.array in self.builder.collected:
      return self.builder.collected[self.array][positions.offsets]
    places = positions.offsets.tobytes(), positions.indices.tobytes(), positions.stride
    return self.builder.once((self.array, *places), emit)

  def write(self, x: Symbols, *, adds: bool = False, only_if: Symbols | None = None) -> None:
    """Sets the entries, or adds to them, in order.

    Args:
      only_if: a mask that broadcasts to the entries, and may differ from example to example.
    """
    positions, cells = self.positions(), x.broadcast_to(self.shape).parts().ravel()
    if only_if is not None:
      positions = self._masked(positions, only_if)
      if positions.is_static:
        kept = np.repeat(only_if.broadcast_to(self.shape).values().ravel(), part_count(self.dtype))
        positions, cells = positions[kept], cells[kept]
    if len(cells):
      self.builder.emit(Write(NO_CELLS, self.array, part_dtype(self.dtype), positions, cells, adds))

  def _masked(self, positions: Positions, mask: Symbols) -> Positions:
    """The positions with an index that drops the write wherever the mask is false."""
    if mask.is_constant and (positions.is_static or mask.values().all()):
      return positions
    shape = (*self.shape, part_count(self.dtype))
    indices = Symbols(
      self.builder, 0 if positions.is_static else positions.indices.reshape(shape), INT32
    )
    masked = where(mask[..., None], indices, OUT_OF_RANGE).broadcast_to(shape).entries.ravel()
    stride = positions.stride or 1
    return Positions(positions.offsets, masked, stride, positions.limit, False, may_drop=True)


Operand = Symbols | View


def cells_of(x: Operand) -> Symbols:
  return x.read() if isinstance(x, View) else x


def row_major_strides(shape: Sequence[int], parts: int) -> list[int]:
  return [math.prod(shape[axis + 1 :]) * parts for axis in range(len(shape))]


def _strides_of(places: np.ndarray, parts: int) -> list[int] | None:
  """The strides of a plain view with these offsets, if there is one."""
  first, strides = int(places.flat[0]), []
  for axis, size in enumerate(places.shape):
    second = tuple(int(i == axis and size > 1) for i in range(places.ndim))
    strides.append(int(places[second]) - first)
  grid = np.indices(places.shape, sparse=True)
  is_plain = (
    strides[-1] == parts - 1 and (places == first + sum(map(operator.mul, grid, strides))).all()
  )
  return strides[:-1] if is_plain else None


def _combined(shifts: Sequence[Shift]) -> tuple[Shift, int]:
  """One shift that does what these do, if the offsets are also moved by the second result."""
  if len(shifts) == 1:
    return shifts[0], 0
  unit = math.gcd(*(shift.stride for shift in shifts))
  terms, moved = [], 0
  for index, stride, limit, _ in shifts:
    if stride < 0:  # Count from the other end, so that the sum is never negative.
      index, moved = index.constant(limit - 1) - index, moved + stride * (limit - 1)
    terms.append(index * (abs(stride) // unit))
  limit = 1 + sum(abs(shift.stride) // unit * (shift.limit - 1) for shift in shifts)
  is_uniform = all(shift.is_uniform for shift in shifts)
  return Shift(functools.reduce(operator.add, terms), unit, limit, is_uniform), moved
