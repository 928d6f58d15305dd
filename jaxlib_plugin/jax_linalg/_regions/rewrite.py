"""From a whole program to the same with regions."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from jax_linalg._jax.graphs import Graph, walk
from jax_linalg._jax.programs import Lowering
from jax_linalg._jax.reading import read_graph
from jax_linalg._jax.writing import write_graph
from jax_linalg._plugin import failure
from jax_linalg._regions.call import Region
from jax_linalg._regions.planning.finding import with_regions
from jax_linalg._regions.settling import settled
from jax_linalg._regions.simplifying.simplifier import simplified
from jax_linalg._regions.targets import Target, target_of


class Rewrite(NamedTuple):
  """A program before and after it got its regions."""

  before: Graph
  after: Graph
  target: Target

  @property
  def regions(self) -> list[Region]:
    return [node.params["region"] for node in walk(self.after.nodes) if "region" in node.params]


_recordings: list[list[Rewrite]] = []


@contextlib.contextmanager
def recording() -> Iterator[list[Rewrite]]:
  """Gives a list of the programs that are planned meanwhile. Tuning counts their work."""
  rewrites: list[Rewrite] = []
  _recordings.append(rewrites)
  try:
    yield rewrites
  finally:
    _recordings.pop()


class Jaxprs(NamedTuple):
  """Attributes:
  to_lower: the program with its regions, or its own jaxpr if it gets none.
  live: the program without regions, and without what constants switch off.
  """

  to_lower: Any
  live: Any


def rewritten_jaxprs(lowering: Lowering, is_forced: bool) -> Jaxprs:
  target = target_of(lowering.platform)
  if not ((is_forced or target.is_measured()) and target.can_run()):
    return Jaxprs(lowering.jaxpr, lowering.jaxpr)
  is_split = lowering.device_count != 1
  graph = read_graph(
    lowering.jaxpr, lowering.platform, is_split=is_split, screen=failure.reraise_interruption
  )
  live = settled(graph, target)
  graph = simplified(live)
  rewrite = Rewrite(graph, with_regions(graph, lowering, target), target)
  for rewrites in _recordings:
    rewrites.append(rewrite)
  to_lower = write_graph(rewrite.after) if rewrite.regions else lowering.jaxpr
  return Jaxprs(to_lower, write_graph(live))
