"""Which arrays a body may change in place, and whether anything still needs their old entries."""

import collections
import heapq
from collections.abc import Iterable, Mapping, Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.ir.instructions import Array
from jax_linalg._regions.ir.symbols import Symbols
from jax_linalg._regions.ir.views import View
from jax_linalg._regions.rules.indexing import (
  SMALLEST_UPDATED_IN_PLACE,
  indices_of,
  writes_in_place,
)

# For each array that may be changed: None, or a mask of the only examples whose entries may be.
Owned = Mapping[Array, Symbols | None]


class Scope:
  """The body that is being translated."""

  def __init__(self, nodes: Iterable[Node], outputs: Iterable[Value], owned: Owned) -> None:
    self.owned = dict(owned)
    self._uses_left = collections.Counter([*outputs, *(x for node in nodes for x in node.inputs)])
    self._viewers: dict[Array, list[Value]] = collections.defaultdict(list)

  def note_view(self, value: Value, view: View) -> None:
    if view.is_mutable:
      self._viewers[view.array].append(value)

  def note_done(self, node: Node) -> None:
    self._uses_left.subtract(node.inputs)

  def others_needing(self, array: Array, operand: Value) -> list[Value]:
    """The values that view the array, and are read again besides this one use of the operand."""
    viewers = self._viewers[array] = [x for x in self._viewers[array] if self._uses_left[x]]
    return [value for value in viewers if self._uses_left[value] > (value is operand)]

  def forget(self, array: Array, values: Sequence[Value]) -> None:
    self._viewers[array] = [x for x in self._viewers[array] if x not in values]


def updated_in_place(node: Node, batch: Batch) -> set[tuple[tuple[int, ...], object]]:
  """The sorted shape and the dtype of each array that the node or its bodies update by an index."""
  constants = batch.axes.constants
  return {
    kind_of(inner.inputs[0], batch)
    for inner in node.walk()
    if writes_in_place(inner)
    and batch.size_of(inner.inputs[0]) >= SMALLEST_UPDATED_IN_PLACE
    and not all(index in constants for index in indices_of(inner))
  }


def kind_of(value: Value, batch: Batch) -> tuple[tuple[int, ...], object]:
  """Its sorted sizes and its dtype, by which an array is recognised even after a transposition."""
  return tuple(sorted(size for size in batch.shape_of(value) if size > 1)), value.dtype


def with_updates_last(nodes: Sequence[Node], batch: Batch) -> Sequence[Node]:
  """Reorders nodes so that an array is updated only once all that can read it first has done so."""
  updates = {
    node
    for node in nodes
    if (node.bodies or writes_in_place(node)) and updated_in_place(node, batch)
  }
  if not updates:
    return nodes
  producers = {value: i for i, node in enumerate(nodes) for value in node.outputs}
  waits_for = [{producers[x] for x in node.inputs if x in producers} for node in nodes]
  followers = collections.defaultdict(list)
  for i, earlier in enumerate(waits_for):
    for j in earlier:
      followers[j].append(i)
  ready = sorted((node in updates, i) for i, node in enumerate(nodes) if not waits_for[i])
  ordered = []
  while ready:
    _, done = heapq.heappop(ready)
    ordered.append(nodes[done])
    for i in followers[done]:
      waits_for[i].remove(done)
      if not waits_for[i]:
        heapq.heappush(ready, (nodes[i] in updates, i))
  return ordered
