"""Gathers, scatters and dynamic slices. Each costs what it touches, whatever its operand's size."""

import dataclasses
import math
import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import KEY, Node, Value
from jax_linalg._regions.ir.instructions import Buffer
from jax_linalg._regions.ir.loops import plain
from jax_linalg._regions.ir.program import BOOL, INT32
from jax_linalg._regions.ir.symbols import Combine, Symbols, maximum, minimum, where
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, Operand, Shift, View
from jax_linalg._regions.rules.rule import Kind, Labels, Use, aligned, rule

# A scatter-add into zeros that all examples share. It has the operands of `scatter-add`, and is a
# sum over the batch.
SCATTER_SUM = "scatter-sum"

SMALLEST_UPDATED_IN_PLACE = 33  # A smaller array stays in cells, where updates are choices.
_MOST_SELECTS = 64  # Up to this many, choosing among cells beats a trip through memory.
_MOST_UPDATES_ONE_BY_ONE = 256


@dataclasses.dataclass(frozen=True)
class Windows:
  """Some windows of an array: what a gather reads, or a scatter writes.

  Attributes:
    shape: that of the entries in all windows together.
    axis_of: for an axis of the array, the axis of that shape that runs along it.
    starts: for an axis of the array, where each window starts.
    in_range: whether a window lay within the array before its start was clamped.
  """

  shape: Sequence[int]
  axis_of: Mapping[int, int]
  starts: Mapping[int, Shift]
  in_range: Symbols

  @classmethod
  def clamped(
    cls,
    x: Operand,
    shape: Sequence[int],
    axis_of: Mapping[int, int],
    starts: Mapping[int, Symbols],
    is_uniform: bool,
  ) -> "Windows":
    """As in XLA, each start is moved as far as it must be for its window to fit."""
    in_range, shifts = Symbols(x.builder, x.builder.cells.true, BOOL), {}
    for axis, start in starts.items():
      limit = x.shape[axis] - (shape[axis_of[axis]] if axis in axis_of else 1) + 1
      if x.builder.index_limit(start.entries) > limit:
        clamped = minimum(maximum(start, start.constant(0)), start.constant(limit - 1))
        in_range, start = in_range & clamped.equals(start), clamped
      shifts[axis] = Shift(start.astype(INT32), 1, limit, is_uniform)
    return cls(shape, axis_of, shifts, in_range)

  @property
  def are_static(self) -> bool:
    return all(start.indices.is_constant or start.limit == 1 for start in self.starts.values())

  def of(self, view: View) -> View:
    return view.windows(self.shape, self.axis_of, self.starts)

  def among_entries(self, x: Symbols) -> View:
    """A view whose offsets count the entries of `x`. It must not be read or written."""
    return self.of(View.of_array(x.builder, Buffer(INT32, x.size, (), False), INT32, x.shape))

  def gather(self, x: Operand) -> Symbols:
    is_read_in_full = x.size <= min(4 * math.prod(self.shape), MOST_ENTRIES_IN_CELLS)
    if isinstance(x, View) and is_read_in_full and _is_per_example_buffer(x):
      x = x.read()  # Interleaving all of it is quicker than fetching lane by lane.
    if isinstance(x, Symbols) and self.are_static:
      return x.with_entries(x.entries.ravel()[self.among_entries(x).offsets()[..., 0]])
    return self.of(plain(x)).read()

  def scatter(self, use: Use, x: Operand, updates: Symbols, combine: Combine | None) -> Operand:
    """Applies the updates in order. Those that are not in range are dropped."""
    updates = updates.broadcast_to(self.shape)
    if isinstance(x, View) and x.size < SMALLEST_UPDATED_IN_PLACE:
      x = x.read()
    if isinstance(x, Symbols) and self.are_static and self.in_range.is_constant:
      kept = np.broadcast_to(self.in_range.values(), self.shape)
      return _scatter_to_entries(
        x, self.among_entries(x).offsets()[..., 0][kept], updates[kept], combine
      )
    if isinstance(x, Symbols) and self._selects_needed(updates) <= _MOST_SELECTS:
      return self._scatter_by_selects(x, updates, combine)
    target, active = use.within.overwritable(use.node, x)
    self.write(
      target, updates, combine, self.in_range if active is None else self.in_range & active
    )
    return target

  def write(self, target: View, updates: Symbols, combine: Combine | None, mask: Symbols) -> None:
    if combine is None or combine is operator.add:
      self.of(target).write(updates, adds=combine is not None, only_if=mask)
      return
    # A later update may meet the place of an earlier one, so they are combined one at a time.
    windows, mask = self.of(target), mask.broadcast_to(self.shape)
    for index in np.ndindex(*self.shape):
      entry = windows.entry(index)
      entry.write(combine(entry.read(), updates[index]), only_if=mask[index])

  def _selects_needed(self, updates: Symbols) -> int:
    varying = (start.limit for start in self.starts.values() if not start.indices.is_constant)
    return updates.size * int(np.prod(list(varying)))

  def _scatter_by_selects(self, x: Symbols, updates: Symbols, combine: Combine | None) -> Symbols:
    """For each update, every entry that it could hit chooses between its old and its new value."""
    windows, entries = self.among_entries(x), x.entries.flatten()
    in_range = self.in_range.broadcast_to(self.shape)
    for index in np.ndindex(*self.shape):
      entry = windows.entry(index)
      places, hits = entry.offsets()[0], in_range[index]
      for start, stride, limit, _ in entry.shifts:
        places = places[..., None] + stride * np.arange(limit)
        hits = hits[..., None] & start.equals(np.arange(limit))
      old = x.with_entries(entries[places])
      entries[places] = where(
        hits, combine(old, updates[index]) if combine else updates[index], old
      ).entries
    return x.with_entries(entries.reshape(x.shape))


