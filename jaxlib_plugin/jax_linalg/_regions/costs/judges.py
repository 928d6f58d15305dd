"""The questions that planning asks about speed, and their answers on a CPU."""

import abc
import collections
import math
from collections.abc import Iterable, Iterator, Sequence

from jax_linalg._jax.graphs import LOOPS, Node, Value, walk
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.batch import FULL_PACK, Batch
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs import region
from jax_linalg._regions.costs.counts import CACHED_BYTES, Counts, Prices, time_of
from jax_linalg._regions.costs.xla import XlaWork, hoisted_by_xla
from jax_linalg._regions.ir.instructions import Write
from jax_linalg._regions.rules.kernels import ALWAYS_SMALL

_FORCED_GAIN = 1e18

# A `while` may run so long that nothing else matters. One that is predicted to lose more than this
# share of its time, with the margin below, is therefore charged for very many steps.
_BEARABLE_LOSS = 0.6
_MOST_STEPS_OF_A_WHILE = 10_000

# A region must be predicted to be this much faster, since either prediction may be off.
_MARGIN = 1.25

# Errors in the predicted times of many fusions tend to cancel, but any one may take only this share
# of its own. So a region must win even if that happens to the costliest.
_SHARE_OF_THE_COSTLIEST_FUSION = 0.5

# LLVM optimises a small loop of XLA's as a whole, so it may take only this share of the time that
# its steps add up to. Only a batch that fills the vectors gives a region a sure advantage.
_SHARE_OF_A_SMALL_LOOP = 0.6

# Beside a region, XLA may join the other nodes into fusions that take twice as long. So the regions
# of a graph must replace at least this share of the time of those nodes.
_LEAST_SHARE_OF_FUSED_WORK = 0.15

_SHARE_OF_A_SMALL_SCATTER = 0.6  # Within a small loop, its indices need not pass through memory.
_SHARE_OF_A_SORT = 0.25  # XLA needs only this if the entries are in order already.

# A program is judged as if for this many cores, so that its regions never depend on their number.
_THREADS = 8
_SHORTEST_SHARE = 20_000  # In nanoseconds. XLA gives no thread less of one step.


def _forced_gain(node: Node, batch: Batch) -> float:
  """The batch that holds the most nodes wins, and the larger one only among equals."""
  if not batch.classes and any(value.size > ALWAYS_SMALL for value in node.values):
    return _FORCED_GAIN / 10
  return _FORCED_GAIN * (1 + math.log(batch.count) / 10_000)


def _is_up_to_llvm(counts: Counts) -> bool:
  """Products and factorisations go to libraries instead, and a transpose waits for memory."""
  return not any(x.endswith(("multiply-add", "kernel work", "transposed number")) for x in counts)


def _repeated_only_by_a_region(node: Node) -> list[Node]:
  """XLA takes one `while` out of another. A region cannot, since the inner one might not end."""
  if node.name != "while" or node.likely_steps == 1:
    return []
  hoisted = hoisted_by_xla(Loop.of(node))
  return hoisted if any(x.name == "while" for x in walk(hoisted)) else []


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
      each_pass -= sum(map(self.time_in_xla, _repeated_only_by_a_region(node)))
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

  def is_worth_the_risk(self, held: Sequence[Node], left: Sequence[Node]) -> bool:
    """Whether a graph's regions matter enough, given that XLA may fuse what is left less well."""
    return True


