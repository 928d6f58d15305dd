"""Recognises how JAX solves a linear system, and calls the one kernel for that instead.

JAX factors P A = L U, gathers the rows of P B, and solves with L and then U. The `solve` kernel
does the same arithmetic, but exchanges the rows of B as it goes.
"""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.builder import Builder
from jax_linalg._regions.instructions import (
  Cells,
  Gather,
  Instruction,
  Kernel,
  KernelCall,
  Map,
  all_bodies,
  cells_read,
  walk,
)
from jax_linalg._regions.symbols import Symbols

_UPPER = {
  "left_side": True,
  "lower": False,
  "transpose_a": False,
  "conjugate_a": False,
  "unit_diagonal": False,
}
_UNIT_LOWER = {**_UPPER, "lower": True, "unit_diagonal": True}


def merge_solves(instructions: Sequence[Instruction], builder: Builder) -> None:
  """Rewrites a pruned program in place. The old steps become dead code."""
  everything = list(walk(instructions))
  factorisations = [
    (own, body)
    for body in all_bodies(instructions)
    for own in body
    if isinstance(own, Kernel) and own.call.name == "lu"
  ]
  if factorisations:
    readers = _Readers(everything)
    for lu, body in factorisations:
      _merge(lu, body, readers, builder)


class _Readers:
  """Which instructions read which cells."""

  def __init__(self, instructions: Sequence[Instruction]) -> None:
    reads = [(i, np.ravel(read)) for i, own in enumerate(instructions) for read in cells_read(own)]
    cells = np.concatenate([read for _, read in reads])
    readers = np.repeat([i for i, _ in reads], [len(read) for _, read in reads])
    order = np.argsort(cells)
    self._instructions, self._cells, self._readers = instructions, cells[order], readers[order]

  def of(self, cells: Cells) -> list[Instruction]:
    """Those that read any of the cells, in the order of the program."""
    near = slice(*np.searchsorted(self._cells, [cells.min(), cells.max() + 1]))
    readers = self._readers[near][np.isin(self._cells[near], cells)]
    return [self._instructions[i] for i in np.unique(readers)]


def _is_solve(own: Instruction, flags: dict[str, bool], triangles: Cells) -> bool:
  if not isinstance(own, Kernel) or own.call.name != "triangular_solve":
    return False
  keep = np.tril if flags["lower"] else np.triu
  expected = np.moveaxis(keep(np.moveaxis(triangles, -1, 0)), 0, -1)
  return dict(own.call.flags) == flags and np.array_equal(own.operands[0], expected)


def _merge(lu: Kernel, body: Sequence[Instruction], readers: _Readers, builder: Builder) -> None:
  factors, _, permutation = lu.outputs
  match readers.of(lu.results):
    case [Map() as to_integers, Kernel() as lower, Kernel() as upper] if (
      _is_solve(lower, _UNIT_LOWER, factors)
      and _is_solve(upper, _UPPER, factors)
      and np.array_equal(upper.operands[1], lower.outputs[0])
      and to_integers.operation == "to_int32"
      and np.array_equal(to_integers.operands[0], permutation.ravel())
      and readers.of(lower.results) == [upper]
      and upper in body
    ):
      rows = to_integers.results.reshape(permutation.shape[:2])
      match readers.of(rows):
        case [Gather() as gather] if (
          b := _unpermuted(lower.operands[1], rows, gather)
        ) is not None:
          _make_solve(upper, lu.operands[0], b, builder)


def _make_solve(kernel: Kernel, a: Cells, b: Cells, builder: Builder) -> None:
  dtype, shape = kernel.call.results[0]
  identity = Symbols.of_constant(builder, np.eye(*shape, dtype=dtype)).parts()
  has_b = shape[0] != shape[1] or bool((b != identity).any())
  flags = (("positive_definite", False), ("has_b", has_b), ("b_is_matrix", True))
  kernel.call = KernelCall("solve", flags, kernel.call.operands[: 1 + has_b], kernel.call.results)
  kernel.operands = [a, b][: 1 + has_b]


def _unpermuted(permuted: Cells, rows: Cells, gather: Gather) -> Cells | None:
  """The b for which the gather gives permuted[k, i] = b[k, rows[k, i]], if there is one."""
  which = np.searchsorted(gather.results, permuted).clip(max=len(gather.results) - 1)
  if isinstance(gather.source, int) or (gather.results[which] != permuted).any():
    return None
  positions = gather.positions[which]
  if (positions.indices != rows[..., None, None]).any():
    return None
  if (positions.offsets != positions.offsets[:, :1]).any():
    return None
  steps = np.arange(rows.shape[1])[:, None, None] * positions.stride
  return gather.source[positions.offsets + steps]
