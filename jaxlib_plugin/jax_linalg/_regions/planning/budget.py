"""How much LLVM may be given to compile, so that the first result is not held up.

A region spares XLA the compiling of its fusions, and LLVM may use that time. Each program also has
a small allowance. All this is counted, not timed, so that a program always compiles alike.
"""

from jax_linalg._jax.graphs import Node, walk
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.rules import Kind

# In operations of LLVM IR, each of which takes some tens of microseconds.
_ALLOWANCE = 4000
_FOR_EACH_FUSION = 300
_FOR_ANY_MODULE = 300
_LARGEST_MODULE = 80_000  # LLVM's time grows faster than a function's size, and shows it from here.


class Budget:
  def __init__(self, work: XlaWork) -> None:
    self._work = work
    self._left: float = _ALLOWANCE
    self._counted: set[Node] = set()  # A node of a loop that was cut may be in two regions.

  def for_stretch(self, stretch: Stretch) -> float:
    if not all(map(stretch.batch.axes.admission.may_generate, stretch.nodes)):
      return 0
    return min(max(self._left + self._earned_by(stretch) - _FOR_ANY_MODULE, 0), _LARGEST_MODULE)

  def spend(self, stretch: Stretch, compiled: Compiled) -> None:
    self._left += self._earned_by(stretch) - (
      compiled.coverage.size + _FOR_ANY_MODULE if compiled.coverage else 0
    )
    self._counted.update(walk(stretch.nodes))

  def _earned_by(self, stretch: Stretch) -> float:
    rules = stretch.batch.axes.rules
    working = (
      node
      for node in walk(stretch.nodes)
      if rules[node].kind not in (Kind.VIEWS, Kind.CALLS_KERNEL)
    )
    return _FOR_EACH_FUSION * sum(
      not self._work.fusions.stored.isdisjoint(node.outputs)
      for node in working
      if node not in self._counted
    )
