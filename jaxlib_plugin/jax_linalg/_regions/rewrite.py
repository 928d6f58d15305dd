"""From a whole program to the same with regions."""

from collections.abc import Callable
from typing import Any

from jax_linalg._jax.graphs import Graph
from jax_linalg._jax.programs import Lowering
from jax_linalg._jax.reading import read_graph
from jax_linalg._jax.writing import write_graph
from jax_linalg._plugin import failure
from jax_linalg._regions.planning.finding import with_regions
from jax_linalg._regions.simplifying.simplifier import simplified
from jax_linalg._regions.targets import Target, target_of

# Each is shown every graph before and after it gets its regions. Tuning counts their work so.
observers: list[Callable[[Graph, Graph, Target], None]] = []


def rewritten_jaxpr(lowering: Lowering, is_forced: bool) -> Any:
  """The program's own jaxpr if it gets no region."""
  target = target_of(lowering.platform)
  if not ((is_forced or target.is_measured()) and target.can_run()):
    return lowering.jaxpr
  is_split = lowering.device_count != 1
  graph = read_graph(
    lowering.jaxpr, lowering.platform, is_split=is_split, screen=failure.reraise_interruption
  )
  graph = simplified(graph)
  rewritten = with_regions(graph, lowering, target)
  for observe in observers:
    observe(graph, rewritten, target)
  return write_graph(rewritten)
