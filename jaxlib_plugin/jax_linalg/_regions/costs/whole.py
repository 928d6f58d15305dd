"""Counts a whole program, so that a prediction can be compared with its time."""

from jax_linalg._jax.graphs import Graph, walk
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.costs.counts import Counts
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.targets import Target


def counts_of_graph(graph: Graph, target: Target) -> Counts:
  """It may hold regions."""
  work = XlaWork(Axes(graph.nodes, target))
  work.add(graph.nodes, graph.outputs)
  work.own.update(
    (x, x.params["region"].compiled.counts) for x in walk(graph.nodes) if "region" in x.params
  )
  return work.total(graph.nodes)
