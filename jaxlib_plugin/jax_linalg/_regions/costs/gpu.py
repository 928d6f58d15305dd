"""Whether a region pays on a GPU.

A region saves launches and trips through memory. `tune` measures where that wins for a filter of
each order, and any other stretch is taken for the filter that does as much for each launch.
"""

import math
from collections.abc import Iterator, Sequence

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.analysis.work import entries_touched, passes_of
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs.judges import Judge
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.targets import TABLE_ROW
from jax_linalg._routing import speed, tables_in_use

_FEWEST_LAUNCHES = 4  # Below this, copying in and out costs a region what it saves.
_ARRAYS_IN_A_LAUNCH = 2  # How many the filter computes for each, with the arithmetic between.
_SHARE_OF_A_FUSED_NODE = 0.05  # Of a launch.
_MOST_ENTRIES = 48 * 48  # XLA spreads a larger array over more threads than a team has.


class GpuJudge(Judge):
  least_gain = _FEWEST_LAUNCHES - 1

  def _own_time_in_xla(self, node: Node) -> float:
    rule = self._axes.rules.get(node)
    return 1 if rule and _is_launch(rule.kind) else _SHARE_OF_A_FUSED_NODE

  def _own_gain(self, node: Node, batch: Batch) -> float:
    is_large = not node.bodies and entries_touched(node, batch) > _MOST_ENTRIES
    is_view = self._axes.rules[node].kind is Kind.VIEWS
    return -_FEWEST_LAUNCHES if is_large and not is_view else self._own_time_in_xla(node)

  def crossing(self, value: Value, entries: int, batch: Batch) -> float:
    return _SHARE_OF_A_FUSED_NODE / 2

  def time_of_call(self) -> float:
    return 1

  def accepts(self, stretch: Stretch, compiled: Compiled) -> bool:
    batch, machine = stretch.batch, self._axes.target.machine
    kinds = [(node, passes, self._axes.rules[node].kind) for node, passes in _passes(stretch.nodes)]
    launches = sum(passes for _, passes, kind in kinds if _is_launch(kind))
    if launches < _FEWEST_LAUNCHES:
      return False
    idle = (Kind.VIEWS, Kind.REARRANGES, Kind.CONTROLS)
    entries = sum(
      passes * entries_touched(x, batch) for x, passes, kind in kinds if kind not in idle
    )
    order = max(largest_order(stretch), math.sqrt(entries / launches / _ARRAYS_IN_A_LAUNCH))
    tables = tables_in_use.tables_for(machine)
    crossover = speed.crossover_at(TABLE_ROW, widest_dtype(stretch), order, machine, tables)
    count = batch.count
    return (
      crossover is not None and count >= crossover.first_pack + (count - 1) * crossover.next_pack
    )


def _passes(nodes: Sequence[Node], outer: int = 1) -> Iterator[tuple[Node, int]]:
  """Each node, also within bodies, and how often it runs."""
  for node in nodes:
    yield node, outer
    for body in node.bodies:
      yield from _passes(body.nodes, outer * passes_of(node))


def _is_launch(kind: Kind) -> bool:
  """XLA fuses the other nodes with their neighbours."""
  return kind in (Kind.CALLS_KERNEL, Kind.MULTIPLIES)


def _launched(stretch: Stretch) -> list[Node]:
  rules = stretch.batch.axes.rules
  return [node for node, _ in _passes(stretch.nodes) if _is_launch(rules[node].kind)]


def largest_order(stretch: Stretch) -> float:
  """That of a square matrix with as many entries as an example's largest."""
  values = (value for node in _launched(stretch) for value in node.values)
  return math.sqrt(max(map(stretch.batch.size_of, values), default=1))


def widest_dtype(stretch: Stretch) -> str:
  dtypes = (node.inputs[0].dtype for node in _launched(stretch))
  widest = max(dtypes, key=lambda dtype: dtype.itemsize, default=None)
  return "float32" if widest is None else str(widest.name)
