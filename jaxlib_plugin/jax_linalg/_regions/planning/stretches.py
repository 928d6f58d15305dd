"""Gathers the nodes that are to be held into stretches, such that none waits for its own results.

Each node gets a *stage*. Within a stage, XLA's nodes run first, and then the stretches of each
owner in the order of their ranks. A node moves to the next stage if it needs a value that comes
later in this one.
"""

import collections
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.planning.links import is_floating

# Unrelated nodes share a region only while its results stay this small. XLA could free them sooner.
_MOST_MERGED_BYTES = 8 << 20


@dataclasses.dataclass(frozen=True, order=True)
class Owner:
  """Nodes share a stretch only if they have the same owner."""

  rank: tuple[int, ...]
  batch: Batch = dataclasses.field(compare=False)

  def half(self, number: int) -> "Owner":
    return Owner((*self.rank, number), self.batch)


class Slot(NamedTuple):
  """When a node runs. Each slot with a rank is one stretch."""

  stage: int
  rank: tuple[int, ...] = ()
  number: int = 0


class Stretches:
  def __init__(
    self, nodes: Sequence[Node], outputs: Sequence[Value], owners: Mapping[Node, Owner], axes: Axes
  ) -> None:
    self._nodes, self._outputs, self._axes = nodes, outputs, axes
    self._batches = {owner.rank: owner.batch for owner in owners.values()}
    self._floating = {node for node in nodes if is_floating(node, axes)}
    self._slots: dict[Node, Slot] = {}  # Of the held nodes, and of the views of their results.
    self._widened: set[Node] = set()  # Those of these views that are larger than what they show.
    self._producers = {value: node for node in nodes for value in node.outputs}
    self._find_stages(owners)
    self._separate_parts()

  def _find_stages(self, owners: Mapping[Node, Owner]) -> None:
    ready: dict[Value, Slot] = {}  # The first slot that can read each value.
    last_effect = Slot(0)
    for node in self._nodes:
      latest = max((ready.get(value, Slot(0)) for value in node.inputs), default=Slot(0))
      rank = owners[node].rank if node in owners else ()
      if node in self._floating and latest.rank and not self._batches[latest.rank].objection(node):
        rank = latest.rank
        if (
          node.outputs[0].size > node.inputs[0].size
          or self._producers.get(node.inputs[0]) in self._widened
        ):
          self._widened.add(node)
      slot = Slot(latest.stage + (rank < latest.rank), rank)
      if node.has_effects:
        slot = last_effect = max(slot, last_effect)
      if rank:
        self._slots[node] = slot
      for value in node.outputs:
        ready[value] = Slot(slot.stage + 1) if rank and self._batches[rank].is_sum(value) else slot

  def _separate_parts(self) -> None:
    """Splits slots into their connected parts.

    A part waits for its readers if it can, and shares a stretch with others if it is small.
    """
    readers: dict[Value, list[Node | None]] = collections.defaultdict(list)
    for value, reader in (
      *((x, None) for x in self._outputs),
      *((x, n) for n in self._nodes for x in n.inputs),
    ):
      readers[value].append(reader)
    filled: dict[Slot, list[int]] = collections.defaultdict(
      lambda: [0]
    )  # The bytes that each stretch gives.
    for part in sorted(self._parts(), key=lambda part: self._slots[part[0]], reverse=True):
      slot, members = self._slots[part[0]], set(part)
      given = [
        value for node in part for value in node.outputs if not members.issuperset(readers[value])
      ]
      later = {self._slots.get(x) for value in given for x in readers[value] if x not in members}  # type: ignore[arg-type]
      has_sums = any(map(self._batches[slot.rank].is_sum, given))
      if len(later) == 1 and (other := later.pop()) and other.rank == slot.rank and not has_sums:
        slot = other
      else:
        sizes, size = filled[slot], sum(value.bytes for value in given)
        if sizes[-1] and sizes[-1] + size > _MOST_MERGED_BYTES:
          sizes.append(0)
        sizes[-1] += size
        slot = slot._replace(number=len(sizes) - 1)
      self._slots.update(dict.fromkeys(part, slot))

  def _parts(self) -> list[list[Node]]:
    part_of: dict[Node, list[Node]] = {}
    for node, slot in self._slots.items():
      part = part_of[node] = [node]
      for producer in map(self._producers.get, node.inputs):
        if (
          producer
          and self._slots.get(producer) == slot
          and (other := part_of[producer]) is not part
        ):
          smaller, part = sorted([part, other], key=len)
          part += smaller
          part_of.update(dict.fromkeys(smaller, part))
    return list({id(part): part for part in part_of.values()}.values())

  def without(self, dropped: Collection[Slot]) -> tuple[dict[Slot, Stretch], list[Node]]:
    """The stretch of each slot that is not dropped, and the nodes that are left to XLA.

    A floating node may be in several stretches.
    """
    wanted_in: dict[Value, set[Slot | None]] = collections.defaultdict(set)  # None stands for XLA.
    for value in self._outputs:
      wanted_in[value].add(None)
    members: dict[Slot | None, list[Node]] = collections.defaultdict(list)
    exported: dict[Slot | None, list[Value]] = collections.defaultdict(list)
    for node in reversed(self._nodes):
      wanted = set().union(*(wanted_in[value] for value in node.outputs))
      if not wanted and not node.has_effects:
        continue
      home = None if self._slots.get(node) in dropped else self._slots.get(node)
      slots = {home}
      if node in self._floating and (home is None or node in self._widened):
        slots = {x if x and self._may_copy(node, x) else None for x in wanted}
      for slot in slots:
        members[slot].append(node)
        for value in node.inputs:
          wanted_in[value].add(slot)
      if home and slots == {home}:
        exported[home] += (value for value in reversed(node.outputs) if wanted_in[value] - slots)
    stretches = {
      slot: Stretch(self._batches[slot.rank], nodes[::-1], exported[slot][::-1])
      for slot, nodes in members.items()
      if slot
    }
    return stretches, members[None][::-1]

  def _may_copy(self, floating: Node, slot: Slot) -> bool:
    """A constant may be a sum over the batch, and a region cannot read a sum that it makes."""
    batch = self._batches[slot.rank]
    return not batch.objection(floating) and not any(map(batch.is_sum, floating.outputs))


def in_order(outside: Sequence[Node], regions: Mapping[Slot, Node]) -> list[Node]:
  """Puts the node of each region among the others, which move as little as they can.

  A node of XLA's comes straight after the last region that it needs. It cannot wait for the next
  stage, since a later region of this one may read it, as when the stretch between was dropped.
  """
  after = {value: slot for slot, node in regions.items() for value in node.outputs}
  keys: dict[Node, tuple[Slot, int]] = {node: (slot, -1) for slot, node in regions.items()}
  last_effect = Slot(0)
  for place, node in enumerate(outside):
    slot = max((after.get(value, Slot(0)) for value in node.inputs), default=Slot(0))
    if node.has_effects:
      slot = last_effect = max(slot, last_effect)
    after.update(dict.fromkeys(node.outputs, slot))
    keys[node] = slot, place
  return sorted(keys, key=keys.__getitem__)
