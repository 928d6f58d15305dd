"""Primitives that only rearrange entries, or make constants."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.loops import reshape
from jax_linalg._regions.ir.symbols import Symbols, concatenate
from jax_linalg._regions.ir.views import Operand
from jax_linalg._regions.rules.rule import Kind, Labels, Use, aligned, rule

_VIEWS: dict[str, Any] = {"kind": Kind.VIEWS, "operations": 0, "in_xla": "movement"}
_FREE_VIEWS = _VIEWS | {"in_xla": "free"}
_REARRANGES = _VIEWS | {"kind": Kind.REARRANGES}


def _axes(node: Node) -> range:
  return range(len(node.outputs[0].shape))


@rule("copy stage stop_gradient name pvary", aligned, **_FREE_VIEWS)
def _identity(use: Use, x: Operand, *, name: str = "", axes: Any = ()) -> Operand:
  return x


def _names_a_place(node: Node) -> str | None:
  places = (*node.params["devices"], *node.params["srcs"])
  return None if places == (None, None) else "it says where an array is to lie"


@rule("device_put", aligned, objection=_names_a_place, **_FREE_VIEWS)
def _put_anywhere(use: Use, x: Operand, *, devices: Any, srcs: Any, copy_semantics: Any) -> Operand:
  return x


def _broadcast_labels(node: Node) -> Labels:
  return [node.params["broadcast_dimensions"], _axes(node)]


@rule("broadcast_in_dim", _broadcast_labels, **_FREE_VIEWS)
def _broadcast(use: Use, x: Operand, *, shape: Any, broadcast_dimensions: Sequence[int]) -> Operand:
  """The translator widens every result to its shape, so this only adds the axes."""
  sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
  ascending = x.transpose(*np.argsort(broadcast_dimensions).tolist())
  return reshape(ascending, [sizes.get(axis, 1) for axis in _axes(use.node)])


@rule("transpose", lambda node: [_axes(node), node.params["permutation"]], **_VIEWS)
def _transpose(use: Use, x: Operand, *, permutation: Sequence[int]) -> Operand:
  return x.transpose(*permutation)


def _reshape_labels(node: Node) -> Labels:
  """An axis survives if the result has one of its size, with as many entries before it."""
  (x,), (y,) = node.inputs, node.outputs
  order = list(node.params.get("dimensions") or ()) if node.name == "reshape" else []
  order = order or list(range(len(x.shape)))

  def spans(shape: Sequence[int]) -> list[Hashable]:
    return [(math.prod(shape[:axis]), size) for axis, size in enumerate(shape)]

  before, after = spans([x.shape[axis] for axis in order]), spans(y.shape)
  kept = {span for span in set(before) & set(after) if before.count(span) == after.count(span) == 1}
  before = [before[order.index(axis)] for axis in range(len(x.shape))]
  return [[span if span in kept else None for span in side] for side in (before, after)]


@rule("reshape", _reshape_labels, **_FREE_VIEWS)
def _reshape(use: Use, x: Operand, *, new_sizes: Any, dimensions: Sequence[int] | None) -> Operand:
  return reshape(x.transpose(*dimensions) if dimensions else x, use.shape)


@rule("squeeze", _reshape_labels, **_FREE_VIEWS)
def _squeeze(use: Use, x: Operand, *, dimensions: Any) -> Operand:
  return reshape(x, use.shape)


def _resized_labels(node: Node) -> Labels:
  sizes = zip(node.inputs[0].shape, node.outputs[0].shape, strict=True)
  return aligned(node, [axis for axis, (old, new) in enumerate(sizes) if old != new])


@rule("slice", _resized_labels, **_VIEWS)
def _slice(
  use: Use, x: Operand, *, start_indices: Any, limit_indices: Any, strides: Any
) -> Operand:
  return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * len(x.shape)))]


@rule("rev", lambda node: aligned(node, node.params["dimensions"]), **_VIEWS)
def _reverse(use: Use, x: Operand, *, dimensions: Sequence[int]) -> Operand:
  return x.flip(*dimensions)


def _part(x: Operand, axis: int, start: int, stop: int) -> Operand:
  return x[tuple(slice(start, stop) if i == axis else slice(None) for i in range(len(x.shape)))]


@rule("split", lambda node: aligned(node, [node.params["axis"]]), **_VIEWS)
def _split(use: Use, x: Operand, *, sizes: Sequence[int], axis: int) -> list[Operand]:
  ends = np.cumsum(sizes).tolist()
  return [_part(x, axis, end - size, end) for size, end in zip(sizes, ends, strict=True)]


def _stack_labels(node: Node) -> Labels:
  """The whole array is the last value of a `stack`, and the first of an `unstack`."""
  is_stack = node.name == "stack"
  axes, stacked = range(len(node.values[-is_stack].shape)), node.params["axis"]
  whole = [[None if axis == stacked else axis for axis in axes]]
  parts = [[axis for axis in axes if axis != stacked]] * (len(node.values) - 1)
  return [*parts, *whole] if is_stack else [*whole, *parts]


@rule("unstack", _stack_labels, **_VIEWS)
def _unstack(use: Use, x: Operand, *, axis: int) -> list[Operand]:
  return [reshape(_part(x, axis, i, i + 1), use.shape) for i in range(x.shape[axis])]


@rule("stack", _stack_labels, **_REARRANGES)
def _stack(use: Use, *arrays: Symbols, axis: int) -> Symbols:
  return arrays[0].with_entries(np.stack([x.entries for x in arrays], axis))


@rule("concatenate", lambda node: aligned(node, [node.params["dimension"]]), **_REARRANGES)
def _concatenate(use: Use, *arrays: Symbols, dimension: int) -> Symbols:
  return concatenate(arrays, dimension)


@rule("tile", _resized_labels, **_REARRANGES)
def _tile(use: Use, x: Symbols, *, reps: Sequence[int]) -> Symbols:
  return x.with_entries(np.tile(x.entries, reps))


def _pad_labels(node: Node) -> Labels:
  return aligned(
    node, [i for i, padding in enumerate(node.params["padding_config"]) if any(padding)]
  )


@rule("pad", _pad_labels, **_REARRANGES)
def _pad(use: Use, x: Symbols, filler: Symbols, *, padding_config: Any) -> Symbols:
  sources, targets = [], []
  for (low, _, interior), old, new in zip(padding_config, x.shape, use.shape, strict=True):
    places = low + np.arange(old) * (interior + 1)
    sources.append(np.flatnonzero((places >= 0) & (places < new)))  # Negative padding crops.
    targets.append(places[sources[-1]])
  entries = np.full(use.shape, filler.entries)
  entries[np.ix_(*targets)] = x.entries[np.ix_(*sources)]
  return x.with_entries(entries)


def counting_labels(node: Node) -> Labels:
  """For a node whose results count along their axes.

  When an axis of such a node is rolled, the step of that loop becomes an operand, and the axis is
  added to the parameter `rolled_axes`.
  """
  return aligned(node)


def indices_along(
  use: Use, axis: int, steps: Sequence[Symbols], rolled_axes: Sequence[int]
) -> Symbols:
  """The index of each entry of the result along one axis."""
  if axis in rolled_axes:
    return steps[rolled_axes.index(axis)]
  return use.within.indices_along(use.node.outputs[0], axis)


@rule("iota", counting_labels, **_REARRANGES | {"in_xla": "free"})
def _iota(
  use: Use, *steps: Symbols, dtype: Any, shape: Any, dimension: int, rolled_axes: Sequence[int] = ()
) -> Symbols:
  return indices_along(use, dimension, steps, rolled_axes).astype(use.dtype)


@rule("empty empty2", aligned, **_FREE_VIEWS)
def _empty(use: Use, *, dtype: Any, shape: Any = (), memory_space: Any = None) -> Symbols:
  return Symbols(use.builder, 0, use.dtype)