class CpuJudge(Judge):
  least_gain = 2000

  def __init__(self, axes: Axes, work: XlaWork, prices: Prices) -> None:
    super().__init__(axes, work)
    self._prices = prices

  def _own_time_in_xla(self, node: Node) -> float:
    return time_of(self.work.own[node], self._prices)

  def _own_gain(self, node: Node, batch: Batch) -> float:
    counts = region.counts_of_node(node, batch, self._axes.admission.may_generate(node))
    copies = self.work.fusions.copies.get(node, 1)  # A region too does their work only once.
    return self._least_time_in_xla(node, batch) - self._time_with_margin(counts) / copies

  def _time_with_margin(self, counts: Counts) -> float:
    """A kernel's own work needs none, since it is the same outside a region."""
    kernels = counts.get("kernel work", 0) * self._prices["kernel work"]
    return kernels + _MARGIN * (time_of(counts, self._prices) - kernels)

  def _favours_a_small_loop(self, node: Node, batch: Batch) -> bool:
    return batch.count < FULL_PACK and node in self.work.in_small_loops

  def _least_time_in_xla(self, node: Node, batch: Batch) -> float:
    """XLA's time at its best, when it may also use more threads than a region of few packs."""
    time = self._own_time_in_xla(node)
    if node in self.work.in_small_loops:
      of_indices = self.work.own[node].get("scatter index", 0) * self._prices["scatter index"]
      time -= (1 - _SHARE_OF_A_SMALL_SCATTER) * of_indices
    if self._favours_a_small_loop(node, batch):
      time *= _SHARE_OF_A_SMALL_LOOP
    if "sort" in self.work.own[node]:
      time *= _SHARE_OF_A_SORT
    shares = min(time / _SHORTEST_SHARE, _THREADS)
    packs = region.pack_count(batch, self._axes.target.lanes(is_wide=False))
    return time * packs / shares if shares > packs else time

  def crossing(self, value: Value, entries: int, batch: Batch) -> float:
    time = self._time_with_margin(region.counts_of_transfer(value, entries, batch))
    if value not in self.work.fusions.stored:  # XLA would have kept it within a fusion.
      time += self._time_to_store(value)
    return time + self._prices["buffer"]

  def _time_to_store(self, value: Value) -> float:
    beyond_cache = self._prices["byte beyond cache"] * (value.bytes > CACHED_BYTES)
    return self._prices["fusion"] + value.bytes * (self._prices["stored byte"] + beyond_cache)

  def _time_of_views_left(self, operands: Iterable[Value]) -> float:
    """XLA must still copy out a view that a region cannot hold, such as a slice of its batch."""
    return sum(
      time_of(self.work.of_views[x], self._prices)
      + self._time_to_store(x) * (x not in self.work.fusions.stored)
      for x in operands
      if x in self.work.of_views
    )

  def time_of_call(self) -> float:
    return self._prices["region"]

  def is_worth_the_risk(self, held: Sequence[Node], left: Sequence[Node]) -> bool:
    if any(x.name == "while" or self._axes.admission.is_forced(x) for x in walk(held)):
      return True
    fused = (x for x in left if not x.bodies and _is_up_to_llvm(self.work.own[x]))
    at_risk = sum(map(self.time_in_xla, fused))
    return sum(map(self.time_in_xla, held)) >= _LEAST_SHARE_OF_FUSED_WORK * at_risk

  def accepts(self, stretch: Stretch, compiled: Compiled) -> bool:
    if not compiled.operands and all(isinstance(x, Write) for x in compiled.program.instructions):
      return False  # Its work has folded into constants, as it would in XLA.
    in_xla, fusions = 0.0, collections.defaultdict[Node, float](float)
    for node, time in self._times_without_region(stretch.nodes, stretch.batch):
      in_xla += time
      is_already_favoured = self._favours_a_small_loop(node, stretch.batch)
      if _is_up_to_llvm(self.work.own[node]) and not is_already_favoured:
        fusions[self.work.fusions.root_of[node]] += time
    in_xla -= (1 - _SHARE_OF_THE_COSTLIEST_FUSION) * max(fusions.values(), default=0)
    in_xla -= self._time_of_views_left(compiled.operands)
    in_xla -= time_of(self.work.more_work_to_store(compiled.operands), self._prices)
    return self._time_with_margin(compiled.counts) < in_xla

  def _times_without_region(
    self, nodes: Iterable[Node], batch: Batch, passes: float = 1
  ) -> Iterator[tuple[Node, float]]:
    """Each node, also within bodies, and the time of all its passes."""
    for node in nodes:
      own_passes = passes * passes_of(node)
      yield node, own_passes * self._least_time_in_xla(node, batch)
      of_a_body = own_passes / len(node.bodies) if node.name == "cond" else own_passes
      for body in node.bodies:
        yield from self._times_without_region(body.nodes, batch, of_a_body)
