"""Rough cycles of a CPU, to tell whether a region beats XLA and the kernels working on their own.

The numbers are rounded from `build/run bench regions`, and lean towards leaving a program alone.
"""

import collections
import math
import statistics
from collections.abc import Callable

from jax_linalg._jax.graphs import LOOPS, Node, Value
from jax_linalg._plugin import platforms
from jax_linalg._regions import kernel_calls
from jax_linalg._regions.batch import READS_IN_PART
from jax_linalg._regions.rules import Kind, control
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
_STREAMS_FORESEEN, _FURTHER_STREAM = 4, 60  # Operands and results, beyond the first few.
_MULTIPLY_ADD = 0.8
_ARRAYS_IN_USE = 4  # They must all fit in a cache.
_BEYOND_CACHE = 1.5  # For each number, and each level of cache that its array is too large for.

# In XLA:
_NODE = 120  # Its share of the call of a fused loop.
_SHORT_AXIS = 2.5  # For each number that is reduced, copied or broadcast along a short axis.
_LOOKUP = 12  # For each index of a gather.
_LIBRARY_PRODUCT = 400  # For each matrix.
# Without a batch, little else counts than which nodes need a call of their own.
_FUSED_NODE, _UNFUSED_NODE = 6, 300

STEPS_OF_A_WHILE = 8  # A guess.
_SAFETY, _SAFETY_WITHOUT_A_KERNEL = 1.05, 1.4  # With none, XLA may fuse more than is counted.
# A stretch that calls no kernel needs this many examples, and an array of this many bytes. Below
# that, XLA may compile a whole loop into one function.
_FEWEST_WITHOUT_A_KERNEL, _SMALLEST_WITHOUT_A_KERNEL = 8, 1024
_FREE_IN_XLA = ("broadcast_in_dim", "reshape", "squeeze", "stop_gradient", "real", "imag")


def saving(stretch: Stretch) -> float:
  """The cycles that a region saves for the whole batch, which are negative if it would lose."""
  model = _model_of(stretch, machines.machine_of(platforms.loaded[stretch.platform]))
  nodes = [inner for node in stretch.nodes for inner in node.walk()]
  has_kernel = any(map(model.calls_kernel, nodes))
  largest = max(value.size * value.dtype.itemsize for node in nodes for value in node.outputs)
  may_form = has_kernel or (
    stretch.batch.count >= _FEWEST_WITHOUT_A_KERNEL and largest >= _SMALLEST_WITHOUT_A_KERNEL
  )
  safety = _SAFETY if has_kernel else _SAFETY_WITHOUT_A_KERNEL

  def saved_by(node: Node) -> float:
    without = model.without_region(node) + model.memory_without_region(node)
    # The kernels' own work is the same on both sides, unless their packs are filled differently.
    in_region = safety * model.in_region(node) + model.kernel_work_in_region(node)
    return may_form * without - model.packs * in_region

  # A `cond` may always take the branch that gains least.
  saved = sum(_with_bodies(node, saved_by, min) for node in stretch.nodes)
  return saved - safety * (_CALL + model.packs * model.transfers())


def nominal_pack_cycles(stretch: Stretch) -> float:
  """It is written into the program, which must be alike on every machine that shares a cache."""
  model = _model_of(stretch, table_files.shipped("cpu").machine)

  def cycles_of(node: Node) -> float:
    return model.in_region(node) + model.kernel_work_in_region(node)

  inside = (_with_bodies(node, cycles_of, statistics.fmean) for node in stretch.nodes)
  return model.transfers() + sum(inside)


def _model_of(stretch: Stretch, machine: Machine) -> "_Model":
  return (_Model if stretch.batch.classes else _ModelOfOneExample)(stretch, machine)


def _through_memory(value: Value) -> float:
  size = value.size * value.dtype.itemsize
  return float(_BYTE_OF_MEMORY * size * (size > _LARGEST_CACHED_BYTES))


