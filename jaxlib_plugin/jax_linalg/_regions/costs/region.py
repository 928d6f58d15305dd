"""Counts the work of a region on a CPU.

A compiled program is counted exactly. Before there is one, its nodes give a rough idea.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.work import STEPS_OF_A_WHILE, entries_touched, operations_of
from jax_linalg._regions.costs.counts import CACHED_BYTES, Counts, total_of
from jax_linalg._regions.emit.bytecode import is_store
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.ir.symbols import part_count, part_dtype
from jax_linalg._regions.rules import Kind

# How many vector operations the interpreter's functions take, if that is more than one.
_OPERATIONS = {
  **dict.fromkeys(["max", "min", "floor", "round_to_even"], 3),
  **dict.fromkeys(["exp", "exp2", "hypot"], 18),
  **dict.fromkeys(["log", "log2", "log1p", "expm1", "sin", "cos", "tanh", "remainder"], 30),
  **dict.fromkeys(["tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "cbrt", "erf"], 45),
  **dict.fromkeys(["asinh", "acosh", "atanh", "erfc", "erf_inv"], 60),
  **dict.fromkeys(["pow", "lgamma", "digamma"], 100),
}
_DIVISIONS = ("divide", "sqrt")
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
    name = {Kind.MULTIPLIES: "multiply-add", Kind.CALLS_KERNEL: "region kernel work"}.get(kind)
    counts[name or f"{how} operation"] = operations
    if kind is Kind.INDEXES and not all(map(batch.is_shared, node.inputs[1:])):
      counts["lane access"] = entries_touched(node, batch) * lanes
    if not is_generated:
      counts["instruction"] = 1 + (kind is not Kind.MULTIPLIES) * min(batch.axes.rules[node].operations, 4)
  return total_of([(counts, pack_count(batch, lanes))])


def counts_of_transfer(value: Value, entries: int, batch: Batch) -> Counts:
  """Those of moving so many of each example's entries between XLA's memory and a region."""
  lanes, numbers = lanes_for([value], batch), entries * part_count(value.dtype)
  packs = pack_count(batch, lanes)
  if batch.is_shared(value) or batch.size_of(value) == 1:
    return {"vector transfer": packs * numbers * (4 if batch.is_sum(value) else 1)}
  moved = batch.count * numbers
  beyond = moved * part_dtype(value.dtype).itemsize * (value.bytes > CACHED_BYTES)
  return {"interleaved number": moved, "region byte beyond cache": beyond}


def counts_of_program(
  program: Program, scratch_cells: int, lanes: int, generated: Collection[ir.Instruction], idle: Collection[ir.Instruction]
) -> Counts:
  """For the whole batch.

  Args:
    generated: the instructions that are machine code.
    idle: those that do nothing when the program runs.
  """
  counter = _Counter(program, lanes, generated, idle)
  counts = counter.of_body(program.instructions)
  cell_bytes = lanes * (8 if program.is_wide() else 4)
  if scratch_cells * cell_bytes > CACHED_BYTES:
    counts["region byte beyond cache"] = counts.get("region byte beyond cache", 0) + scratch_cells * cell_bytes
  rows = sum(x.size * x.dtype.itemsize for x in program.results if x.sums != "none")
  whole = {"region": 1, "buffer": len(program.operands()) + len(program.results)}
  packs = math.ceil(program.batch / lanes)
  return total_of([(counts, packs), (whole, 1), ({"byte of sums": rows}, min(packs, 64))])


class _Counter:
  """It counts for one pack."""

  def __init__(
    self, program: Program, lanes: int, generated: Collection[ir.Instruction], idle: Collection[ir.Instruction]
  ) -> None:
    self._lanes, self._generated, self._idle = lanes, generated, idle
    self._examples = min(lanes, program.batch)
    self._depth = np.zeros(program.cells.count)  # How many operations each cell waits for.
    self._latest_start = 0.0

  def of_body(self, body: Sequence[ir.Instruction]) -> Counts:
    return total_of((self._of(x), 1) for x in body if x not in self._idle)

  def _of(self, x: ir.Instruction) -> Counts:
    is_generated = x in self._generated
    how = "generated" if is_generated else "interpreted"
    counts: Counts = {} if is_generated else {"instruction": 1}
    latency = 1.0
    match x:
      case ir.Loop():
        return self._of_loop(x, how)
      case ir.Switch():
        branches = [(self.of_body(branch), 1 / len(x.branches)) for branch in x.branches]
        return total_of([*branches, ({f"{how} operation": 2 + x.results.size}, 1)])
      case ir.Map(operation="copy") | ir.Collect():
        counts[f"{how} operation"], latency = sum(cells.size for cells in x.cells_read()) * (not is_generated), 0
      case ir.Map() if x.operation in _DIVISIONS:
        counts["region division"] = x.results.size * (1 if x.dtype.kind == "f" else self._lanes / 2)
        latency = _LATENCY_OF_A_DIVISION
      case ir.Map():
        is_part = x.operation.endswith(("_real", "_imag"))
        latency = _OF_A_COMPLEX_PART if is_part else _OPERATIONS.get(x.operation, 1)
        counts["function operation" if latency > 3 else f"{how} operation"] = x.results.size * latency
      case ir.Sum():
        counts[f"{how} operation"], latency = x.terms.shape[0] * x.terms.shape[1], x.terms.shape[1] / 2
      case ir.Product():
        counts["multiply-add"] = x.a.size * x.b.shape[2] * x.b.shape[3]
        latency = x.a.shape[2]
      case ir.Kernel():
        counts["region kernel work"] = len(x.operands) * x.call.work
        counts["region kernel call"] = len(x.operands) * (not is_generated)
        counts[f"{how} operation"] = x.operands.size + x.results.size
        latency = 2 * _LATENCY_OF_A_DIVISION * x.call.operands[0][1][0] if x.call.operands[0][1] else 1
      case ir.Read() | ir.Write():
        counts |= self._of_access(x, how)
    if x.results.size:
      read = [self._depth[cells].max() for cells in x.cells_read() if cells.size]
      self._depth[x.results] = max(read, default=0) + latency
    return counts

  def _of_loop(self, loop: ir.Loop, how: str) -> Counts:
    # Only what is carried holds up the next pass, so it starts later than all else.
    start = self._latest_start = self._latest_start + 1e6
    self._depth[loop.results] = start
    counts = total_of([(self.of_body(loop.body), 1), ({f"{how} operation": 2 + len(loop.results) / 2}, 1)])
    chain = self._depth[loop.updated].max(initial=start) - start
    self._depth[loop.results] = 0
    busy = sum(count for kind, count in counts.items() if kind.endswith(("operation", "multiply-add", "work")))
    waiting = {"waiting operation": max(chain * _OPERATIONS_IN_FLIGHT - busy, 0)} if how == "generated" else {}
    passes = STEPS_OF_A_WHILE if loop.length is None else loop.length
    return total_of([(counts, passes), (waiting, passes)])

  def _of_access(self, x: ir.Read | ir.Write, how: str) -> Counts:
    array, count = x.array, len(x.positions.offsets)
    if not isinstance(array, ir.Buffer):
      return {f"{how} operation": count} if x.positions.is_uniform else {"lane access": count * self._lanes}
    if not (is_store(x) if isinstance(x, ir.Write) else x.positions.moves_as_one):
      return {"lane access": count * self._examples}
    if array.sums != "none":
      return {"vector transfer": 4 * count}
    moved = count * self._examples
    beyond = moved * array.dtype.itemsize * (any(array.strides) and array.size * array.dtype.itemsize > CACHED_BYTES)
    if not any(array.strides) or array.strides[-1] <= 1:
      return {"vector transfer": count, "region byte beyond cache": beyond}
    return {"interleaved number": moved, "interleaved run": self._examples, "region byte beyond cache": beyond}
