"""Primitives that only rearrange entries, or make constants."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.rules.rule import ALL_OPERANDS, Kind, Labels, Use, aligned, rule
from jax_linalg._regions.symbols import Symbols, concatenate

_RENAMES: dict[str, Any] = {"kind": Kind.RENAMES, "linear_in": ALL_OPERANDS, "cycles": 0}


def _axes(node: Node) -> range:
  return range(len(node.outputs[0].shape))


@rule("copy stage stop_gradient name pvary", aligned, **_RENAMES)
def _identity(use: Use, x: Symbols, *, name: str = "", axes: Any = ()) -> Symbols:
  return x


def _names_a_place(node: Node) -> str | None:
  places = (*node.params["devices"], *node.params["srcs"])
  return None if places == (None, None) else "it says where an array is to lie"


@rule("device_put", aligned, objection=_names_a_place, **_RENAMES)
def _put_anywhere(use: Use, x: Symbols, *, devices: Any, srcs: Any, copy_semantics: Any) -> Symbols:
  return x


def _broadcast_labels(node: Node) -> Labels:
  return [(node.inputs[0], node.params["broadcast_dimensions"]), (node.outputs[0], _axes(node))]


@rule("broadcast_in_dim", _broadcast_labels, **_RENAMES)
def _broadcast(use: Use, x: Symbols, *, shape: Any, broadcast_dimensions: Sequence[int]) -> Symbols:
  sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
  ascending = x.transpose(*np.argsort(broadcast_dimensions))
  return ascending.reshape(*(sizes.get(axis, 1) for axis in _axes(use.node)))


def _transpose_labels(node: Node) -> Labels:
  return [(node.inputs[0], _axes(node)), (node.outputs[0], node.params["permutation"])]


@rule("transpose", _transpose_labels, **_RENAMES)
def _transpose(use: Use, x: Symbols, *, permutation: Sequence[int]) -> Symbols:
  return x.transpose(*permutation)


def _reshape_labels(node: Node) -> Labels:
  """An axis survives if the result has one of its size, with as many entries before it."""
  (x,), (y,) = node.inputs, node.outputs
  order = list(node.params.get("dimensions") or ()) if node.name == "reshape" else []
  order = order or list(range(len(x.shape)))

  def spans(shape: Sequence[int]) -> list[Hashable]:
    return [(math.prod(shape[:axis]), size) for axis, size in enumerate(shape)]

  before, after = spans([x.shape[axis] for axis in order]), spans(y.shape)
  kept = set(before) & set(after)
  before = [before[order.index(axis)] for axis in range(len(x.shape))]
  return [(v, [s if s in kept else None for s in own]) for v, own in ((x, before), (y, after))]


@rule("reshape", _reshape_labels, **_RENAMES)
def _reshape(use: Use, x: Symbols, *, new_sizes: Any, dimensions: Sequence[int] | None) -> Symbols:
  return (x.transpose(*dimensions) if dimensions else x).reshape(*use.shape)


@rule("squeeze", _reshape_labels, **_RENAMES)
def _squeeze(use: Use, x: Symbols, *, dimensions: Any) -> Symbols:
  return x.reshape(*use.shape)


def _resized_labels(node: Node) -> Labels:
  sizes = zip(node.inputs[0].shape, node.outputs[0].shape, strict=True)
  return aligned(node, [axis for axis, (old, new) in enumerate(sizes) if old != new])


@rule("slice", _resized_labels, **_RENAMES)
def _slice(
  use: Use, x: Symbols, *, start_indices: Any, limit_indices: Any, strides: Any
) -> Symbols:
  return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * len(x.shape)))]


@rule("tile", _resized_labels, **_RENAMES)
def _tile(use: Use, x: Symbols, *, reps: Sequence[int]) -> Symbols:
  return x.with_entries(np.tile(x.entries, reps))


@rule("rev", lambda node: aligned(node, node.params["dimensions"]), **_RENAMES)
def _reverse(use: Use, x: Symbols, *, dimensions: Sequence[int]) -> Symbols:
  return x.with_entries(np.flip(x.entries, tuple(dimensions)))


@rule("concatenate", lambda node: aligned(node, [node.params["dimension"]]), **_RENAMES)
def _concatenate(use: Use, *arrays: Symbols, dimension: int) -> Symbols:
  return concatenate(arrays, dimension)


@rule("split", lambda node: aligned(node, [node.params["axis"]]), **_RENAMES)
def _split(use: Use, x: Symbols, *, sizes: Sequence[int], axis: int) -> list[Symbols]:
  return list(map(x.with_entries, np.split(x.entries, np.cumsum(sizes)[:-1], axis)))


def _stack_labels(node: Node) -> Labels:
  parts, (whole,) = node.inputs, node.outputs[:1]
  if node.name == "unstack":
    parts, (whole,) = node.outputs, node.inputs
  axes, stacked = range(len(whole.shape)), node.params["axis"]
  others = [axis for axis in axes if axis != stacked]
  return [(whole, [None if a == stacked else a for a in axes]), *((x, others) for x in parts)]


@rule("stack", _stack_labels, **_RENAMES)
def _stack(use: Use, *arrays: Symbols, axis: int) -> Symbols:
  return arrays[0].with_entries(np.stack([x.entries for x in arrays], axis))


@rule("unstack", _stack_labels, **_RENAMES)
def _unstack(use: Use, x: Symbols, *, axis: int) -> list[Symbols]:
  return list(map(x.with_entries, np.moveaxis(x.entries, axis, 0)))


def _pad_labels(node: Node) -> Labels:
  return aligned(node, [axis for axis, own in enumerate(node.params["padding_config"]) if any(own)])


@rule("pad", _pad_labels, **_RENAMES)
def _pad(use: Use, x: Symbols, filler: Symbols, *, padding_config: Any) -> Symbols:
  sources, targets = [], []
  for (low, _, interior), old, new in zip(padding_config, x.shape, use.shape, strict=True):
    places = low + np.arange(old) * (interior + 1)
    sources.append(np.flatnonzero((places >= 0) & (places < new)))  # Negative padding crops.
    targets.append(places[sources[-1]])
  entries = np.full(use.shape, filler.entries)
  entries[np.ix_(*targets)] = x.entries[np.ix_(*sources)]
  return x.with_entries(entries)


@rule("iota", lambda node: aligned(node, [node.params["dimension"]]), **_RENAMES)
def _iota(use: Use, *, dtype: Any, shape: Any, dimension: int) -> Symbols:
  counting = np.indices(use.shape, sparse=True)[dimension]
  return Symbols.of_constant(use.builder, counting.astype(use.dtype))


@rule("empty empty2", aligned, **_RENAMES)
def _empty(use: Use, *, dtype: Any, shape: Any = (), memory_space: Any = None) -> Symbols:
  return Symbols(use.builder, 0, use.dtype)
