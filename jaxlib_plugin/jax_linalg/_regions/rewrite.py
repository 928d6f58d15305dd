"""From a whole program to the same with regions."""

from typing import Any

from jax_linalg._jax.programs import Lowering
from jax_linalg._jax.reading import read_graph
from jax_linalg._jax.writing import write_graph
from jax_linalg._plugin import failure
from jax_linalg._regions.planning.finding import with_regions
from jax_linalg._regions.targets import target_of


def rewritten_jaxpr(lowering: Lowering) -> Any:
  """The program's own jaxpr if it gets no region."""
  is_split = lowering.device_count != 1
  graph = read_graph(lowering.jaxpr, lowering.platform, is_split=is_split, screen=failure.reraise_interruption)
  return write_graph(with_regions(graph, lowering, target_of(lowering.platform)))
