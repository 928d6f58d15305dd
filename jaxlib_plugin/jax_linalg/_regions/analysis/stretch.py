"""The part of a graph that becomes one region."""

import dataclasses
from collections.abc import Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch


@dataclasses.dataclass(frozen=True, eq=False)
class Stretch:
  """Nodes in which the examples of a batch do not interact, and the results that others need."""

  batch: Batch
  nodes: Sequence[Node]
  outputs: Sequence[Value]

  @property
  def inputs(self) -> list[Value]:
    """What it reads from XLA's memory. Small constants become part of its program instead."""
    computed = {value for node in self.nodes for value in node.outputs}
    needed = (value for node in self.nodes for value in (*node.inputs, *node.constants_of_bodies))
    read = dict.fromkeys(value for value in needed if value not in computed)
    return [value for value in read if value.size and not self.is_built_in(value)]

  @property
  def is_forced(self) -> bool:
    return any(map(self.batch.axes.admission.is_forced, self.nodes))

  def is_built_in(self, value: Value) -> bool:
    return value.is_known and self.batch.is_shared(value)
