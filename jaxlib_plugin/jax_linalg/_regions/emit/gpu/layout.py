"""Whether a program suits a generated kernel, and then its grid and where its numbers lie."""

import dataclasses
import math
from collections.abc import Collection, Mapping

import numpy as np

from jax_linalg._regions.emit.gpu.vendors import BLOCK_THREADS, Gpu
from jax_linalg._regions.emit.llvm.coverage import Coverage, cover_all
from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.passes.allocate import Allocation, most_live_cells

_LARGEST_KERNEL = 20_000  # In operations. The driver takes a few seconds to compile so many.
_MOST_LIVE_BYTES = 3 << 10  # A thread has 1 KiB of registers, and would spill heavily beyond this.

THREADS_THAT_FILL_A_GPU = 1 << 17
MOST_WORKSPACE_BYTES = 256 << 20
_FEWEST_THREADS = 4096  # If the workspace has room for fewer, teams use the card better.

_CACHE_LINE_BYTES = 128


@dataclasses.dataclass(frozen=True)
class Layout:
  """Attributes:
  allocation: its first `workspace_cells` places hold the arrays. Each later one is a register.
  cell_bytes: those of one place in the workspace, which has a number for each thread.
  transposed: the buffers whose batch axes XLA is to put last, so that the numbers of
    neighbouring threads are neighbours too. For each, how many examples it holds.
  """

  coverage: Coverage
  blocks: int
  allocation: Allocation
  workspace_cells: int
  cell_bytes: int
  transposed: Mapping[ir.Buffer, int]

  @property
  def threads(self) -> int:
    return self.blocks * BLOCK_THREADS

  @property
  def workspace_bytes(self) -> int:
    return self.workspace_cells * self.cell_bytes


def layout_for(
  program: Program, gpu: Gpu, most_blocks: int, complex_buffers: Collection[ir.Buffer]
) -> Layout | None:
  """None if the program is better left to the interpreter's teams."""
  lane_bytes = 8 if program.is_wide() else 4
  if most_live_cells(program) * lane_bytes > _MOST_LIVE_BYTES:
    return None
  coverage = cover_all(program, gpu)
  if coverage.size > _LARGEST_KERNEL:
    return None

  allocation, workspace_cells = _allocate(program)
  room = MOST_WORKSPACE_BYTES // max(workspace_cells * lane_bytes, 1)
  if room < max(min(program.batch, _FEWEST_THREADS), BLOCK_THREADS):
    return None
  wanted = math.ceil(min(program.batch, THREADS_THAT_FILL_A_GPU) / BLOCK_THREADS)
  blocks = min(wanted, room // BLOCK_THREADS, most_blocks)
  # XLA cannot move the two parts of a complex number apart.
  transposed = {x: n for x, n in _worth_transposing(program).items() if x not in complex_buffers}
  cell_bytes = blocks * BLOCK_THREADS * lane_bytes
  return Layout(coverage, blocks, allocation, workspace_cells, cell_bytes, transposed)


def _allocate(program: Program) -> tuple[Allocation, int]:
  """No two cells share a place, since LLVM assigns the registers. It also counts the workspace."""
  of_array: dict[ir.Array, int] = {}
  workspace_cells = 0
  for x in ir.walk(program.instructions):
    if isinstance(x, ir.Allocate | ir.Collect):
      of_array[x.array] = workspace_cells
      workspace_cells += x.array.size
  workspace_cells += bool(of_array)  # The last place takes the writes that are dropped.
  of_cell = workspace_cells + np.arange(program.cells.count)
  size = workspace_cells + program.cells.count
  return Allocation(of_cell, of_array, size, ir.NO_CELLS, set()), workspace_cells


def _worth_transposing(program: Program) -> dict[ir.Buffer, int]:
  """The rows of sums, and each example's long series, through which all threads go in step."""
  transposed = {x: program.batch for x in program.results if x.sums != "none"}
  for x in ir.walk(program.instructions):
    if isinstance(x, ir.Read | ir.Write) and isinstance(buffer := x.array, ir.Buffer):
      sizes = zip(program.batch_shape, buffer.strides, strict=True)
      examples = math.prod(size for size, stride in sizes if stride)
      length = buffer.size // examples
      is_batch_first = examples > 1 and min(filter(None, buffer.strides)) == length
      is_series = x.positions.is_uniform and not x.positions.is_static
      if is_batch_first and is_series and length * buffer.dtype.itemsize > _CACHE_LINE_BYTES:
        transposed[buffer] = examples
  return transposed
