"""A recurrence in Numba, with threads across blocks of examples and SIMD across those of a block.

Numba vectorises only an innermost loop. So that loop runs over the examples of a block, and its
body is the whole step, written out in scalars.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from benchmarks.peer_listing import Listing
from benchmarks.peer_problems import Recurrence

_BLOCK = 32  # Examples: a few vectors, whose state stays in the first cache.
_OPTIONS = {"fastmath": True, "error_model": "numpy", "boundscheck": False}


def _in_blocks(array: np.ndarray) -> np.ndarray:
  """The first axis becomes the block. The last has a row of `_BLOCK` examples for each entry."""
  blocks = math.ceil(len(array) / _BLOCK)
  filled = np.resize(array, (blocks, _BLOCK, *array.shape[1:]))
  rows = np.ascontiguousarray(np.moveaxis(filled, 1, -1))
  return rows.reshape(*rows.shape[:-2], array.shape[-1] * _BLOCK)


def _step_of_block(recurrence: Recurrence) -> Any:
  listing = Listing(recurrence)
  arrays = {"state": recurrence.start, "constant": recurrence.constants, "input": recurrence.inputs}
  loads = [
    f"{kind}{i} = {kind}s[{i * _BLOCK} + example]"
    for kind, array in arrays.items()
    for i in range(array.shape[-1])
  ]
  stores = [f"states[{i * _BLOCK} + example] = {x}" for i, x in enumerate(listing.next_state)]
  source = [
    "def step(states, constants, inputs):",
    f"  for example in range({_BLOCK}):",
    *(f"    {line}" for line in (*loads, *listing.lines, *stores)),
  ]
  names = {"real": recurrence.start.dtype.type, "sqrt": np.sqrt, "log": np.log}
  exec("\n".join(source), names)
  return numba.njit(names["step"], **_OPTIONS)


def prepare(recurrence: Recurrence, threads: int) -> tuple[Callable[[], Any], np.ndarray]:
  """A function that runs the recurrence, and its results."""
  numba.set_num_threads(threads)
  step = _step_of_block(recurrence)

  @numba.njit(parallel=True, **_OPTIONS)
  def run(states: np.ndarray, start: np.ndarray, constants: np.ndarray, inputs: np.ndarray) -> None:
    for block in numba.prange(len(start)):
      state, own_constants, own_inputs = states[block], constants[block], inputs[block]
      for i in range(len(state)):
        state[i] = start[block, i]
      for time in range(len(own_inputs)):
        step(state, own_constants, own_inputs[time])

  arrays = [_in_blocks(x) for x in (recurrence.start, recurrence.constants, recurrence.inputs)]
  states = np.empty_like(arrays[0])
  run(states, *arrays)
  count, entries = recurrence.start.shape
  by_example = states.reshape(len(states), entries, _BLOCK).mT.reshape(-1, entries)
  return lambda: run(states, *arrays), by_example[:count, : recurrence.results].copy()
