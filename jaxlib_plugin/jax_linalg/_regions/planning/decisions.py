"""What planning has decided, for `explain`."""

import dataclasses
from collections.abc import Sequence

from jax_linalg._jax.graphs import Graph, Node
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.costs.judges import Judge
from jax_linalg._regions.planning.planner import Place


@dataclasses.dataclass(frozen=True)
class Decisions:
  """It only points to what planning has made anyway. `explain` works out the reasons afterwards.

  Attributes:
    graph: the whole program, before it got its regions.
    place: that of the whole program.
    nodes: for that graph, and for each body that XLA runs, its regions and the nodes beside them.
    too_large: the nodes of each stretch that needed too much memory, and so was halved.
  """

  graph: Graph
  place: Place
  axes: Axes
  judge: Judge
  nodes: dict[Graph, Sequence[Node]] = dataclasses.field(default_factory=dict)
  too_large: set[Node] = dataclasses.field(default_factory=set)
