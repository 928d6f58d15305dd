"""Rough cycle counts, to tell whether a region beats XLA and the kernels working on their own.

The numbers are rounded from `build/run bench regions`, and lean towards leaving a program alone.
"""

import dataclasses
import math
from collections.abc import Callable

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._plugin import platforms
from jax_linalg._regions.batch import READS_IN_PART, Batch
from jax_linalg._regions.rules import Kind, kernels
from jax_linalg._regions.rules.products import product_sizes
from jax_linalg._regions.rules.rule import aligned
from jax_linalg._regions.symbols import part_count, part_dtype
from jax_linalg._regions.translation import Stretch
from jax_linalg._routing import machines, table_files
from jax_linalg.ops.machine import Machine

_CALL = 500  # Of a kernel, a region or XLA's library of products.
_TRANSFER = 0.8  # For each number that is interleaved, into a region or a kernel or out of it.
_LARGEST_CACHED_BYTES = 8 << 20
_BYTE_OF_MEMORY = 0.5  # For each time that a larger array is read or written.

# In a region, for a pack:
_INSTRUCTION = 10
_MULTIPLY_ADD = 0.8
_ARRAYS_IN_USE = 4  # They must all fit in a cache.
_BEYOND_CACHE = 1.5  # For each number, and each level of cache that its array is too large for.

# In XLA:
_NODE = 120  # Its share of the call of a fused loop.
_SHORT_AXIS = 2.5  # For each number that is reduced, copied or broadcast along a short axis.
_LOOKUP = 12  # For each index of a gather.
_LIBRARY_PRODUCT = 400  # For each matrix.

_STEPS_OF_A_WHILE = 8  # A guess.
_SAFETY = 1.05
# A stretch that calls no kernel needs this many examples, and an array of this many bytes. Below
# that, XLA may compile a whole loop into one function.
_FEWEST_WITHOUT_A_KERNEL, _SMALLEST_WITHOUT_A_KERNEL = 8, 1024
_FREE_IN_XLA = ("broadcast_in_dim", "reshape", "squeeze", "stop_gradient", "real", "imag")


@dataclasses.dataclass(frozen=True)
class Estimate:
  pack_cycles: float
  saving: float  # For the whole batch. It is negative if the region would lose.


def estimate(stretch: Stretch) -> Estimate:
  return _estimate_for(machines.machine_of(platforms.loaded["cpu"]), stretch)


def nominal_pack_cycles(stretch: Stretch) -> float:
  """It is written into the program, which must be alike on every machine that shares a cache."""
  return _estimate_for(table_files.shipped("cpu").machine, stretch).pack_cycles


def _estimate_for(machine: Machine, stretch: Stretch) -> Estimate:
  batch, nodes = stretch.batch, [inner for node in stretch.nodes for inner in node.walk()]
  values = (value for node in nodes for value in node.outputs if not batch.is_shared(value))
  model = _Model(batch, machine)
  lanes = machine.lanes(max([4, *(part_dtype(value.dtype).itemsize for value in values)]))
  packs = math.ceil(batch.count / lanes)

  def total(cost_of: Callable[[Node], float]) -> float:
    return sum(_with_bodies(node, cost_of) for node in stretch.nodes)

  crossing = (*stretch.inputs, *stretch.outputs)
  numbers = sum(batch.size_of(v) * part_count(v.dtype) for v in crossing if not batch.is_shared(v))
  overhead = numbers * lanes * _TRANSFER + len(crossing) * _INSTRUCTION + total(model.in_region)
  overhead += sum(map(_through_memory, crossing)) / packs
  kernel_work = total(model.kernel_work_in_region)
  # The kernels' own work is the same on both sides, unless their packs are filled differently.
  with_region = _SAFETY * (_CALL + packs * overhead) + packs * kernel_work
  has_kernel = any(batch.axes.rules[node].kind is Kind.CALLS_KERNEL for node in nodes)
  largest = max(value.size * value.dtype.itemsize for node in nodes for value in node.outputs)
  may_form = has_kernel or (
    batch.count >= _FEWEST_WITHOUT_A_KERNEL and largest >= _SMALLEST_WITHOUT_A_KERNEL
  )
  without = total(model.without_region) + total(model.memory_without_region)
  return Estimate(overhead + kernel_work, may_form * without - with_region)


def _through_memory(value: Value) -> float:
  size = value.size * value.dtype.itemsize
  return float(_BYTE_OF_MEMORY * size * (size > _LARGEST_CACHED_BYTES))


def _with_bodies(node: Node, cost_of: Callable[[Node], float]) -> float:
  if not node.bodies:
    return cost_of(node)
  passes = {"cond": 1 / len(node.bodies), "while": _STEPS_OF_A_WHILE}.get(node.name)
  inside = sum(_with_bodies(inner, cost_of) for body in node.bodies for inner in body.nodes)
  return (passes or node.params.get("length", 1)) * (inside + cost_of(node))


def _largest(node: Node, size_of: Callable[[Value], int]) -> int:
  """How many numbers the node works on."""
  values = node.outputs if node.name in READS_IN_PART else (*node.inputs, *node.outputs)
  return max(size_of(value) * part_count(value.dtype) for value in values)


