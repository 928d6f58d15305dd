"""Writes a kernel's LLVM IR, and compiles it into the attribute `code` of a region's call."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions import format
from jax_linalg._regions.emit.bytecode import Bytecode
from jax_linalg._regions.emit.gpu.layout import Layout
from jax_linalg._regions.emit.gpu.memory import ThreadBuffers, ThreadScratch, ThreadWriter
from jax_linalg._regions.emit.gpu.vendors import BLOCK_THREADS, Gpu
from jax_linalg._regions.emit.llvm.examples import Examples
from jax_linalg._regions.emit.llvm.generator import Generator
from jax_linalg._regions.emit.llvm.machine_code import cached_object_file, with_header
from jax_linalg._regions.emit.llvm.text import Cycle
from jax_linalg._regions.ir.instructions import Buffer
from jax_linalg._regions.ir.program import Program


def kernel_attribute(program: Program, layout: Layout, bytecode: Bytecode) -> np.ndarray:
  """See `CodeHeader` and `Grid` in kernels/regions/format.h."""
  gpu = layout.coverage.processor
  assert isinstance(gpu, Gpu)
  module = kernel_text(program, layout, bytecode.buffers, gpu)
  code, entry = gpu.loadable(cached_object_file(module, gpu))
  grid = format.record(
    "Grid",
    blocks=layout.blocks,
    block_threads=BLOCK_THREADS,
    workspace_cells=layout.workspace_cells,
  )
  code = np.array(grid, np.uint32).tobytes() + code
  return with_header(code, entry, gpu, layout.threads, layout.cell_bytes, bytecode.words)


def kernel_text(program: Program, layout: Layout, buffers: Sequence[Buffer], gpu: Gpu) -> str:
  """If the grid has fewer threads than the batch has examples, each thread takes several."""
  writer = ThreadWriter(1, {})
  variables = writer.lines
  # The workspace comes last. Address space 1 is global memory for both vendors.
  accesses = [*("" if x.is_result else "readonly" for x in buffers), ""]
  parameters = [f"ptr addrspace(1) noalias {how} %p{i}" for i, how in enumerate(accesses)]
  *starts, workspace = (
    writer.emit(f"addrspacecast ptr addrspace(1) %p{i} to ptr") for i in range(len(parameters))
  )
  first_of_block = writer.emit(f"mul i32 %block, {BLOCK_THREADS}")
  thread = writer.emit(f"zext i32 {writer.emit(f'add i32 {first_of_block}, %thread')} to i64")
  own_share = writer.offset(workspace, thread, layout.cell_bytes // layout.threads)

  head: list[str] = []
  writer.lines = head
  with writer.only_if(writer.emit(f"icmp slt i64 {thread}, {program.batch}")):
    turns = Cycle(writer)
    example = turns.carry("i64", thread)
    examples = Examples(writer, program.batch_shape, example, variables)
    scratch = ThreadScratch(writer, own_share, program, layout, variables)
    generator = Generator(writer, examples, scratch, program, layout.allocation, layout.coverage)
    memory = ThreadBuffers(
      writer,
      generator.cells,
      examples,
      generator.indexing,
      dict(zip(buffers, starts, strict=True)),
      layout.transposed,
    )
    for buffer in buffers:
      if buffer.row_bytes:
        memory.clear_row(buffer)
    generator.write_program(memory, spans={})
    following = writer.emit(f"add i64 {example}, {layout.threads}")
    goes_on = writer.emit(f"icmp slt i64 {following}, {program.batch}")
    turns.repeat([(example, following)], goes_on if layout.threads < program.batch else "false")
  kernel = gpu.kernel(parameters, [*variables, *head, *writer.lines, "ret void"])
  return "\n".join([*kernel, *generator.end_of_module()])
