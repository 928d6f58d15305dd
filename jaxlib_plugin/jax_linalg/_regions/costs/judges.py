"""The questions that planning asks about speed, and their answers on a CPU."""

import abc
import math
from collections.abc import Iterable

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs import region
from jax_linalg._regions.costs.counts import CACHED_BYTES, Counts, Prices, time_of
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.rules.kernels import ALWAYS_SMALL

_FORCED_GAIN = 1e18

# A `while` may run so long that nothing else matters. One that is predicted to lose more than this
# share of its time, with the margin below, is therefore charged for very many steps.
_BEARABLE_LOSS = 0.6
_MOST_STEPS_OF_A_WHILE = 10_000

# A region must be predicted to be this much faster, since either prediction may be off.
_MARGIN = 1.25

# A program is judged as if for this many cores, so that its regions never depend on their number.
_THREADS = 8
_SHORTEST_SHARE = 20_000  # In nanoseconds. XLA gives no thread less of one step.


def _forced_gain(node: Node, batch: Batch) -> float:
  """The batch that holds the most nodes wins, and the larger one only among equals."""
  if not batch.classes and any(value.size > ALWAYS_SMALL for value in node.values):
    return _FORCED_GAIN / 10
  return _FORCED_GAIN * (1 + math.log(batch.count) / 10_000)


class Judge(abc.ABC):
  """Times are in nanoseconds, or on a GPU in launches.

  Attributes:
    least_gain: what a batch must gain in a whole program to be worth compiling.
  """

  least_gain: float

  def __init__(self, axes: Axes, work: XlaWork) -> None:
    self.work = work
    self._axes = axes
    self._times: dict[Node, float] = {}
    self._gains: dict[tuple[Node, Batch], float] = {}

  def time_in_xla(self, node: Node) -> float:
    """With all its passes."""
    if node not in self._times:
      own, inner = self._own_time_in_xla(node), [x for body in node.bodies for x in body.nodes]
      once = sum(
        self.time_in_xla(x) for x in inner if x in self.work.hoisted and node.name in LOOPS
      )
      each_pass = (sum(map(self.time_in_xla, inner)) - once) / (
        len(node.bodies) if node.name == "cond" else 1
      )
      self._times[node] = once + passes_of(node) * (own + each_pass)
    return self._times[node]

  def most_gain(self, node: Node) -> float:
    """A bound on `gain`, whatever the batch."""
    return math.inf if self._axes.admission.is_forced(node) else self.time_in_xla(node)

  def gain(self, node: Node, batch: Batch) -> float:
    """What holding the node saves at least, whichever branch it takes and however long it loops."""
    if (node, batch) not in self._gains:
      if self._axes.admission.is_forced(node):
        own = _forced_gain(node, batch)
      else:
        own = self._own_gain(node, batch)
      bodies = [sum(self.gain(x, batch) for x in body.nodes) for body in node.bodies]
      each_pass = own + (min(bodies) if node.name == "cond" else sum(bodies))
      gain = passes_of(node) * each_pass
      if node.name == "while" and -gain > _BEARABLE_LOSS * self.time_in_xla(node):
        gain = _MOST_STEPS_OF_A_WHILE * each_pass
      self._gains[node, batch] = gain
    return self._gains[node, batch]

  @abc.abstractmethod
  def _own_time_in_xla(self, node: Node) -> float:
    """For a node with bodies, that of one pass without its bodies' nodes. Likewise below."""

  @abc.abstractmethod
  def _own_gain(self, node: Node, batch: Batch) -> float: ...

  @abc.abstractmethod
  def crossing(self, value: Value, entries: int, batch: Batch) -> float:
    """The time for so many of each example's entries to enter or leave a region."""

  @abc.abstractmethod
  def time_of_call(self) -> float: ...

  @abc.abstractmethod
  def accepts(self, stretch: Stretch, compiled: Compiled) -> bool:
    """The last word on a region, once it is compiled."""


class CpuJudge(Judge):
  least_gain = 2000

  def __init__(self, axes: Axes, work: XlaWork, prices: Prices) -> None:
    super().__init__(axes, work)
    self._prices = prices

  def _own_time_in_xla(self, node: Node) -> float:
    return time_of(self.work.own[node], self._prices)

  def _own_gain(self, node: Node, batch: Batch) -> float:
    counts = region.counts_of_node(node, batch, self._axes.admission.may_generate(node))
    return self._time_on_as_many_threads(node, batch) - self._time_with_margin(counts)

  def _time_with_margin(self, counts: Counts) -> float:
    """A kernel's own work needs none, since it is the same outside a region."""
    kernels = counts.get("kernel work", 0) * self._prices["kernel work"]
    return kernels + _MARGIN * (time_of(counts, self._prices) - kernels)

  def _time_on_as_many_threads(self, node: Node, batch: Batch) -> float:
    """XLA's time, but less if it could use more threads than a region with so few packs."""
    time = self._own_time_in_xla(node)
    shares = min(time / _SHORTEST_SHARE, _THREADS)
    packs = region.pack_count(batch, self._axes.target.lanes(is_wide=False))
    return time * packs / shares if shares > packs else time

  def crossing(self, value: Value, entries: int, batch: Batch) -> float:
    time = self._time_with_margin(region.counts_of_transfer(value, entries, batch))
    if value not in self.work.stored:  # XLA would have kept it within a fusion.
      time += self._prices["fusion"] + value.bytes * self._prices["stored byte"]
      time += value.bytes * self._prices["byte beyond cache"] * (value.bytes > CACHED_BYTES)
    return time + self._prices["buffer"]

  def time_of_call(self) -> float:
    return self._prices["region"]

  def accepts(self, stretch: Stretch, compiled: Compiled) -> bool:
    in_xla = self._time_without_region(stretch.nodes, stretch.batch)
    return self._time_with_margin(compiled.counts) < in_xla

  def _time_without_region(self, nodes: Iterable[Node], batch: Batch) -> float:
    total = 0.0
    for node in nodes:
      bodies = sum(self._time_without_region(body.nodes, batch) for body in node.bodies)
      each_pass = bodies / len(node.bodies) if node.name == "cond" else bodies
      total += passes_of(node) * (self._time_on_as_many_threads(node, batch) + each_pass)
    return total
