"""A recurrence in Dr.Jit's LLVM back end: one kernel with a symbolic loop, frozen after tracing."""

import ctypes
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import drjit as dr
import numpy as np
from drjit import llvm

from benchmarks.peer_formulas import Arithmetic
from benchmarks.peer_problems import Recurrence

_ARITHMETIC = Arithmetic(dr.fma, dr.rsqrt, dr.log)
_PACKET = 4  # Dr.Jit reads this many adjacent entries at once, and transposes them in registers.


def _share_among(threads: int, examples: int) -> None:
  """A thread takes 16,384 examples at a time by default, and only C++ can ask for fewer."""
  dr.set_thread_count(threads)
  core = ctypes.CDLL(str(Path(dr.__file__).with_name("libdrjit-core.so")))
  set_block_size = core["_Z23jit_llvm_set_block_sizej"]
  set_block_size(max(16, 2 ** math.ceil(math.log2(examples / threads))))


def prepare(recurrence: Recurrence, threads: int) -> tuple[Callable[[], Any], np.ndarray]:
  """A function that runs the recurrence, and its results."""
  if not dr.has_backend(dr.JitBackend.LLVM):
    raise ImportError("Dr.Jit has no LLVM. Name a libLLVM in DRJIT_LIBLLVM_PATH.")
  examples, steps, inputs_per_step = recurrence.inputs.shape
  _share_among(threads, examples)
  is_double = recurrence.start.dtype == np.float64
  real, packet = (llvm.Float64, llvm.Array4f64) if is_double else (llvm.Float, llvm.Array4f)

  @dr.freeze
  def last_state(start: list[Any], constants: list[Any], inputs: Any) -> list[Any]:
    example = dr.arange(llvm.UInt32, dr.width(start))

    def advance(time: Any, *state: Any) -> tuple[Any, ...]:
      own_inputs = []
      if inputs_per_step:
        own_inputs = list(dr.gather(packet, inputs, time * examples + example))[:inputs_per_step]
      return time + 1, *recurrence.step(_ARITHMETIC, state, constants, own_inputs)

    first = dr.zeros(llvm.UInt32, dr.width(start)), *map(real, start)
    _, *state = dr.while_loop(first, lambda time, *_: time < steps, advance, mode="symbolic")
    return state[: recurrence.results]

  start, constants = (
    [real(np.ascontiguousarray(entry)) for entry in array.T]
    for array in (recurrence.start, recurrence.constants)
  )
  padding = (0, 0), (0, 0), (0, _PACKET - inputs_per_step)
  inputs = real(np.pad(recurrence.inputs, padding).swapaxes(0, 1).ravel())

  def run() -> list[Any]:
    results = last_state(start, constants, inputs)
    dr.eval(results)
    dr.sync_thread()
    return results

  run()  # The next call is a replay, as are those that are timed.
  return run, np.stack([entry.numpy() for entry in run()], axis=1)