class _Model:
  """Each method gives the cycles of a node. For one with bodies, that is each pass without them."""

  def __init__(self, batch: Batch, machine: Machine) -> None:
    self.machine = machine
    self._batch = batch
    self._axes = batch.axes

  def in_region(self, node: Node) -> float:
    batch, rule = self._batch, self._axes.rules[node]
    if rule.kind is Kind.RENAMES or node in self._axes.constant_nodes:
      return 0
    if rule.kind is Kind.CONTROLS:
      copied = [batch.size_of(value) for body in node.bodies for value in body.outputs]
      return 3 * _INSTRUCTION + sum(size * (1 + self._spill(size)) for size in copied)
    numbers = _largest(node, batch.size_of)
    if rule.kind is Kind.MULTIPLIES:
      sizes = product_sizes(node.params["dimension_numbers"], *map(batch.shape_of, node.inputs))
      work = math.prod(sizes) * part_count(node.outputs[0].dtype) ** 2
      return _INSTRUCTION * (1 + sizes[0]) + work * _MULTIPLY_ADD + numbers * self._spill(numbers)
    if rule.kind is Kind.CALLS_KERNEL:
      return self._matrices(node) * 3 * _INSTRUCTION + numbers * (2 + self._spill(numbers))
    if rule.renames_if_constant and self._axes.constants.issuperset(
      node.inputs[rule.renames_if_constant]
    ):
      return 0
    return _INSTRUCTION + numbers * (rule.cycles + self._spill(numbers))

  def kernel_work_in_region(self, node: Node) -> float:
    calls_kernel = self._axes.rules[node].kind is Kind.CALLS_KERNEL
    return self._matrices(node) * kernels.work_of(node) if calls_kernel else 0

  def without_region(self, node: Node) -> float:
    rule = self._axes.rules[node]
    if node in self._axes.constant_nodes or node.name in _FREE_IN_XLA:
      return 0
    if rule.kind is Kind.CONTROLS:
      return _CALL + sum(value.size for body in node.bodies for value in body.outputs) / 2
    moved = sum(value.size * part_count(value.dtype) for value in (*node.inputs, *node.outputs))
    if rule.kind is Kind.MULTIPLIES:
      return self._product_without_region(node, moved)
    if rule.kind is Kind.CALLS_KERNEL:
      problem = kernels.problem_of(node)
      packs = math.ceil(problem.batch / self.machine.lanes(problem.scalar_bytes))
      return _CALL + packs * kernels.work_of(node) + moved * _TRANSFER
    numbers = _largest(node, lambda value: value.size)
    if rule.kind is Kind.COMPUTES and rule.labels is aligned:
      # XLA fills its vectors too, unless an operand is broadcast.
      shapes = {value.shape for value in node.inputs if value.size > 1}
      lanes = self.machine.lanes(max(part_dtype(node.outputs[0].dtype).itemsize, 4))
      return _NODE + numbers * (rule.cycles / lanes + (len(shapes) > 1) * _SHORT_AXIS / 2)
    looks_up = node.name == "gather" and node.inputs[1] not in self._axes.constants
    lookups = node.inputs[1].size if looks_up else 0
    return _NODE + numbers * _SHORT_AXIS * max(rule.cycles / 6, 1) + lookups * _LOOKUP

  def memory_without_region(self, node: Node) -> float:
    """XLA keeps only the operands and results of kernels and products whole."""
    is_fused = self._axes.rules[node].kind not in (Kind.MULTIPLIES, Kind.CALLS_KERNEL)
    return 0 if is_fused else sum(map(_through_memory, (*node.inputs, *node.outputs)))

  def _product_without_region(self, node: Node, moved: int) -> float:
    a, b = node.inputs
    count, rows, depth, columns = product_sizes(node.params["dimension_numbers"], a.shape, b.shape)
    work = rows * depth * columns * part_count(a.dtype) ** 2
    lanes = self.machine.lanes(part_dtype(a.dtype).itemsize)
    if min(rows, columns) == 1 or depth <= 3:  # A plain loop, with vectors along a long sum.
      return _NODE + count * work * (1 if depth < 2 * lanes else 2 / lanes)
    # The better of our kernel, and of a library that nears the processor's peak.
    by_kernel = math.ceil(count / lanes) * work * _MULTIPLY_ADD + 2 * moved * _TRANSFER
    by_library = count * (_LIBRARY_PRODUCT + 0.7 * work / lanes) + moved * _TRANSFER
    return _CALL + min(by_kernel, by_library)

  def _matrices(self, node: Node) -> float:
    """How many an example gives to a kernel."""
    return self._batch.size_of(node.inputs[0]) / math.prod(kernels.problem_of(node).shapes[0])

  def _spill(self, numbers: int) -> float:
    machine = self.machine
    in_use = _ARRAYS_IN_USE * numbers * machine.vector_bytes
    return _BEYOND_CACHE * ((in_use > machine.l1_bytes) + 2 * (in_use > machine.l2_bytes))