def _is_per_example_buffer(x: View) -> bool:
  return isinstance(x.array, Buffer) and any(x.array.strides)


def _scatter_to_entries(
  x: Symbols, places: np.ndarray, updates: Symbols, combine: Combine | None
) -> Symbols:
  entries = x.entries.flatten()
  while len(places):  # Each round takes the first remaining update of each place.
    targets, first = np.unique(places, return_index=True)
    old = x.with_entries(entries[targets])
    entries[targets] = (combine(old, updates[first]) if combine else updates[first]).entries
    places, updates = np.delete(places, first), x.with_entries(np.delete(updates.entries, first))
  return x.with_entries(entries.reshape(x.shape))


@dataclasses.dataclass(frozen=True)
class _Dimensions:
  """The dimension numbers of a gather or a scatter, in common terms.

  The *windowed* array is the result of a gather, or the updates of a scatter.
  """

  window_axes: Mapping[int, int]  # From an axis of the operand to one of the windowed array.
  paired_axes: Mapping[int, int]  # Likewise, for those that the indices have too.
  index_axes: Sequence[int]  # The axes of the windowed array that the indices have.
  started_axes: Sequence[int]  # The axes of the operand at which the indices point.

  @classmethod
  def of(cls, node: Node) -> "_Dimensions":
    operand, _, windowed = node.values[:3]
    windows, dropped, started, paired, partners = node.params["dimension_numbers"]
    index_axes = [axis for axis in range(len(windowed.shape)) if axis not in windows]
    spanned = [axis for axis in range(len(operand.shape)) if axis not in (*dropped, *paired)]
    return cls(
      dict(zip(spanned, windows, strict=True)),
      {axis: index_axes[partner] for axis, partner in zip(paired, partners, strict=True)},
      index_axes,
      started,
    )


def _windows_of(use: Use, x: Operand, indices: Symbols, shape: Sequence[int]) -> Windows:
  dimensions = _Dimensions.of(use.node)
  spread = [size if axis in dimensions.index_axes else 1 for axis, size in enumerate(shape)]
  starts = {
    axis: indices[..., i].reshape(*spread) for i, axis in enumerate(dimensions.started_axes)
  }
  axis_of = {**dimensions.window_axes, **dimensions.paired_axes}
  windows = Windows.clamped(x, shape, axis_of, starts, use.within.is_shared(use.node.inputs[1]))
  if use.node.params["mode"].name == "CLIP":
    return dataclasses.replace(windows, in_range=indices.constant(True, BOOL))
  return windows


def _window_labels(node: Node) -> Labels:
  """Each label is an axis of the windowed array. An indexed axis of the operand has none."""
  dimensions = _Dimensions.of(node)
  operand, _, windowed = node.values[:3]
  shared_axes = dict(dimensions.paired_axes)
  for axis, other in dimensions.window_axes.items():
    if axis not in dimensions.started_axes and operand.shape[axis] == windowed.shape[other]:
      shared_axes[axis] = other
  # The updates of a scatter meet each other, unless the operand has their axis too, or they add.
  keeps_apart = node.name in ("gather", "scatter-add", SCATTER_SUM)
  free = {*shared_axes.values(), *(dimensions.index_axes if keeps_apart else ())}
  of_operand: list[Hashable] = [shared_axes.get(axis) for axis in range(len(operand.shape))]
  return [
    of_operand,
    [*(axis if axis in free else None for axis in dimensions.index_axes), None],
    [axis if axis in free else None for axis in range(len(windowed.shape))],
    *([] if node.name == "gather" else [of_operand]),
  ]


def _cannot_index(node: Node) -> str | None:
  mode = node.params.get("mode")
  if mode is not None and mode.name not in ("CLIP", "FILL_OR_DROP", "PROMISE_IN_BOUNDS"):
    return f"regions do not support its mode {mode.name}"
  may_fill = mode is not None and mode.name == "FILL_OR_DROP"
  if node.name == "gather" and node.inputs[0].dtype is KEY and may_fill:
    return "it may fill in random keys"
  if node.name == "scatter" and node.params["update_jaxpr"] is not None:
    return "it applies a function"
  return "its operand is empty" if node.inputs[0].size == 0 < node.outputs[0].size else None


