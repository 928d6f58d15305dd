"""Whether a region pays on a GPU.

A region saves launches and trips through memory. `tune` measures where that wins for sample
programs of several sizes. To predict the gain of a stretch, we look up the sample that does as much
work for each launch.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.analysis.work import entries_touched, operations_of, passes_of
from jax_linalg._regions.compile import Compiled
from jax_linalg._regions.costs.judges import Judge
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.targets import ELEMENTWISE_ROW, GENERATED_ROW, TABLE_ROW
from jax_linalg._routing import speed, tables_in_use
from jax_linalg._routing.table import ANY_DTYPE, Crossover, Table
from jax_linalg.ops import Machine

_FEWEST_LAUNCHES = 4  # Below this, copying in and out costs a region what it saves.
_ARRAYS_IN_A_LAUNCH = 2  # How many the filter computes for each, with the arithmetic between.
_SHARE_OF_A_FUSED_NODE = 0.05  # Of a launch.
_MOST_ENTRIES = 48 * 48  # XLA spreads a larger array over more threads than a team has.
_IDLE = (Kind.VIEWS, Kind.REARRANGES, Kind.CONTROLS)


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
    entry = table_entry(stretch, is_generated=compiled.layout is not None)
    if entry is None:
      return False
    machine = self._axes.target.machine
    tables = tables_in_use.tables_for(machine)
    crossover = speed.crossover_at(entry.row, widest_dtype(stretch), entry.size, machine, tables)
    count = stretch.batch.count
    return (
      crossover is not None and count >= crossover.first_pack + (count - 1) * crossover.next_pack
    )


class Entry(NamedTuple):
  """Where a stretch is looked up in a table, and the launches that it takes without a region."""

  row: str
  size: float
  launches: int


def table_entry(stretch: Stretch, is_generated: bool) -> Entry | None:
  """None if a region would save too few launches."""
  batch = stretch.batch
  kinds = [(node, passes, batch.axes.rules[node].kind) for node, passes in _passes(stretch.nodes)]
  working = [(node, passes) for node, passes, kind in kinds if kind not in _IDLE]
  launches = sum(passes for _, passes, kind in kinds if _is_launch(kind))
  steps = sum(passes * passes_of(node) for node, passes, _ in kinds if node.name in LOOPS)
  if launches >= max(_FEWEST_LAUNCHES, steps * is_generated):
    entries = sum(passes * entries_touched(node, batch) for node, passes in working)
    order = max(largest_order(stretch), math.sqrt(entries / launches / _ARRAYS_IN_A_LAUNCH))
    return Entry(GENERATED_ROW if is_generated else TABLE_ROW, order, launches)
  if is_generated and steps >= _FEWEST_LAUNCHES:  # XLA needs at least one launch for each step.
    operations = sum(passes * operations_of(node, batch) for node, passes in working)
    return Entry(ELEMENTWISE_ROW, operations / steps, steps)
  return None


def hopeful_table(machine: Machine) -> Table:
  """What `tune` would write if regions always won, up to about the largest sizes that it times."""
  largest = {TABLE_ROW: 24, GENERATED_ROW: 8, ELEMENTWISE_ROW: 4000}
  rows = {row: {ANY_DTYPE: [Crossover(size, 0, 0)]} for row, size in largest.items()}
  return Table(machine, "hopeful", rows)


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
  """That of its products and factorisations, or else the widest real one of all its values."""
  if launched := _launched(stretch):
    return str(max((node.inputs[0].dtype for node in launched), key=lambda x: x.itemsize).name)
  values = (value for node, _ in _passes(stretch.nodes) for value in node.values)
  return "float64" if any(x.dtype.name in ("float64", "complex128") for x in values) else "float32"
