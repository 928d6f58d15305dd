"""Says why a region ends where it does, for `explain`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from jax_linalg._jax.graphs import Node, Value, live_nodes
from jax_linalg._regions.analysis.batch import Objection
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.planning.links import is_floating
from jax_linalg._routing.trimmed import trimmed_p

NO_GAIN = "XLA is expected to run it as fast as a region would"
TOO_MUCH_MEMORY = "a region that held it would need too much memory"

_ELSEWHERE = "another region holds it, because"
_TOO_LARGE_TOGETHER = "one region for both would need too much memory"


def endings(
  stretch: Stretch, stretches: Iterable[Stretch], nodes: Sequence[Node], too_large: Collection[Node]
) -> Iterator[Objection]:
  """The nodes that read a region's results, looking through views, and why it does not hold them.

  Args:
    stretch: that of the region.
    stretches: those of all the regions in its graph.
    nodes: those of the graph.
    too_large: the nodes of each stretch that needed too much memory.
  """
  batch, members = stretch.batch, set(stretch.nodes)
  holders = {node: other for other in stretches for node in other.nodes}
  awaited = _awaited_nodes(stretch, nodes, holders)
  reached = {value for value in stretch.outputs if not batch.is_sum(value)}
  causes_given: set[Node] = set()  # Many nodes may wait for one, and the first tells enough.
  for node in nodes:
    if node in members:
      continue
    is_reader, floats = not reached.isdisjoint(node.inputs), is_floating(node, batch.axes)
    cause = next((awaited[value] for value in node.inputs if value in awaited), None)
    if is_reader and (objection := batch.objection(node)):
      yield objection
    elif floats:
      reached.update(node.outputs if is_reader else ())
    elif node not in holders:
      if is_reader:
        yield Objection(node, TOO_MUCH_MEMORY if node in too_large else NO_GAIN)
    elif holders[node].batch is not batch:
      if is_reader:
        yield Objection(node, f"{_ELSEWHERE} it gains more with another axis as the batch")
    elif cause is None:
      if is_reader:
        why = _TOO_LARGE_TOGETHER if node in too_large else "it was planned for a later stage"
        yield Objection(node, f"{_ELSEWHERE} {why}")
    elif (is_reader or cause in members) and cause not in causes_given:
      causes_given.add(cause)
      yield Objection(node, f"{_ELSEWHERE} it must wait for {_wait_for(cause, stretch, holders)}")


def name_of(node: Node) -> str:
  """That of the primitive which the user's program has."""
  if node.primitive is trimmed_p:
    return str(node.params["trimmed"].op.name)
  return str(node.primitive.name)


def _awaited_nodes(
  stretch: Stretch, nodes: Sequence[Node], holders: Mapping[Node, Stretch]
) -> dict[Value, Node]:
  """For each value that comes too late for the region, the first node that makes it so.

  That is a sum over the batch, or a node outside this batch's regions that reads what one gives.
  """
  batch, earlier = stretch.batch, set(live_nodes(nodes, stretch.inputs))
  after_a_region: set[Value] = set()
  awaited: dict[Value, Node] = {}
  for node in nodes:
    is_held = node in holders and holders[node].batch is batch
    follows_a_region = not after_a_region.isdisjoint(node.inputs)
    if node in holders or follows_a_region:
      after_a_region.update(node.outputs)
    if node in earlier:
      continue
    if cause := next((awaited[value] for value in node.inputs if value in awaited), None):
      awaited.update(dict.fromkeys(node.outputs, cause))
    elif is_held:
      awaited.update(dict.fromkeys(filter(batch.is_sum, node.outputs), node))
    elif follows_a_region and (batch.objection(node) or not is_floating(node, batch.axes)):
      awaited.update(dict.fromkeys(node.outputs, node))
  return awaited


def _wait_for(cause: Node, stretch: Stretch, holders: Mapping[Node, Stretch]) -> str:
  if cause not in holders:
    return f"`{name_of(cause)}`, which XLA runs in between"
  if holders[cause].batch is stretch.batch:
    return "a sum over the batch"
  return f"`{name_of(cause)}`, whose region has another axis as the batch"
