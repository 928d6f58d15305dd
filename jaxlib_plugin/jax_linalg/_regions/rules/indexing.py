"""Gathers, scatters and dynamic slices. With constant indices they only rearrange entries."""

import dataclasses
import math
import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import KEY, Node
from jax_linalg._regions.instructions import Gather, Positions, Scatter
from jax_linalg._regions.rules.rule import FIRST_OPERAND, Labels, Use, aligned, rule
from jax_linalg._regions.symbols import (
  BOOL,
  INT32,
  Combine,
  Symbols,
  maximum,
  minimum,
  part_count,
  part_dtype,
  where,
)

_CYCLES = 12  # The lanes are moved one by one.
# A smaller table that all examples share is copied into cells, and a larger one read in place.
_LARGEST_COPIED_TABLE = 64
_OUT_OF_RANGE = -(2**30)


@dataclasses.dataclass
class _Places:
  """Where some entries lie in a flattened operand: at offsets + stride × indices."""

  offsets: np.ndarray
  indices: Symbols | None = None  # None if the places are constants.
  stride: int = 1
  is_shared: bool = False
  in_range: Symbols | None = None  # Whether the window lay within the operand before clamping.

  def positions(self, parts: int, selected: Any = ...) -> Positions:
    assert self.indices is not None
    offsets = self.offsets[selected][..., None] * parts + np.arange(parts)
    indices = np.broadcast_to(self.indices.entries, self.offsets.shape)[selected]
    indices = np.broadcast_to(indices[..., None], offsets.shape)
    return Positions(offsets.ravel(), indices.ravel(), self.stride * parts, self.is_shared)


