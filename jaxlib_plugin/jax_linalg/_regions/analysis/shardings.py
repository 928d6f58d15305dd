"""Which axes XLA may split among devices, in a program that leaves that to it.

XLA spreads each sharding that the program names to all axes that run with the named one, and also
through nodes that mix entries. A region may run on each device's own examples only if that settles
how its batch is split, and splits none of its other axes. It then needs no new collective.
"""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jax_linalg._jax.graphs import Graph, Node, Value, walk
from jax_linalg._jax.meshes import Annotation, Layout
from jax_linalg._regions.analysis.axes import Axes, AxisClass
from jax_linalg._regions.analysis.unsplit import ValueAxis, unsplit_nodes

MeshAxes = tuple[str, ...]


class Shardings:
  """By default, one device has the whole of every array.

  Attributes:
    named: the axes of the mesh along which the program says that a class is split.
    unsettled: the classes that XLA may split in a way that cannot be known.
    unsplit: the nodes that XLA keeps whole on every device, although they have a named class.
  """

  def __init__(self) -> None:
    self.mesh: Any = None
    self.named: dict[AxisClass | None, MeshAxes] = {}
    self.unsettled: set[AxisClass | None] = set()
    self.unsplit: set[Node] = set()

  def allows(self, classes: Sequence[AxisClass]) -> bool:
    """Whether these can be a batch."""
    used = self.mesh_axes_of(classes)
    return self.unsettled.isdisjoint(classes) and len(set(used)) == len(used)

  def mesh_axes_of(self, classes: Iterable[AxisClass]) -> MeshAxes:
    return tuple(name for one in classes for name in self.named.get(one, ()))

  def parts_of(self, one: AxisClass) -> int:
    return math.prod(self.mesh.shape[name] for name in self.named.get(one, ()))

  def may_split(self, one: AxisClass | None) -> bool:
    return one in self.named or one in self.unsettled

  def layout_of(self, classes: Sequence[AxisClass | None]) -> Layout:
    return [self.named.get(one, ()) for one in classes]


def shardings_of(graph: Graph, axes: Axes, annotations: Sequence[Annotation]) -> Shardings | None:
  """None unless the program has exactly one mesh."""
  meshes = {tuple(x.mesh.shape.items()): x.mesh for x in annotations if x.mesh is not None}
  if len(meshes) != 1:
    return None
  shardings = Shardings()
  (shardings.mesh,) = meshes.values()
  said: dict[AxisClass, set[MeshAxes | None]] = collections.defaultdict(set)  # None for "any way".
  annotated: list[ValueAxis] = []
  for value, _, layout in annotations:
    for axis, one in enumerate(axes.of(value)):
      if one is not None and (layout is None or layout[axis] is not None):
        said[one].add(None if layout is None else layout[axis])
        annotated.append((value, one))
  for family in _families(graph, axes, [one for one in said if said[one] != {()}]):
    ways = set().union(*(said.get(one, ()) for one in family))
    for one in family:
      if len(ways) == 1 and one in said and (way := next(iter(ways))):
        shardings.named[one] = way
      if one not in shardings.named or axes.sizes[one] % shardings.parts_of(one):
        shardings.unsettled.add(one)
  shardings.unsplit = unsplit_nodes(graph, axes, [x for x in annotated if x[1] in shardings.named])
  return shardings


def _families(graph: Graph, axes: Axes, split: Sequence[AxisClass]) -> Iterator[list[AxisClass]]:
  """For each split class, all classes to which its sharding may spread."""
  relatives: dict[AxisClass, list[AxisClass]] = collections.defaultdict(list)
  for node in walk(graph.nodes):
    for group in () if node.bodies else _mixed_together(node, axes):
      for one, other in itertools.pairwise(x for x in group if x is not None):
        relatives[one].append(other)
        relatives[other].append(one)
  seen = set()
  for first in split:
    family = [] if first in seen else [first]
    seen.add(first)
    for one in family:  # It grows meanwhile.
      family += (new := [x for x in dict.fromkeys(relatives[one]) if x not in seen])
      seen.update(new)
    yield family


def _mixed_together(node: Node, axes: Axes) -> Iterable[Sequence[AxisClass | None]]:
  """The sets of a node's axes among which a sharding may pass, although they are not one class."""
  if node in axes.labels:
    labelled = (
      zip(axes.of(x), labels, strict=True)
      for x, labels in zip(node.values, axes.labels[node], strict=True)
    )
    return [[one for pairs in labelled for one, label in pairs if label is None]]
  arrays: list[Value] = [value for value in node.values if value.shape]
  everything = [one for value in arrays for one in axes.of(value) if one is not None]
  if len({len(value.shape) for value in arrays}) > 1:
    return [everything]
  by_size = itertools.groupby(
    sorted(everything, key=axes.sizes.__getitem__), axes.sizes.__getitem__
  )
  return [*zip(*map(axes.of, arrays), strict=True), *(list(group) for _, group in by_size)]
