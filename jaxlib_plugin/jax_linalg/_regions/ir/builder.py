"""Writes instructions, and leaves out those whose results are constant or already at hand."""

import collections
import contextlib
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar, cast

import numpy as np

from jax_linalg._regions import format
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells, Instruction, Map
from jax_linalg._regions.ir.program import BOOL, CellTable

# It takes the code of a function and a list of bits for each operand, as the interpreter would.
Evaluate = Callable[[int, list[list[int]]], list[int]]

_T = TypeVar("_T")

_UNKNOWN = -1
_COMPARISONS = ("equal", "less", "less_equal")


class Builder:
  """This is the one place where a region's constants are folded."""

  def __init__(self, evaluate: Evaluate) -> None:
    self.cells = CellTable()
    self.instructions: list[Instruction] = []  # Those of the innermost open body.
    self.collected: dict[object, Cells] = {}  # The cells of each array that `Collect` made.
    self._evaluate = evaluate
    self._computed: collections.ChainMap[object, object] = collections.ChainMap()
    self._index_limits: dict[int, int] = {}

  def emit(self, instruction: Instruction) -> Cells:
    self.instructions.append(instruction)
    return instruction.results

  @contextlib.contextmanager
  def body(self, so_far: list[Instruction] | None = None) -> Iterator[list[Instruction]]:
    """Collects the instructions of a loop or a branch, whose results last only within it."""
    outer, self.instructions = self.instructions, [] if so_far is None else so_far
    self._computed = self._computed.new_child()
    yield self.instructions
    self.instructions, self._computed = outer, self._computed.parents

  def once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
    """What `compute` gives, or gave for this key in this body or one around it."""
    if (known := self._computed.get(key)) is None:
      known = self._computed[key] = compute()
    return cast(_T, known)

  def note_indices(self, cells: Cells, limit: int) -> None:
    """Records that these integers lie in [0, limit), which spares them every check of range."""
    self._index_limits.update(dict.fromkeys(cells.ravel().tolist(), limit))

  def index_limit(self, cells: Cells) -> float:
    limits = (self._index_limits.get(cell, math.inf) for cell in cells.ravel().tolist())
    return max(limits, default=0) if self._index_limits else math.inf

  def apply(self, operation: str, dtype: np.dtype, *operands: Cells) -> Cells:
    """An operation of the interpreter on operands of `dtype`, which broadcast."""
    shape = np.broadcast(*operands).shape
    table = np.empty((len(operands), *shape), np.int64)
    for i, cells in enumerate(operands):
      table[i] = cells
    table = table.reshape(len(operands), -1)
    # As in XLA, a × b and b × a are one value. Their difference is then exactly zero.
    key = (operation, dtype, (np.sort(table, 0) if operation == "multiply" else table).tobytes())
    return self.once(key, lambda: self._compute(operation, dtype, table)).reshape(shape)

  def _compute(self, operation: str, dtype: np.dtype, operands: Cells) -> Cells:
    results = np.full(operands.shape[1], _UNKNOWN)
    is_constant = operands < FIRST_VARIABLE
    if is_constant.any():
      if (folds := is_constant.all(0)).any():
        known = self.cells.bits[operands[:, folds]].tolist()
        bits = self._evaluate(format.function_code(operation, dtype), known)
        results[folds] = self.cells.with_bits(np.array(bits, np.uint64))
      for applies, value in self._identities(operation, dtype, operands):
        results = np.where(applies & ~folds, value, results)
    if operation == "select":
      results = np.where(operands[1] == operands[2], operands[1], results)
    if (remaining := results == _UNKNOWN).any():
      distinct, places = _distinct_columns(operands[:, remaining])
      new = self.cells.new(_result_dtype(operation, dtype), distinct.shape[1])
      results[remaining] = self.emit(Map(new, operation, dtype, distinct))[places]
    return results

  def _identities(
    self, operation: str, dtype: np.dtype, operands: Cells
  ) -> Sequence[tuple[np.ndarray, Cells | int]]:
    """Where a constant operand decides the result, also for NaN, infinities and signed zeros."""
    true = self.cells.true
    if operation == "select":
      mask, if_true, if_false = operands
      return [(mask == true, if_true), (mask == 0, if_false)]
    if operation not in ("add", "subtract", "multiply", "divide", "and", "or", "xor"):
      return []
    x, y = operands
    if operation in ("multiply", "divide"):
      one = self.cells.constants(np.ones((), dtype))
      vanishes = ((x == 0) | (y == 0)) & (operation == "multiply" and dtype.kind != "f")
      return [(y == one, x), ((x == one) & (operation == "multiply"), y), (vanishes, 0)]
    if operation == "subtract":
      return [(y == 0, x)]
    if operation in ("add", "xor"):
      zero = self.cells.constants(np.array(-0.0).astype(dtype))
      return [(y == zero, x), (x == zero, y)]
    neutral, decisive = (true, 0) if operation == "and" else (0, true)
    return [(y == neutral, x), (x == neutral, y), ((x == decisive) | (y == decisive), decisive)]


def _result_dtype(operation: str, dtype: np.dtype) -> np.dtype:
  if operation.startswith("to_"):
    return np.dtype(operation.removeprefix("to_"))
  return BOOL if operation in _COMPARISONS else dtype


def _distinct_columns(table: Cells) -> tuple[Cells, np.ndarray]:
  """The columns without repeats, in their order, and the place of each old column among them."""
  count = table.shape[1]
  if count == 1 or (table[:, 1:] > table[:, :-1]).all(1).any():
    return table, np.arange(count)
  order = np.lexsort(table)  # It is stable, so each run of equal columns starts with its first.
  ordered = table[:, order]
  starts = np.concatenate([[True], (ordered[:, 1:] != ordered[:, :-1]).any(0)])
  first = np.empty(count, np.int64)
  first[order] = order[starts][np.cumsum(starts) - 1]
  is_first = first == np.arange(count)
  return table[:, is_first], (np.cumsum(is_first) - 1)[first]