def _with_bodies(
  node: Node, cost_of: Callable[[Node], float], of_branches: Callable[[list[float]], float]
) -> float:
  if not node.bodies:
    return cost_of(node)
  bodies = [
    sum(_with_bodies(inner, cost_of, of_branches) for inner in body.nodes) for body in node.bodies
  ]
  if node.name == "cond":
    return of_branches(bodies) + cost_of(node) / len(bodies)
  passes: int = STEPS_OF_A_WHILE if node.name == "while" else node.params.get("length", 1)
  return passes * (sum(bodies) + cost_of(node))


def numbers_of(node: Node, size_of: Callable[[Value], int]) -> int:
  """How many numbers the node works on."""
  values = node.outputs if node.name in READS_IN_PART else (*node.inputs, *node.outputs)
  return max(size_of(value) * part_count(value.dtype) for value in values)


def _constants_within(stretch: Stretch) -> set[Value]:
  """The values that a region knows beforehand. They stay known within its loops."""
  axes = stretch.batch.axes
  constants: set[Value] = set()
  for node in (inner for outer in stretch.nodes for inner in outer.walk()):
    constants.update(axes.constants.intersection(node.inputs))
    if node.bodies:
      flows = list(control.flows(node))
      sources = collections.Counter(target for _, target in flows)
      for source, target in flows:
        if source in constants and sources[target] == 1 and source.shape == target.shape:
          constants.add(target)
    elif axes.rules[node].kind in (Kind.RENAMES, Kind.COMPUTES) and constants.issuperset(
      node.inputs
    ):
      constants.update(node.outputs)
  return constants


class _Model:
  """Each method gives the cycles of a node. For one with bodies, that is each pass without them."""

  def __init__(self, stretch: Stretch, machine: Machine) -> None:
    self.machine = machine
    self._batch = stretch.batch
    self._axes = stretch.batch.axes
    self._constants = _constants_within(stretch)
    self._crossing = (*stretch.inputs, *stretch.outputs)
    values = (value for outer in stretch.nodes for node in outer.walk() for value in node.outputs)
    widths = (part_dtype(v.dtype).itemsize for v in values if not self._batch.is_shared(v))
    self._lanes = machine.lanes(max([4, *widths]))
    self.packs = math.ceil(self._batch.count / self._lanes)

  def transfers(self) -> float:
    """Of a pack's operands and results."""
    batch, crossing = self._batch, self._crossing
    own = (value for value in crossing if not batch.is_shared(value))
    numbers = sum(batch.size_of(value) * part_count(value.dtype) for value in own)
    cycles = numbers * self._lanes * _TRANSFER + len(crossing) * _INSTRUCTION
    cycles += max(len(crossing) - _STREAMS_FORESEEN, 0) * _FURTHER_STREAM
    return cycles + sum(map(_through_memory, crossing)) / self.packs

  def _folds(self, node: Node) -> bool:
    return not node.bodies and self._constants.issuperset(node.outputs)

  def calls_kernel(self, node: Node) -> bool:
    return self._axes.rules[node].kind is Kind.CALLS_KERNEL

  def in_region(self, node: Node) -> float:
    batch, rule = self._batch, self._axes.rules[node]
    if rule.kind is Kind.RENAMES or self._folds(node):
      return 0
    if rule.kind is Kind.CONTROLS:
      copied = [batch.size_of(value) for body in node.bodies for value in body.outputs]
      return 3 * _INSTRUCTION + sum(size * (1 + self._spill(size)) for size in copied)
    numbers = numbers_of(node, batch.size_of)
    if rule.kind is Kind.MULTIPLIES:
      sizes = product_sizes(node.params["dimension_numbers"], *map(batch.shape_of, node.inputs))
      work = math.prod(sizes) * part_count(node.outputs[0].dtype) ** 2
      return _INSTRUCTION * (1 + sizes[0]) + work * _MULTIPLY_ADD + numbers * self._spill(numbers)
    if rule.kind is Kind.CALLS_KERNEL:
      return self._matrices(node) * 3 * _INSTRUCTION + numbers * (2 + self._spill(numbers))
    if rule.renames_if_constant and self._constants.issuperset(
      node.inputs[rule.renames_if_constant]
    ):
      return 0
    return _INSTRUCTION + numbers * (rule.cycles + self._spill(numbers))

  def kernel_work_in_region(self, node: Node) -> float:
    if not self.calls_kernel(node):
      return 0
    problem = kernel_calls.problem_of_example(node, self._batch.shape_of)
    return self._matrices(node) * kernel_calls.work_of(node, problem)

  def without_region(self, node: Node) -> float:
    rule = self._axes.rules[node]
    if self._folds(node) or node.name in _FREE_IN_XLA:
      return 0
    if rule.kind is Kind.CONTROLS:
      return _CALL + sum(value.size for body in node.bodies for value in body.outputs) / 2
    moved = sum(value.size * part_count(value.dtype) for value in (*node.inputs, *node.outputs))
    if rule.kind is Kind.MULTIPLIES:
      return self._product_without_region(node, moved)
    if rule.kind is Kind.CALLS_KERNEL:
      problem = kernel_calls.problem_of(node)
      packs = math.ceil(problem.batch / self.machine.lanes(problem.scalar_bytes))
      return _CALL + packs * kernel_calls.work_of(node, problem) + moved * _TRANSFER
    numbers = numbers_of(node, lambda value: value.size)
    if rule.kind is Kind.COMPUTES and rule.labels is aligned:
      # XLA fills its vectors too, unless an operand is broadcast.
      shapes = {value.shape for value in node.inputs if value.size > 1}
      lanes = self.machine.lanes(max(part_dtype(node.outputs[0].dtype).itemsize, 4))
      return _NODE + numbers * (rule.cycles / lanes + (len(shapes) > 1) * _SHORT_AXIS / 2)
    looks_up = node.name == "gather" and node.inputs[1] not in self._constants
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
    return self._batch.size_of(node.inputs[0]) / math.prod(kernel_calls.problem_of(node).shapes[0])

  def _spill(self, numbers: int) -> float:
    machine = self.machine
    in_use = _ARRAYS_IN_USE * numbers * machine.vector_bytes
    return _BEYOND_CACHE * ((in_use > machine.l1_bytes) + 2 * (in_use > machine.l2_bytes))


