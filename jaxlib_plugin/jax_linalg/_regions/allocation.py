"""Gives each block of cells its place in scratch memory, which later blocks then use again."""

import bisect
import dataclasses
from collections.abc import Sequence

import numpy as np

from jax_linalg._regions import interpreter

# A word of 2³² or more names a cell: its block, and in the lower half its index there.
BLOCK_SHIFT = 32
CONSTANTS = 1  # The block that starts the scratch, and is never given up.


@dataclasses.dataclass
class Nested:
  """A loop or a branch. The length of its body will follow its head."""

  head: np.ndarray
  body: "Code | None"
  is_loop: bool = False

  @classmethod
  def reserving(cls, cell: int) -> "Nested":
    """No instruction, but the start of the life of a block that a later body fills."""
    return cls(np.array([cell]), None)


Code = list[np.ndarray | Nested]


def allocate(code: Code, block_sizes: Sequence[int]) -> tuple[np.ndarray, int]:
  """The final words, and how many cells they use."""
  flat = _Flattened(code)
  words = np.concatenate([np.zeros(0, np.int64), *flat.instructions])
  lengths = [len(own) for own in flat.instructions]
  names_cell = words >= 1 << BLOCK_SHIFT
  blocks = words[names_cell] >> BLOCK_SHIFT
  times = np.repeat(np.arange(len(lengths)), lengths)[names_cell]

  first, last = np.full(len(block_sizes), len(lengths)), np.full(len(block_sizes), -1)
  np.minimum.at(first, blocks, times)
  np.maximum.at(last, blocks, times)
  for begin, end in flat.loops:  # The next pass needs what came from before the loop again.
    last[(first < begin) & (last >= begin) & (last < end)] = end - 1

  starts, cell_count = _first_fit(block_sizes, first, last)
  indices = words[names_cell] - (blocks << BLOCK_SHIFT)
  words[names_cell] = (starts[blocks] + indices) * interpreter.CELL_STEP
  return words[np.repeat(np.array(flat.is_real, bool), lengths)], cell_count


class _Flattened:
  def __init__(self, code: Code) -> None:
    self.instructions: list[np.ndarray] = []
    self.is_real: list[bool] = []
    self.loops: list[tuple[int, int]] = []  # Inner ones first.
    self._add(code)

  def _add(self, code: Code) -> int:
    """Returns how many words it adds to the program."""
    total = 0
    for own in code:
      if not isinstance(own, Nested):
        total += self._append(own, is_real=True)
      elif own.body is None:
        self._append(own.head, is_real=False)
      else:
        head = np.append(own.head, 0)
        total += self._append(head, is_real=True)
        begin = len(self.instructions)
        head[-1] = self._add(own.body)
        total += head[-1]
        if own.is_loop:
          self.loops.append((begin, len(self.instructions)))
    return total

  def _append(self, words: np.ndarray, is_real: bool) -> int:
    self.instructions.append(words)
    self.is_real.append(is_real)
    return len(words)


def _first_fit(sizes: Sequence[int], first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, int]:
  starts, top = np.zeros(len(sizes), np.int64), sizes[CONSTANTS]
  taken: list[tuple[int, int, int]] = []  # The start, end and last use of each, in order.
  for block in np.argsort(first, kind="stable").tolist():
    if block == CONSTANTS or last[block] < 0:
      continue
    now, start = int(first[block]), sizes[CONSTANTS]
    taken = [own for own in taken if own[2] >= now]
    for begin, end, _ in taken:
      if start + sizes[block] <= begin:
        break
      start = end
    bisect.insort(taken, (start, start + sizes[block], int(last[block])))
    starts[block], top = start, max(top, start + sizes[block])
  return starts, top
