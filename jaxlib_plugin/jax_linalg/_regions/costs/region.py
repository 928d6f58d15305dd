"""Counts the work of a region on a CPU.

A compiled program is counted exactly. Before there is one, its nodes give a rough idea.
"""

import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.work import entries_touched, operations_of
from jax_linalg._regions.costs.counts import CACHED_BYTES, SHORTEST_STRIDED_AXIS, Counts, total_of
from jax_linalg._regions.emit.bytecode import is_store
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.passes.allocate import Allocation
from jax_linalg._regions.rules import Kind
from jax_linalg._regions.rules.indexing import indices_of, writes_in_place

# How many vector operations the interpreter's functions take, if that is more than one.
_OPERATIONS_OF_MAX = 6
_OPERATIONS = {
  **dict.fromkeys(["max", "min", "floor", "round_to_even"], _OPERATIONS_OF_MAX),
  **dict.fromkeys(["exp", "exp2", "hypot"], 18),
  **dict.fromkeys(["log", "log2", "log1p", "expm1", "sin", "cos", "tanh", "remainder"], 30),
  **dict.fromkeys(["tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "cbrt", "erf"], 45),
  **dict.fromkeys(["asinh", "acosh", "atanh", "erfc", "erf_inv"], 60),
  **dict.fromkeys(["pow", "lgamma", "digamma"], 100),
}
_NEAREST_CACHE_BYTES = 16 << 10  # Half of the smallest, since a step works on several arrays.
_MOST_KEPT_SCRATCH = 4 << 20  # See kernels/cpu/scratch.cc.
_DIVISIONS = ("divide", "sqrt", "remainder")
_ENTRIES_AT_ONCE = 4  # Those of one example, in generated code.
_OPERATIONS_FOR_AN_INDEX = 8  # Along one of several batch axes. It takes two divisions.
_OF_A_COMPLEX_PART = 80  # Such as "log_real".
_OPERATIONS_IN_FLIGHT = 8  # A processor overlaps about so many, if they do not wait for each other.
_LATENCY_OF_A_DIVISION = 4  # In other operations.


def pack_count(batch: Batch, lanes: int) -> int:
  return math.ceil(batch.count / lanes)


def lanes_for(values: Sequence[Value], batch: Batch) -> int:
  return batch.axes.target.lanes(any(part_dtype(value.dtype).itemsize == 8 for value in values))


def counts_of_node(node: Node, batch: Batch, is_generated: bool) -> Counts:
  """For the whole batch. For a node with bodies, those of one pass without its bodies' nodes."""
  how, lanes = "generated" if is_generated else "interpreted", lanes_for(node.values, batch)
  counts: Counts = {}
  if node.bodies:
    given = (batch.size_of(value) for body in node.bodies for value in body.outputs)
    counts[f"{how} operation"] = 2 + sum(size for size in given if size <= 256)
  elif operations := operations_of(node, batch):
    kind = batch.axes.rules[node].kind
    name = {Kind.MULTIPLIES: "multiply-add", Kind.CALLS_KERNEL: "kernel work"}.get(kind)
    counts[name or f"{how} operation"] = operations
    if kind is Kind.INDEXES:
      counts |= _counts_of_own_indices(node, batch, lanes, is_generated)
    if not is_generated:
      counts["instruction"] = 1 + (kind is not Kind.MULTIPLIES) * min(
        batch.axes.rules[node].operations, 4
      )
  return total_of([(counts, pack_count(batch, lanes))])


def _counts_of_own_indices(node: Node, batch: Batch, lanes: int, is_generated: bool) -> Counts:
  """For one pack of a read or a write, if its examples have indices of their own."""
  indices = indices_of(node) if writes_in_place(node) else node.inputs[1:]
  if all(map(batch.is_shared, indices)):
    return {}
  entries = entries_touched(node, batch)
  if not is_generated:
    return {"lane access": entries * lanes}
  rows = min(max(map(batch.size_of, indices)), entries)
  return _counts_of_rows(entries, rows, lanes, is_read=not writes_in_place(node))


def _counts_of_rows(entries: int, rows: int, examples: int, *, is_read: bool) -> Counts:
  """Generated code finds the place of each row once, and then moves that row's other entries."""
  of_rows, of_others = (
    ("fetched row", "interleaved number")
    if is_read
    else ("generated lane access", "vector transfer")
  )
  return {of_rows: rows * examples, of_others: (entries - rows) * examples}


def counts_of_transfer(value: Value, entries: int, batch: Batch) -> Counts:
  """Those of moving so many of each example's entries between XLA's memory and a region."""
  lanes, numbers = lanes_for([value], batch), entries * part_count(value.dtype)
  packs = pack_count(batch, lanes)
  if batch.is_shared(value) or batch.size_of(value) == 1:
    return {"vector transfer": packs * numbers * (4 if batch.is_sum(value) else 1)}
  moved = batch.count * numbers
  beyond = moved * part_dtype(value.dtype).itemsize * (value.bytes > CACHED_BYTES)
  return {"interleaved number": moved, "region byte beyond cache": beyond}


def transfers_in(counts: Counts) -> Counts:
  """The part that moves numbers between XLA's memory and a region."""
  kinds = ("vector transfer", "interleaved number", "interleaved run", "region byte beyond cache")
  return {kind: counts[kind] for kind in kinds if kind in counts}


def counts_of_program(
  program: Program, allocation: Allocation, lanes: int, generated: Collection[ir.Instruction]
) -> Counts:
  """The counts for the whole batch, except for clearing the rows of sums.

  `generated` holds the instructions that become machine code.
  """
  counter = _Counter(program, lanes, generated, allocation.without_code)
  counts, scratch_bytes = (
    counter.of_body(program.instructions, bool(generated)),
    allocation.size * counter.cell_bytes,
  )
  whole: Counts = {
    "region": 1,
    "buffer": len(program.operands()) + len(program.results),
    "constant": len(allocation.constants),
  }
  whole["byte of fresh scratch"] = scratch_bytes * (scratch_bytes > _MOST_KEPT_SCRATCH)
  return total_of([(counts, math.ceil(program.batch / lanes)), (whole, 1)])


def counts_of_instruction(
  x: ir.Instruction, batch_shape: Sequence[int], examples: int, is_generated: bool
) -> Counts:
  """The counts for one pack. Those of a loop or a branch are for one pass, without its body."""
  operation = "generated operation" if is_generated else "interpreted operation"
  counts: Counts = {} if is_generated else {"instruction": 1}
  match x:
    case ir.Loop() | ir.Switch():
      counts[operation] = 2 + x.results.size / 2
    case ir.Map(operation="copy") | ir.Collect():
      counts[operation] = sum(cells.size for cells in x.cells_read()) * (not is_generated)
    case ir.Map(operation="max" | "min") if (
      is_generated and (x.operands < ir.FIRST_VARIABLE).any(0).all()
    ):
      counts[operation] = x.results.size
    case ir.Map() if x.operation in _DIVISIONS:
      counts["region division"] = x.results.size * (
        1
        if x.dtype.kind == "f" or (is_generated and (x.operands[1] < ir.FIRST_VARIABLE).all())
        else examples / 2
      )
    case ir.Map() if (steps := _operations_in(x)) > _OPERATIONS_OF_MAX:
      entries = (
        math.ceil(x.results.size / _ENTRIES_AT_ONCE)
        if is_generated and examples == 1
        else x.results.size
      )
      counts["function operation"] = entries * steps
    case ir.Map():
      counts[operation] = x.results.size * _operations_in(x)
    case ir.Sum():
      counts[operation] = x.terms.shape[0] * x.terms.shape[1]
    case ir.Product():
      counts["multiply-add"] = x.a.size * x.b.shape[2] * x.b.shape[3]
      counts[operation] = (x.a.size + x.b.size + x.results.size) * (not is_generated) / 2
    case ir.Kernel():
      counts["kernel work"] = len(x.operands) * x.call.work
      counts["region kernel call"] = len(x.operands) * (not is_generated)
      counts[operation] = x.operands.size + x.results.size
    case ir.Read(array=ir.Buffer() as buffer) | ir.Write(array=ir.Buffer() as buffer):
      counts |= _counts_of_transfer(x, buffer, batch_shape, examples, is_generated)
      counts["interpreted transfer"] = not is_generated
    case ir.ExampleIndex():
      counts[operation] = _OPERATIONS_FOR_AN_INDEX * (len(batch_shape) > 1)
    case ir.Read() | ir.Write():
      count = len(x.positions.offsets)
      counts |= (
        {operation: count}
        if x.positions.is_uniform
        else {"generated lane access" if is_generated else "lane access": count * examples}
      )
  return counts


def _operations_in(x: ir.Map) -> int:
  return (
    _OF_A_COMPLEX_PART
    if x.operation.endswith(("_real", "_imag"))
    else _OPERATIONS.get(x.operation, 1)
    if x.dtype.kind == "f"
    else 1
  )


def _run_count(offsets: np.ndarray) -> int:
  """How many runs of neighbouring places they form, in the order given."""
  return 1 + int(np.count_nonzero(abs(np.diff(offsets)) != 1))


def _counts_of_transfer(
  x: ir.Read | ir.Write,
  buffer: ir.Buffer,
  batch_shape: Sequence[int],
  examples: int,
  is_generated: bool,
) -> Counts:
  count = len(x.positions.offsets)
  runs = _run_count(x.positions.offsets)
  if not (is_store(x) if isinstance(x, ir.Write) else x.positions.moves_as_one):
    adds = isinstance(x, ir.Write) and x.adds
    if is_generated and not adds:
      return _counts_of_rows(count, runs, examples, is_read=isinstance(x, ir.Read))
    accesses = count * examples * (2 if adds else 1)  # An addition reads, and then writes.
    return {"generated lane access" if is_generated else "lane access": accesses}
  if buffer.sums != "none":
    # The lanes are added up for each run of places, which a short run does not make cheaper.
    runs = _run_count(np.sort(x.positions.offsets))
    return {"vector transfer": max(4 * count, 12 * runs)}
  is_far = any(buffer.strides) and buffer.size * buffer.dtype.itemsize > CACHED_BYTES
  beyond: Counts = {"region byte beyond cache": count * examples * buffer.dtype.itemsize * is_far}
  if buffer.even_stride(batch_shape) in (0, 1):
    return beyond | {"vector transfer": count}
  if buffer.strides[-1] <= 1:  # Each lane must find its own place along several batch axes.
    return beyond | _counts_of_rows(count, runs, examples, is_read=isinstance(x, ir.Read))
  is_transposed = buffer.strides[-1] > min(filter(None, buffer.strides))
  if is_transposed and buffer.strides[-1] >= SHORTEST_STRIDED_AXIS:
    return beyond | {"transposed number": runs * examples, "interleaved number": count * examples}
  return beyond | {"interleaved number": count * examples, "interleaved run": runs * examples}


def _latency_of(x: ir.Instruction) -> float:
  """How many operations, one after another, lie between its operands and its results."""
  match x:
    case ir.Map():
      return (
        _LATENCY_OF_A_DIVISION
        if x.operation in _DIVISIONS
        else _operations_in(x) * (x.operation != "copy")
      )
    case ir.Sum():
      return x.terms.shape[1] / 2
    case ir.Product():
      return x.a.shape[2]
    case ir.Kernel():
      return 2 * _LATENCY_OF_A_DIVISION * x.call.operands[0][1][0]
  return 1


class _Counter:
  """It counts for one pack."""

  def __init__(
    self,
    program: Program,
    lanes: int,
    generated: Collection[ir.Instruction],
    idle: Collection[ir.Instruction],
  ) -> None:
    self._batch_shape = program.batch_shape
    self._examples, self._generated, self._idle = min(lanes, program.batch), generated, idle
    self.cell_bytes = lanes * (8 if program.is_wide() else 4)
    self._depth = np.zeros(program.cells.count)  # How many operations each cell waits for.
    self._latest_start = 0.0

  def of_body(self, body: Sequence[ir.Instruction], is_generated: bool) -> Counts:
    working = [x for x in body if x not in self._idle]
    is_interpreted = [False, *(x not in self._generated for x in working)]
    calls = sum(now > before for before, now in itertools.pairwise(is_interpreted))
    return total_of(
      [*((self._of(x), 1) for x in working), ({"call of the interpreter": calls}, is_generated)]
    )

  def _of(self, x: ir.Instruction) -> Counts:
    is_generated = x in self._generated
    counts = counts_of_instruction(x, self._batch_shape, self._examples, is_generated)
    if isinstance(x, ir.Loop):
      return self._of_loop(x, counts)
    if x.bodies:
      counts = total_of(
        [(counts, 1), *((self.of_body(body, is_generated), 1 / len(x.bodies)) for body in x.bodies)]
      )
    counts = total_of([(counts, 1), (self._of_misses(x), 1)])
    if x.results.size:
      read = [self._depth[cells].max() for cells in x.cells_read() if cells.size]
      self._depth[x.results] = max(read, default=0) + _latency_of(x)
    return counts

  def _of_misses(self, x: ir.Instruction) -> Counts:
    """What it moves of arrays that are too large for a cache."""
    moved = (x.results.size + sum(cells.size for cells in x.cells_read())) * self.cell_bytes
    if isinstance(x, ir.Read | ir.Write) and isinstance(x.array, ir.Scratch):
      moved, whole = len(x.positions.offsets) * self.cell_bytes, x.array.size * self.cell_bytes
    else:
      if moved > _NEAREST_CACHE_BYTES:  # A cell that it reads many times stays in that cache.
        read = np.concatenate([ir.NO_CELLS, *map(np.ravel, x.cells_read())])
        moved = (x.results.size + len(np.unique(read))) * self.cell_bytes
      whole = moved
    if whole <= _NEAREST_CACHE_BYTES:
      return {}
    return {"byte of far scratch" if whole > CACHED_BYTES else "byte of near scratch": moved}

  def _of_loop(self, loop: ir.Loop, own: Counts) -> Counts:
    # Only what is carried holds up the next pass, so it starts later than all else.
    start = self._depth[loop.results] = self._latest_start = self._latest_start + 1e6
    counts = total_of([(own, 1), (self.of_body(loop.body, loop in self._generated), 1)])
    chain = (self._depth[loop.updated].max(initial=start) - start) % 1e6
    self._depth[loop.results] = 0
    busy = sum(
      count
      for kind, count in counts.items()
      if kind.endswith(("operation", "multiply-add", "work"))
    )
    counts["waiting operation"] = max(chain * _OPERATIONS_IN_FLIGHT - busy, 0)
    return total_of([(counts, loop.likely_steps)])
