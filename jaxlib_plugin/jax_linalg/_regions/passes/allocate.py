"""Gives each block of cells its place in scratch memory, which later blocks then use again."""

import bisect
import dataclasses
import heapq
from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.passes.blocks import BLOCK_SHIFT, CONSTANTS, Blocks


@dataclasses.dataclass(frozen=True)
class Allocation:
  """Where everything lies in a pack's scratch, counted in cells.

  Attributes:
    constants: the cells whose bits fill the first places.
    without_code: the instructions that only give a second name to some places.
  """

  of_cell: np.ndarray
  of_array: dict[ir.Array, int]
  size: int
  constants: Cells
  without_code: set[ir.Instruction]


def allocate(program: Program) -> Allocation:
  blocks = Blocks(program)
  lives = _Lives(blocks)
  lives.visit(program.instructions)
  starts, size = _first_fit(blocks.sizes, *lives.first_and_last())

  def place(addresses: np.ndarray) -> np.ndarray:
    return starts[addresses >> BLOCK_SHIFT] + (addresses & (1 << BLOCK_SHIFT) - 1)

  of_array = {array: int(place(np.array(address))) for array, address in blocks.of_array.items()}
  constants = np.concatenate(blocks.constants)
  return Allocation(place(blocks.of_cell), of_array, size, constants, blocks.without_code)


def most_live_cells(program: Program) -> int:
  """How many cells are in use at once, apart from constants and the arrays that are written."""
  blocks = Blocks(program)
  lives = _Lives(blocks)
  lives.visit(program.instructions)
  first, last = lives.first_and_last()
  sizes = np.where(last < 0, 0, blocks.sizes)
  arrays = (x.array for x in ir.walk(program.instructions) if isinstance(x, ir.Allocate))
  sizes[[CONSTANTS, *(blocks.of_array[x] >> BLOCK_SHIFT for x in arrays)]] = 0
  changes = np.zeros(first.max() + last.max() + 3, np.int64)
  np.add.at(changes, first, sizes)
  np.add.at(changes, last + 1, -sizes)
  return int(changes.cumsum().max())


class _Lives:
  """Notes at which moments of the program each block is in use."""

  def __init__(self, blocks: Blocks) -> None:
    self._blocks = blocks
    self._used: list[np.ndarray] = []  # The addresses that are used at each moment.
    self._loops: list[tuple[int, int]] = []  # The first and last moment of each, inner ones first.

  def _moment(self, *cells: Cells, array: ir.Array | None = None) -> None:
    addresses = [self._blocks.of_cell[np.ravel(some)] for some in cells]
    if array in self._blocks.of_array:
      addresses.append(np.array([self._blocks.of_array[array]]))
    self._used.append(np.concatenate(addresses))

  def visit(self, body: Sequence[ir.Instruction]) -> None:
    for x in body:
      if isinstance(x, ir.Loop):
        self._moment(x.initial, x.results, np.array([x.step]))
        begin = len(self._used)
        self.visit(x.body)
        self._moment(x.updated, x.results, np.array([x.step]))
        self._loops.append((begin, len(self._used) - 1))
      elif isinstance(x, ir.Switch):
        for branch, values in zip(x.branches, x.values, strict=True):
          self._moment(x.conditions, x.results)
          self.visit(branch)
          self._moment(values, x.results)
      else:
        self._moment(x.results, *x.cells_read(), array=getattr(x, "array", None))

  def first_and_last(self) -> tuple[np.ndarray, np.ndarray]:
    count = len(self._blocks.sizes)
    blocks = np.concatenate([ir.NO_CELLS, *self._used]) >> BLOCK_SHIFT
    moments = np.repeat(np.arange(len(self._used)), list(map(len, self._used)))
    first, last = np.full(count, len(self._used)), np.full(count, -1)
    np.minimum.at(first, blocks, moments)
    np.maximum.at(last, blocks, moments)
    ends = np.searchsorted(moments, np.arange(len(self._used) + 1))
    for begin, end in self._loops:  # The next pass needs what came from before the loop again.
      used = blocks[ends[begin] : ends[end + 1]]
      older = used[first[used] < begin]
      last[older] = np.maximum(last[older], end)
    return first, last


def _first_fit(sizes: Sequence[int], first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, int]:
  """The start of each block, and the end of the last."""
  starts, top = np.zeros(len(sizes), np.int64), sizes[CONSTANTS]
  gaps: list[tuple[int, float]] = [(top, np.inf)]  # The start and the end of each, in order.
  ending: list[tuple[int, int]] = []  # A heap of the last moment of each live block.
  for block in np.argsort(first, kind="stable").tolist():
    if block == CONSTANTS or last[block] < 0:
      continue
    while ending and ending[0][0] < first[block]:
      _, dead = heapq.heappop(ending)
      _free(gaps, int(starts[dead]), int(starts[dead]) + sizes[dead])
    size = sizes[block]
    place = next(i for i, (start, end) in enumerate(gaps) if end - start >= size)
    start, end = gaps[place]
    gaps[place : place + 1] = [(start + size, end)] if end - start > size else []
    starts[block], top = start, max(top, start + size)
    heapq.heappush(ending, (int(last[block]), block))
  return starts, top


def _free(gaps: list[tuple[int, float]], start: int, end: float) -> None:
  """Adds a gap, and joins it with those that it touches."""
  low = high = bisect.bisect(gaps, (start, end))
  if gaps[high][0] == end:
    end, high = gaps[high][1], high + 1
  if low and gaps[low - 1][1] == start:
    start, low = gaps[low - 1][0], low - 1
  gaps[low:high] = [(start, end)]
