"""Rough times in nanoseconds, from which `explain` tells what matters most in a program.

They are the region pass's own estimates for a CPU. That pass never needs the time of stock JAX's
factorisations, nor that of a step which no region can hold, so those are added here.
"""

import math
from collections.abc import Iterator

from jax_linalg import _jax
from jax_linalg._jax.graphs import LOOPS, Node
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.call import Region
from jax_linalg._regions.costs.counts import time_of
from jax_linalg._regions.costs.xla import XlaWork
from jax_linalg._regions.rules import RULES
from jax_linalg._regions.rules.kernels import LARGEST
from jax_linalg._routing import table_files
from jax_linalg._routing.trimmed import trimmed_p

_LIBRARY_CALL = 100  # Stock JAX makes one for each matrix.
_LIBRARY_MULTIPLY_ADD = 0.1
_PLAIN_ENTRY = 0.2
_UNKNOWN_ENTRY = 4


class Estimates:
  def __init__(self, axes: Axes, work: XlaWork) -> None:
    self._axes, self._work = axes, work
    self._prices = axes.target.prices or table_files.shipped("cpu").prices

  def runs_of(self, inner: Node, outer: Node) -> float:
    """How often a node in another's body runs, each time that the other does."""
    if outer.name == "cond":
      return 1 / len(outer.bodies)
    if outer.name == "shard_map":
      return float(outer.params["mesh"].size)
    return 1 if outer.name in LOOPS and inner in self._work.hoisted else passes_of(outer)

  def steps_of(self, node: Node, runs: float = 1) -> Iterator[tuple[Node, float]]:
    """The node and all within it, each with the time that stock JAX spends on it."""
    yield node, runs * self.in_stock(node)
    for body in node.bodies:
      for inner in body.nodes:
        yield from self.steps_of(inner, runs * self.runs_of(inner, node))

  def in_stock(self, node: Node) -> float:
    """Without the nodes in its bodies."""
    if kernel := self._axes.admission.kernels.get(node):
      each = _LIBRARY_CALL + kernel.description.work * _LIBRARY_MULTIPLY_ADD
      return kernel.problem.batch * each
    time = self.alone(node)
    is_product = any(kind.endswith("multiply-add") for kind in self._work.own.get(node, {}))
    if node.bodies or node in self._axes.rules or is_product:
      return time
    largest = max(node.values, key=lambda value: value.size, default=None)
    if largest is None:
      return time
    if node.name == "conv_general_dilated":
      multiply_adds = math.sqrt(math.prod(value.size for value in node.values))
      return time + multiply_adds * _LIBRARY_MULTIPLY_ADD
    if _is_factorisation(node):
      multiply_adds = largest.size * min(largest.shape[-2:], default=1)
      return math.prod(largest.shape[:-2]) * _LIBRARY_CALL + multiply_adds * _LIBRARY_MULTIPLY_ADD
    if node.name == "sort":
      length = largest.shape[node.params["dimension"]]
      return largest.size * math.log2(max(length, 2)) * self._prices["sort"]
    if node.name in RULES:  # A plain step, which a switch or its dtype keeps out of regions.
      return largest.size * _PLAIN_ENTRY
    return time + largest.size * _UNKNOWN_ENTRY

  def alone(self, node: Node) -> float:
    """Outside a region, but with our kernel if it has one."""
    return passes_of(node) * time_of(self._work.own.get(node, {}), self._prices)

  def of_region(self, region: Region) -> float:
    return time_of(region.compiled.counts, self._prices)

  def of_entering(self, region: Region) -> float:
    """The part of a region's time that goes to calling it, and to moving arrays in and out."""
    moved = sum(value.size for value in (*region.compiled.operands, *region.stretch.outputs))
    time = self._prices["region"] + moved * self._prices["interleaved number"]
    return min(time, self.of_region(region))

  def has_large_matrices(self, node: Node) -> bool:
    """Whether it is work at which stock JAX's libraries are at their best."""
    if _is_factorisation(node):
      return any(math.prod(value.shape[-2:]) > LARGEST for value in node.inputs[:1])
    is_dense = "dense multiply-add" in self._work.own.get(node, {})
    return is_dense or node.name == "conv_general_dilated"


def _is_factorisation(node: Node) -> bool:
  return node.primitive is trimmed_p or _jax.is_linalg_primitive(node.primitive)
