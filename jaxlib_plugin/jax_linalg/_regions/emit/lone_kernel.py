"""Recognises a program that is one kernel, which then needs neither cells nor an interpreter."""

import math
from typing import NamedTuple

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.instructions import Cells
from jax_linalg._regions.ir.program import Program
from jax_linalg._regions.passes import merge_symmetrising


class LoneKernel(NamedTuple):
  call: ir.KernelCall
  operands: list[ir.Buffer]


def lone_kernel(program: Program) -> LoneKernel | None:
  """The one kernel that does all the work, if it can use XLA's buffers as they are."""
  transfers = [x for x in program.instructions if isinstance(x, ir.Read | ir.Write)]
  work = [x for x in program.instructions if not isinstance(x, ir.Read | ir.Write)]
  if len(work) != 1 or not isinstance(kernel := work[0], ir.Kernel) or len(kernel.operands) != 1:
    return None

  def buffer_of(cells: Cells, kind: type) -> ir.Buffer | None:
    sizes = program.batch_shape
    strides = tuple(cells.size * math.prod(sizes[i + 1 :]) for i in range(len(sizes)))
    for x in transfers:
      if isinstance(x, kind) and isinstance(x.array, ir.Buffer) and x.positions.is_static:
        moved = x.results if isinstance(x, ir.Read) else x.cells
        is_whole = (x.array.size, x.array.strides) == (program.batch * cells.size, strides)
        if is_whole and np.array_equal(moved[np.argsort(x.positions.offsets)], cells.ravel()):
          return x.array
    return None

  outputs = kernel.outputs()
  if kernel.call.name == merge_symmetrising.KERNEL:  # Its zeros are stored from cell 0.
    outputs = [cells * np.tri(cells.shape[1], dtype=int)[..., None] for cells in outputs]
  read = [buffer_of(cells, ir.Read) for cells in kernel.inputs()]
  written = [buffer_of(cells, ir.Write) for cells in outputs]
  is_all = sum(isinstance(x, ir.Write) for x in transfers) == len(written)
  if None in read or written != list(program.results) or not is_all:
    return None
  return LoneKernel(kernel.call, list(filter(None, read)))
