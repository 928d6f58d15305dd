"""Compiles a stretch to the list of integers that kernels/regions/format.h describes."""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from jax_linalg._jax.graphs import Value
from jax_linalg._regions import interpreter
from jax_linalg._regions.allocation import allocate
from jax_linalg._regions.builder import TooLarge
from jax_linalg._regions.contracting import contract
from jax_linalg._regions.instructions import (
  Buffer,
  Instruction,
  Kernel,
  KernelCall,
  Load,
  Map,
  Store,
  walk,
)
from jax_linalg._regions.layout import Layout
from jax_linalg._regions.pruning import prune
from jax_linalg._regions.solving import merge_solves
from jax_linalg._regions.symbols import part_dtype
from jax_linalg._regions.translation import Stretch, translate


@dataclasses.dataclass(frozen=True)
class Program:
  words: np.ndarray
  operands: Sequence[Value]
  cell_count: int
  gpu_scratch_bytes: int  # Of one example.


def encode(stretch: Stretch, pack_cycles: float) -> Program:
  """Raises `TooLarge` if the stretch needs more scratch than a region may have."""
  builder, operands = translate(stretch)
  instructions = prune(builder.instructions, builder.cell_count)
  merge_solves(instructions, builder)
  contract(instructions, builder.cell_count)
  instructions = prune(instructions, builder.cell_count)
  buffers = builder.buffers
  is_wide = any(buffer.itemsize == 8 for buffer in buffers)
  is_wide = is_wide or any(map(_is_wide, walk(instructions)))

  lone = _lone_kernel(instructions, buffers, len(operands), stretch.batch.sizes)
  if lone and not stretch.is_on_gpu:
    call, read = lone
    buffers = [*(buffers[i] for i in read), *buffers[len(operands) :]]
    operands, kernels, cell_count = [operands[i] for i in read], [call], 0
    constants, code = np.zeros(0, np.uint64), np.array([interpreter.OPCODES["on_buffers"], 0])
  else:
    layout = Layout(instructions, builder.cell_count, maps_go_in_order=not stretch.is_on_gpu)
    code, cell_count = allocate(layout.code, layout.block_sizes)
    kernels, constants = list(layout.kernels), builder.bits[layout.constants]
  if cell_count > interpreter.MOST_CELLS:
    raise TooLarge

  group_size = stretch.group_size if any(buffer.holds_sums for buffer in buffers) else 0
  header = [interpreter.FORMAT_VERSION, is_wide, cell_count, min(int(pack_cycles), 2**31 - 1)]
  header += [group_size, *_counted([size] for size in stretch.batch.sizes), len(operands)]
  header += _counted([b.itemsize, b.size, b.holds_sums, *b.strides] for b in buffers)
  header += [*_counted(map(_kernel_words, kernels)), len(constants)]
  words = np.concatenate([header, constants.view(np.int32), code]).astype(np.int32)
  words.flags.writeable = False
  gpu_scratch_bytes = _gpu_scratch_bytes(stretch.platform, words) if stretch.is_on_gpu else 0
  return Program(words, operands, cell_count, gpu_scratch_bytes)


def _gpu_scratch_bytes(platform: str, words: np.ndarray) -> int:
  module = interpreter.module_of(platform)
  try:
    return int(module.scratch_bytes(words.tolist()))
  except module.Refusal as refusal:  # It has more buffers or kernels than a launch can pass.
    raise TooLarge from refusal


def _lone_kernel(
  instructions: Sequence[Instruction],
  buffers: Sequence[Buffer],
  operand_count: int,
  batch_shape: Sequence[int],
) -> tuple[KernelCall, list[int]] | None:
  """The one kernel that does all the work, and its operands, if it can use XLA's buffers itself."""
  work = [own for own in instructions if not isinstance(own, Load | Store)]
  if len(work) != 1 or not isinstance(kernel := work[0], Kernel) or len(kernel.operands[0]) != 1:
    return None
  count = math.prod(batch_shape)

  def buffer_of(cells: np.ndarray, kind: type) -> int | None:
    strides = tuple(cells.size * math.prod(batch_shape[i + 1 :]) for i in range(len(batch_shape)))
    for own in instructions:
      if isinstance(own, kind) and isinstance(own, Load | Store):
        buffer, moved = buffers[own.buffer], own.results if isinstance(own, Load) else own.cells
        is_whole = (buffer.size, buffer.strides) == (count * cells.size, strides)
        if is_whole and np.array_equal(moved, cells.ravel()):
          return own.buffer
    return None

  read = [buffer_of(cells, Load) for cells in kernel.operands]
  outputs = kernel.outputs
  if kernel.call.gives_lower_triangle:  # The zeros are stored from the constant, which is cell 0.
    outputs = [cells * np.tri(cells.shape[1], dtype=int)[..., None] for cells in outputs]
  written = [buffer_of(cells, Store) for cells in outputs]
  if None in read or written != list(range(operand_count, len(buffers))):
    return None
  return kernel.call, [i for i in read if i is not None]


def _is_wide(own: Instruction) -> bool:
  """Whether it computes with 64-bit numbers."""
  if isinstance(own, Map) and own.operation.endswith("64"):
    return True
  dtype = own.call.operands[0][0] if isinstance(own, Kernel) else getattr(own, "dtype", None)
  return dtype is not None and part_dtype(dtype).itemsize == 8


def _counted(items: Iterable[Sequence[int]]) -> list[int]:
  listed = list(items)
  return [len(listed), *(word for item in listed for word in item)]


def _text(text: str) -> list[int]:
  return _counted([byte] for byte in text.encode())


def _kernel_words(call: KernelCall) -> list[int]:
  words = _text(call.name) + _counted([*_text(name), value] for name, value in call.flags)
  for arrays in call.operands, call.results:
    words += _counted(
      [interpreter.dtype_code(dtype), len(shape), *shape] for dtype, shape in arrays
    )
  return words