class _ModelOfOneExample(_Model):
  """XLA's vectors run along the axes of the example, where a region's have one useful lane."""

  def __init__(self, stretch: Stretch, machine: Machine) -> None:
    super().__init__(stretch, machine)
    loops = (node for outer in stretch.nodes for node in outer.walk() if node.name in LOOPS)
    plain = (loop for loop in loops if not any(map(self.calls_kernel, loop.walk())))
    self._in_one_function = {node for loop in plain for node in loop.walk()}

  def without_region(self, node: Node) -> float:
    rule = self._axes.rules[node]
    if self._folds(node) or node.name in _FREE_IN_XLA:
      return 0
    if rule.kind is Kind.CALLS_KERNEL:
      return super().without_region(node)
    if rule.kind is Kind.MULTIPLIES:
      shapes = (value.shape for value in node.inputs)
      work = math.prod(product_sizes(node.params["dimension_numbers"], *shapes))
    elif rule.kind is Kind.CONTROLS:
      return _NODE if node not in self._in_one_function else 0
    elif node.name.startswith(("scatter", "dynamic_update_slice")):  # In place.
      work = max(value.size for value in node.inputs[1:])
    else:
      work = numbers_of(node, lambda value: value.size)
    lanes = self.machine.lanes(max(part_dtype(node.outputs[0].dtype).itemsize, 4))
    is_fused = rule.kind is Kind.RENAMES or rule.labels is aligned or node in self._in_one_function
    vectors = math.ceil(work / lanes)
    return (_FUSED_NODE if is_fused else _UNFUSED_NODE) + vectors * min(rule.cycles, _NODE)
