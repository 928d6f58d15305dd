"""The steps from a stretch of a graph to the program that a handler runs."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jax_linalg._jax.graphs import Value
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.costs.counts import Counts, time_of
from jax_linalg._regions.costs.region import counts_of_instruction, counts_of_program, transfers_in
from jax_linalg._regions.emit.bytecode import (
  Bytecode,
  Schedule,
  encode,
  encode_buffers,
  encode_lone_kernel,
)
from jax_linalg._regions.emit.gpu.kernel import kernel_attribute
from jax_linalg._regions.emit.gpu.layout import Layout, layout_for
from jax_linalg._regions.emit.gpu.vendors import Gpu
from jax_linalg._regions.emit.llvm.coverage import Coverage, cover
from jax_linalg._regions.emit.llvm.doubling import doubled, may_double, smallest_group
from jax_linalg._regions.emit.llvm.generator import module_text
from jax_linalg._regions.emit.llvm.machine_code import code_attribute
from jax_linalg._regions.emit.lone_kernel import lone_kernel
from jax_linalg._regions.ir.instructions import Instruction
from jax_linalg._regions.ir.program import Program, TooLarge
from jax_linalg._regions.passes.align_factors import align_factors
from jax_linalg._regions.passes.allocate import Allocation, allocate
from jax_linalg._regions.passes.carry_sums import carry_sums
from jax_linalg._regions.passes.choose_entries import choose_entries
from jax_linalg._regions.passes.contract import contract
from jax_linalg._regions.passes.fold_carries import fold_carries
from jax_linalg._regions.passes.hoist import hoist
from jax_linalg._regions.passes.merge_maps import merge_maps
from jax_linalg._regions.passes.merge_solves import merge_solves
from jax_linalg._regions.passes.merge_symmetrising import merge_symmetrising
from jax_linalg._regions.passes.narrow_rows import narrow_rows
from jax_linalg._regions.passes.prune import prune
from jax_linalg._regions.passes.separate_carries import separate_carries
from jax_linalg._regions.targets import Target
from jax_linalg._regions.translation.translator import translate

Pass = Callable[[Program], Program]

# Each is shown the program after translation and after every pass. Tests put the verifier here.
observers: list[Callable[[Program], None]] = []

_CYCLES_IN_A_NANOSECOND = 3
_BYTES_OF_SUMS_FOR_A_NANOSECOND = 3


@dataclasses.dataclass(frozen=True)
class Compiled:
  """Attributes:
  operands: what the call must be given, in order.
  coverage: None if all is interpreted.
  counts: the work of the whole batch.
  layout: that of a GPU's generated kernel, if it is one.
  """

  program: Program
  allocation: Allocation
  schedule: Schedule
  bytecode: Bytecode
  operands: Sequence[Value]
  coverage: Coverage | None
  counts: Counts
  lanes: int
  layout: Layout | None


def passes_for(target: Target) -> list[Pass]:
  return [
    prune,
    merge_solves,
    merge_symmetrising,
    choose_entries,
    prune,
    fold_carries,
    carry_sums,
    contract,
    prune,
    narrow_rows,
    align_factors,
    hoist,
    functools.partial(merge_maps, maps_go_in_order=target.maps_go_in_order),
    separate_carries,
  ]


def compile_stretch(stretch: Stretch, budget: float = 0) -> Compiled:
  """Raises `TooLarge` if the target cannot hold it. `budget` is the most that LLVM may be given."""
  target = stretch.batch.axes.target
  program, values = translate(stretch)
  for change in lambda program: program, *passes_for(target):
    program = change(program)
    for observe in observers:
      observe(program)
  allocation = allocate(program)
  if allocation.size > target.most_cells:
    raise TooLarge

  lone = lone_kernel(program) if target.runs_lone_kernels else None
  layout, coverage = None, None
  if budget and isinstance(target.processor, Gpu):
    of_buffer = values | dict(zip(program.results, stretch.outputs, strict=True))
    complex_buffers = {buffer for buffer, x in of_buffer.items() if x.dtype.kind == "c"}
    layout = layout_for(program, target.processor, target.module.most_blocks, complex_buffers)
    coverage = layout.coverage if layout else None
  elif budget and not lone:
    coverage = _coverage(program, allocation, target, budget)
  lanes = coverage.lanes if coverage else target.lanes(program.is_wide())
  counts = counts_of_program(program, allocation, lanes, coverage.generated if coverage else ())
  time = time_of(counts, target.shipped_prices) if target.shipped_prices else 0
  if (
    coverage
    and not layout
    and may_double(coverage, program, allocation, budget)
    and time_of(transfers_in(counts), target.shipped_prices) < time / 3  # Mostly arithmetic.
  ):
    coverage = doubled(coverage)
    lanes = coverage.lanes
  pack_cycles = _CYCLES_IN_A_NANOSECOND * time / math.ceil(program.batch / lanes)
  schedule = Schedule(_group_size(program, allocation, target), pack_cycles)
  counts["byte of sums"] = program.row_bytes * schedule.group_count(program.batch)
  if layout:
    bytecode = encode_buffers(program, schedule)
  elif lone:
    bytecode = encode_lone_kernel(program, lone, schedule)
  else:
    bytecode = encode(program, allocation, schedule)
  target.scratch_bytes(bytecode.words)  # A refusal by the handler would come too late to fall back.
  operands = [values[buffer] for buffer in bytecode.buffers if not buffer.is_result]
  return Compiled(
    program, allocation, schedule, bytecode, operands, coverage, counts, lanes, layout
  )


def machine_code(compiled: Compiled) -> np.ndarray:
  """The slow step, which waits until a region is certain to be used."""
  program, coverage = compiled.program, compiled.coverage
  assert coverage
  if compiled.layout:
    return kernel_attribute(program, compiled.layout, compiled.bytecode)
  module = module_text(program, compiled.allocation, compiled.bytecode, compiled.schedule, coverage)
  cell_bytes = coverage.lanes * (8 if program.is_wide() else 4)
  return code_attribute(
    module, coverage.processor, coverage.lanes, cell_bytes, compiled.bytecode.words
  )


def _coverage(
  program: Program, allocation: Allocation, target: Target, budget: float
) -> Coverage | None:
  prices, examples = target.shipped_prices, min(program.batch, target.lanes(program.is_wide()))

  def saving_of(x: Instruction) -> float:
    interpreted, generated = (
      time_of(counts_of_instruction(x, program.batch_shape, examples, how), prices)
      for how in (False, True)
    )
    return interpreted - generated

  assert target.processor
  coverage = cover(
    program,
    allocation.without_code,
    target.processor,
    budget,
    saving_of,
    prices["call of the interpreter"],
  )
  return coverage if coverage.generated else None


def _group_size(program: Program, allocation: Allocation, target: Target) -> int:
  """The choice ignores threads and machine code, so that they never change a sum's rounding."""
  row_bytes = program.row_bytes
  if target.most_groups is None or not row_bytes:
    if row_bytes * program.batch > target.most_bytes_of_sums:
      raise TooLarge
    return 1
  # Clearing and adding up the rows must take little beside the work that fills them.
  counts = counts_of_program(program, allocation, target.lanes(program.is_wide()), ())
  most_bytes = min(
    target.most_bytes_of_sums,
    time_of(counts, target.shipped_prices) * _BYTES_OF_SUMS_FOR_A_NANOSECOND,
  )
  groups = min(max(int(most_bytes / row_bytes), 1), target.most_groups)
  unit = smallest_group(program, target.smallest_group)
  return unit * math.ceil(program.batch / groups / unit)