def _locate(
  x: Symbols,
  shape: Sequence[int],
  axis_of: Mapping[int, int],
  starts: Mapping[int, tuple[Symbols, int]],
  is_shared: bool,
) -> _Places:
  """The places in `x` of the entries of an array of `shape`.

  Args:
    axis_of: for an axis of `x`, the axis of that array that runs along it.
    starts: for an axis of `x`, where the window starts and how long it is. As in XLA, a start is
      moved as far as it must be for the window to fit.
  """
  strides = [math.prod(x.shape[axis + 1 :]) for axis in range(len(x.shape))]
  grid = np.indices(shape, sparse=True)
  offsets = np.zeros(shape, np.int64) + sum(strides[d] * grid[a] for d, a in axis_of.items())
  in_range, varying = x.constant(True, BOOL), []
  for axis, (start, length) in starts.items():
    last = x.shape[axis] - length
    if x.builder.index_limit(start.entries) > last + 1:
      clamped = start.apply("max", 0).apply("min", last)
      in_range, start = in_range & clamped.equals(start), clamped
    if start.is_constant:
      offsets = offsets + start.values().astype(np.int64) * strides[axis]
    elif last > 0:
      varying.append((start.astype(INT32), strides[axis]))
  if not varying:
    return _Places(offsets, in_range=in_range)
  unit = math.gcd(*(stride for _, stride in varying))
  indices, *others = (start * (stride // unit) for start, stride in varying)
  return _Places(offsets, sum(others, indices), unit, is_shared, in_range)


def _gather(x: Symbols, places: _Places) -> Symbols:
  if places.indices is None:
    return x.with_entries(x.entries.ravel()[places.offsets])
  builder, parts = x.builder, part_count(x.dtype)
  source: Any = x.parts().ravel()
  if source.size > _LARGEST_COPIED_TABLE and x.dtype != BOOL and (origin := builder.origin(source)):
    buffer, offsets = origin
    if not any(builder.buffers[buffer].strides) and (offsets == np.arange(source.size)).all():
      source = buffer
  results = builder.new_cells(*places.offsets.shape, parts)
  builder.emit(Gather(part_dtype(x.dtype), source, places.positions(parts), results.ravel()))
  return Symbols.of_parts(builder, results, x.dtype)


def _scatter(x: Symbols, places: _Places, updates: Symbols, combine: Combine | None) -> Symbols:
  """Applies the updates in order. Those that are not `in_range` are dropped."""
  in_range = places.in_range or x.constant(True, BOOL)
  if places.indices is None and in_range.is_constant:
    kept = np.broadcast_to(in_range.values(), updates.shape)
    return _scatter_to_constant_places(x, places.offsets[kept], updates[kept], combine)

  indices = places.indices or x.constant(0, INT32)
  places = dataclasses.replace(places, indices=where(in_range, indices, _OUT_OF_RANGE))
  parts = part_count(x.dtype)

  def emit(x: Symbols, mode: Any, selected: Any, values: Symbols) -> Symbols:
    results = x.builder.new_cells(*x.shape, parts)
    initial, positions = x.parts().ravel(), places.positions(parts, selected)
    x.builder.emit(
      Scatter(
        part_dtype(x.dtype), mode, initial, positions, values.parts().ravel(), results.ravel()
      )
    )
    return Symbols.of_parts(x.builder, results, x.dtype)

  if combine is None or combine is operator.add:
    return emit(x, "add" if combine else "set", ..., updates)
  # A later update may meet the place of an earlier one, so they are combined one at a time.
  indices = indices.broadcast_to(updates.shape)
  for at in np.ndindex(updates.shape):
    old = _gather(x, _Places(np.asarray(places.offsets[at]), indices[at], places.stride))
    x = emit(x, "set", (*at, ...), combine(old, updates[at]))
  return x


def _scatter_to_constant_places(
  x: Symbols, places: np.ndarray, updates: Symbols, combine: Combine | None
) -> Symbols:
  entries = x.entries.flatten()
  while len(places):  # Each round takes the first remaining update of each place.
    targets, first = np.unique(places, return_index=True)
    values = (
      combine(x.with_entries(entries[targets]), updates[first]) if combine else updates[first]
    )
    entries[targets] = values.entries
    places, updates = np.delete(places, first), x.with_entries(np.delete(updates.entries, first))
  return x.with_entries(entries.reshape(x.shape))


def scatter_along_last_axis(x: Symbols, places: Symbols) -> Symbols:
  """y[..., places[..., i]] = x[..., i], where each row of `places` is a permutation."""
  last = len(x.shape) - 1
  x.builder.note_indices(places.entries, x.shape[last])
  located = _locate(x, x.shape, {a: a for a in range(last)}, {last: (places, 1)}, is_shared=False)
  return _scatter(x, located, x, None)


@dataclasses.dataclass(frozen=True)
class _Windows:
  """The dimension numbers of a gather or a scatter, in common terms.

  The *windowed* array is the result of a gather, or the updates of a scatter.
  """

  window_axes: Mapping[int, int]  # From an axis of the operand to one of the windowed array.
  paired_axes: Mapping[int, int]  # Likewise, for those that the indices have too.
  index_axes: Sequence[int]  # The axes of the windowed array that the indices have.
  started_axes: Sequence[int]  # The axes of the operand at which the indices point.

  @classmethod
  def of(cls, node: Node) -> "_Windows":
    operand, windowed = node.inputs[0], (*node.inputs[2:], *node.outputs)[0]
    windows, dropped, started, paired, partners = node.params["dimension_numbers"]
    index_axes = [axis for axis in range(len(windowed.shape)) if axis not in windows]
    spanned = [axis for axis in range(len(operand.shape)) if axis not in (*dropped, *paired)]
    return cls(
      dict(zip(spanned, windows, strict=True)),
      {axis: index_axes[partner] for axis, partner in zip(paired, partners, strict=True)},
      index_axes,
      started,
    )

  def locate(self, use: Use, x: Symbols, indices: Symbols, shape: Sequence[int]) -> _Places:
    spread = [size if axis in self.index_axes else 1 for axis, size in enumerate(shape)]
    lengths = {axis: shape[own] for axis, own in self.window_axes.items()}
    starts = {
      axis: (indices[..., i].reshape(*spread), lengths.get(axis, 1))
      for i, axis in enumerate(self.started_axes)
    }
    is_shared = use.within.is_shared(use.node.inputs[1])
    return _locate(x, shape, {**self.window_axes, **self.paired_axes}, starts, is_shared)


def _window_labels(node: Node) -> Labels:
  windows = _Windows.of(node)
  operand, indices, windowed = (*node.inputs, *node.outputs)[:3]
  batch = dict(windows.paired_axes)
  for axis, own in windows.window_axes.items():
    if axis not in windows.started_axes and operand.shape[axis] == windowed.shape[own]:
      batch[axis] = own
  # The updates of a scatter meet each other, unless the operand has their axis too.
  is_gather = node.name == "gather"
  free = {*batch.values(), *(windows.index_axes if is_gather else ())}
  of_operand: list[Hashable] = [batch.get(axis) for axis in range(len(operand.shape))]
  return [
    (operand, of_operand),
    (indices, [*(axis if axis in free else None for axis in windows.index_axes), None]),
    (windowed, [axis if axis in free else None for axis in range(len(windowed.shape))]),
    *([] if is_gather else [(node.outputs[0], of_operand)]),
  ]


def _cannot_index(node: Node) -> str | None:
  mode = node.params.get("mode")
  if mode is not None and mode.name not in ("CLIP", "FILL_OR_DROP", "PROMISE_IN_BOUNDS"):
    return f"its mode {mode.name} is not supported in regions"
  if node.inputs[0].dtype is KEY and mode is not None and mode.name == "FILL_OR_DROP":
    return "it may fill in random keys"
  if node.name == "scatter" and node.params["update_jaxpr"] is not None:
    return "it applies a function"
  return "its operand is empty" if node.inputs[0].size == 0 < node.outputs[0].size else None


_INDEXES: dict[str, Any] = {
  "objection": _cannot_index,
  "cycles": _CYCLES,
  "renames_if_constant": slice(1, 2),
}


@rule("gather", _window_labels, linear_in=FIRST_OPERAND, **_INDEXES)
def _gather_windows(
  use: Use,
  x: Symbols,
  indices: Symbols,
  *,
  dimension_numbers: Any,
  slice_sizes: Any,
  unique_indices: bool,
  indices_are_sorted: bool,
  mode: Any,
  fill_value: Any,
) -> Symbols:
  places = _Windows.of(use.node).locate(use, x, indices, use.shape)
  result = _gather(x, places)
  if mode.name != "FILL_OR_DROP" or places.in_range is None:
    return result
  filler = use.within.pass_on(x.constant(fill_value), use.node.inputs[1], use.node.outputs[0])
  return where(places.in_range, result, filler)


def _enter_scatter(name: str, dtype_kinds: str, combine: Combine | None, **fields: Any) -> None:
  @rule(name, _window_labels, dtype_kinds=dtype_kinds, **_INDEXES, **fields)
  def scatter_windows(
    use: Use,
    x: Symbols,
    indices: Symbols,
    updates: Symbols,
    *,
    update_jaxpr: Any,
    update_consts: Any,
    dimension_numbers: Any,
    indices_are_sorted: bool,
    unique_indices: bool,
    mode: Any,
  ) -> Symbols:
    places = _Windows.of(use.node).locate(use, x, indices, updates.shape)
    if mode.name == "CLIP":
      places.in_range = None
    if name == "scatter-sub":
      updates = -updates
    return _scatter(x, places, updates, combine)


_OPERAND_AND_UPDATES = (slice(0, None, 2),)
_enter_scatter("scatter", "biufc", None, linear_in=_OPERAND_AND_UPDATES)
_enter_scatter("scatter-add", "iufc", operator.add, linear_in=_OPERAND_AND_UPDATES)
_enter_scatter("scatter-sub", "iufc", operator.add, linear_in=_OPERAND_AND_UPDATES)
_enter_scatter("scatter-mul", "iufc", operator.mul)
_enter_scatter("scatter-max", "biuf", maximum)
_enter_scatter("scatter-min", "biuf", minimum)


def _slice_labels(node: Node) -> Labels:
  window = node.outputs[0] if node.name == "dynamic_slice" else node.inputs[1]
  sizes = zip(node.inputs[0].shape, window.shape, strict=True)
  return aligned(node, [axis for axis, (whole, part) in enumerate(sizes) if whole != part])


def _locate_slice(use: Use, x: Symbols, starts: Sequence[Symbols], shape: Sequence[int]) -> _Places:
  axes = range(len(shape))
  windows = {axis: (starts[axis], shape[axis]) for axis in axes if shape[axis] < x.shape[axis]}
  places = _locate(x, shape, {axis: axis for axis in axes}, windows, is_shared=True)
  return dataclasses.replace(places, in_range=None)


@rule("dynamic_slice", _slice_labels, objection=_cannot_index, linear_in=FIRST_OPERAND)
def _dynamic_slice(use: Use, x: Symbols, *starts: Symbols, slice_sizes: Any) -> Symbols:
  return _gather(x, _locate_slice(use, x, starts, use.shape))


@rule("dynamic_update_slice", _slice_labels, objection=_cannot_index, linear_in=(slice(0, 2),))
def _dynamic_update_slice(use: Use, x: Symbols, update: Symbols, *starts: Symbols) -> Symbols:
  return _scatter(x, _locate_slice(use, x, starts, update.shape), update, None)
