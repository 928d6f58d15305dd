"""Works out why no region holds a node. It runs after lowering, and so cannot change a decision."""

from collections.abc import Collection, Sequence

from jax_linalg._explain import wording
from jax_linalg._jax.graphs import LOOPS, Node, walk
from jax_linalg._regions.analysis.axes import LONGEST_VECTOR
from jax_linalg._regions.analysis.batch import FULL_PACK, Batch, Objection
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.analysis.splitting import Splitter, needs_a_region
from jax_linalg._regions.call import Region
from jax_linalg._regions.planning.decisions import Decisions
from jax_linalg._regions.planning.endings import NO_GAIN, TOO_MUCH_MEMORY
from jax_linalg._regions.planning.nominations import Classes, nominations
from jax_linalg._regions.planning.planner import Place


class Diagnosis:
  def __init__(self, decisions: Decisions, regions: Collection[Region]) -> None:
    self._decisions, self._axes = decisions, decisions.axes
    self._used_classes = {region.stretch.batch.classes for region in regions}
    held = (node for region in regions for node in walk(region.stretch.nodes))
    self._held_loops = {_identity(node) for node in held if node.name in LOOPS}
    self._splitters: dict[tuple[Classes, bool], tuple[Batch, Splitter]] = {}

  def objection(
    self, node: Node, place: Place, batches: Sequence[Classes] = ()
  ) -> Objection | None:
    """Why no region could hold the node, or None if one could but would not gain.

    Args:
      node: one that XLA runs.
      place: what surrounds it.
      batches: those of the regions in its bodies.
    """
    if _identity(node) in self._held_loops:
      return Objection(node, wording.PART_OF_A_LOOP)
    if reason := self._axes.reasons.get(node):
      # A loop has the effects of its steps, and the step is what the user has to find.
      with_effects = [x for x in node.walk() if x.has_effects and not x.bodies]
      return Objection(with_effects[0] if with_effects else node, reason)
    if place.shardings is None:
      return Objection(node, wording.UNKNOWN_SHARDING)
    if node in self._decisions.too_large:
      return Objection(node, TOO_MUCH_MEMORY)
    candidates = batches[:1] or self._likely_batches(node, place.shardings)
    objections = [self._objection_under(classes, node, place) for classes in candidates]
    return objections[0] if objections and all(objections) else None

  def why_no_gain(self, node: Node) -> str:
    """For a node to which there is no objection."""
    if has_only_long_axes(node):
      return wording.LONG_ARRAYS
    sizes = (self._axes.sizes[one] for classes in self._nominations(node) for one in classes)
    return NO_GAIN if max(sizes, default=1) >= FULL_PACK else wording.FEW_EXAMPLES

  def _nominations(self, node: Node) -> list[Classes]:
    return list(nominations(node, self._axes, self._decisions.judge))

  def _likely_batches(self, node: Node, shardings: Shardings) -> list[Classes]:
    """It would only mislead to say that a node mixes entries along an axis that is no batch."""
    nominated = self._nominations(node)
    if known := [x for x in nominated if x in self._used_classes or not shardings.allows(x)]:
      return known
    if not node.bodies:
      return []
    long = [x for x in nominated if self._axes.sizes[x[0]] > LONGEST_VECTOR]
    one_example: Classes = ()
    return long or [one_example, *nominated]

  def _objection_under(self, classes: Classes, node: Node, place: Place) -> Objection | None:
    assert place.shardings
    if not place.shardings.allows(classes):
      return Objection(node, wording.UNKNOWN_SHARDING)
    if (key := (classes, place.shardings.mesh is None)) not in self._splitters:
      batch = Batch(self._axes, classes, place.shardings)
      self._splitters[key] = batch, Splitter(batch)
    batch, splitter = self._splitters[key]
    pieces, main = splitter.pieces_of(node)
    needed = (piece for piece in pieces if piece is main or needs_a_region(piece))
    return next(filter(None, map(batch.objection, needed)), None)


def has_only_long_axes(node: Node) -> bool:
  largest = max(node.values, key=lambda value: value.size, default=None)
  if largest is None or largest.is_small:
    return False
  return all(size == 1 or size > LONGEST_VECTOR for size in largest.shape)


def _identity(node: Node) -> tuple[int, ...]:
  """The pieces of a loop that was split all have the same."""
  return tuple(map(id, node.chain))
