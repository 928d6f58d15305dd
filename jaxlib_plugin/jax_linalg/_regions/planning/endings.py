"""Says why a region ends where it does, for `explain`."""

from collections.abc import Collection, Iterator, Sequence

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.analysis.batch import Objection
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.planning.links import is_floating


def endings(stretch: Stretch, nodes: Sequence[Node], held: Collection[Node]) -> Iterator[Objection]:
  """The nodes that read a region's results, looking through views, and why it does not hold them.

  Args:
    held: the nodes that some region holds.
  """
  batch, members = stretch.batch, set(stretch.nodes)
  reached = {value for value in stretch.outputs if not batch.is_sum(value)}
  for node in nodes:
    if node in members or reached.isdisjoint(node.inputs):
      continue
    if objection := batch.objection(node):
      yield objection
    elif is_floating(node, batch.axes):
      reached.update(node.outputs)
    elif node in held:
      yield Objection(node, "another region holds it, which has another batch or must come later")
    else:
      yield Objection(
        node, "XLA is expected to be as fast, or the region would need too much memory"
      )