def writes_in_place(node: Node) -> bool:
  return node.name.startswith(("scatter", "dynamic_update_slice"))


def updates_of(write: Node) -> Value:
  return write.inputs[1 if write.name == "dynamic_update_slice" else 2]


def indices_of(write: Node) -> Sequence[Value]:
  return write.inputs[2:] if write.name == "dynamic_update_slice" else write.inputs[1:2]


def most_updates(node: Node) -> int:
  """How many entries one example may write at a time."""
  combines_one_by_one = node.name in ("scatter-mul", "scatter-max", "scatter-min")
  return _MOST_UPDATES_ONE_BY_ONE if combines_one_by_one else MOST_ENTRIES_IN_CELLS


_INDEXES: dict[str, Any] = {"kind": Kind.INDEXES, "objection": _cannot_index, "operations": 2}
_BY_INDICES = _INDEXES | {"free_if_constant": slice(1, 2)}


@rule("gather", _window_labels, in_xla="gather", **_BY_INDICES)
def _gather(
  use: Use,
  x: Operand,
  indices: Symbols,
  *,
  dimension_numbers: Any,
  slice_sizes: Any,
  unique_indices: bool,
  indices_are_sorted: bool,
  mode: Any,
  fill_value: Any,
) -> Symbols:
  windows = _windows_of(use, x, indices, use.shape)
  result = windows.gather(x)
  return where(windows.in_range, result, fill_value) if mode.name == "FILL_OR_DROP" else result


def _enter_scatter(name: str, dtype_kinds: str, combine: Combine | None, **fields: Any) -> None:
  @rule(name, _window_labels, dtype_kinds=dtype_kinds, in_xla="scatter", **_BY_INDICES, **fields)
  def scatter(
    use: Use,
    x: Operand,
    indices: Symbols,
    updates: Symbols,
    *,
    update_jaxpr: Any,
    update_consts: Any,
    dimension_numbers: Any,
    indices_are_sorted: bool,
    unique_indices: bool,
    mode: Any,
  ) -> Operand | None:
    windows = _windows_of(use, x, indices, updates.shape)
    if name != SCATTER_SUM:
      return windows.scatter(use, x, -updates if name == "scatter-sub" else updates, combine)
    for sink in use.within.sinks_of(use.node.outputs[0]):
      windows.write(sink, updates, operator.add, windows.in_range)
    return None


_enter_scatter("scatter", "biufcV", None)
_enter_scatter("scatter-add", "iufc", operator.add)
_enter_scatter("scatter-sub", "iufc", operator.add)
_enter_scatter("scatter-mul", "iufc", operator.mul)
_enter_scatter("scatter-max", "biuf", maximum)
_enter_scatter("scatter-min", "biuf", minimum)
_enter_scatter(SCATTER_SUM, "fc", operator.add)


def changes_nothing(use: Use, x: Operand, *others: Symbols) -> bool:
  """Whether a write is known to put back just what it finds."""
  if use.node.name == "dynamic_update_slice":
    updates, windows = others[0], _slice_of(x, others[1:], others[0].shape)
  else:
    updates, windows = others[1], _windows_of(use, x, others[0], others[1].shape)
  if use.node.name not in ("scatter", "dynamic_update_slice") or x.dtype is KEY:
    return False
  found = windows.gather(x)
  # Where a gather gives JAX's usual filler, the write is dropped.
  filler = {"b": True, "f": np.nan, "c": np.nan}.get(x.dtype.kind) or np.iinfo(x.dtype).min
  return any(
    np.array_equal(updates.entries, y.entries)
    for y in (found, where(windows.in_range, found, filler))
  )


def _slice_labels(node: Node) -> Labels:
  window = node.outputs[0] if node.name == "dynamic_slice" else node.inputs[1]
  sizes = zip(node.inputs[0].shape, window.shape, strict=True)
  return aligned(node, [axis for axis, (whole, part) in enumerate(sizes) if whole != part])


def _slice_of(x: Operand, starts: Sequence[Symbols], shape: Sequence[int]) -> Windows:
  """All examples have the same starts. With one for each, `vmap` has made a gather or a scatter."""
  axes = range(len(shape))
  moving = {axis: starts[axis] for axis in axes if shape[axis] < x.shape[axis]}
  windows = Windows.clamped(x, shape, {axis: axis for axis in axes}, moving, is_uniform=True)
  return dataclasses.replace(windows, in_range=windows.in_range.constant(True))


@rule("dynamic_slice", _slice_labels, in_xla="movement", **_INDEXES)
def _dynamic_slice(use: Use, x: Operand, *starts: Symbols, slice_sizes: Any) -> Symbols:
  return _slice_of(x, starts, use.shape).gather(x)


@rule("dynamic_update_slice", _slice_labels, in_xla="movement", **_INDEXES)
def _dynamic_update_slice(use: Use, x: Operand, update: Symbols, *starts: Symbols) -> Operand:
  return _slice_of(x, starts, update.shape).scatter(use, x, update, None)
