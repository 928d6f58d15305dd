"""The steps from a stretch of a graph to the program that a handler runs."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

from jax_linalg._jax.graphs import Value
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.costs.counts import Counts, time_of
from jax_linalg._regions.costs.region import counts_of_program
from jax_linalg._regions.emit.bytecode import Bytecode, Schedule, encode, encode_lone_kernel
from jax_linalg._regions.emit.lone_kernel import lone_kernel
from jax_linalg._regions.ir.program import Program, TooLarge
from jax_linalg._regions.passes.align_factors import align_factors
from jax_linalg._regions.passes.allocate import Allocation, allocate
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


@dataclasses.dataclass(frozen=True)
class Compiled:
  """Attributes:
  operands: what the call must be given, in order.
  counts: the work of the whole batch.
  """

  program: Program
  allocation: Allocation
  schedule: Schedule
  bytecode: Bytecode
  operands: Sequence[Value]
  counts: Counts
  lanes: int


def passes_for(target: Target) -> list[Pass]:
  return [
    prune,
    merge_solves,
    merge_symmetrising,
    prune,
    fold_carries,
    contract,
    prune,
    narrow_rows,
    align_factors,
    hoist,
    functools.partial(merge_maps, maps_go_in_order=target.maps_go_in_order),
    separate_carries,
  ]


def compile_stretch(stretch: Stretch) -> Compiled:
  """Raises `TooLarge` if the target cannot hold it."""
  target = stretch.batch.axes.target
  program, values = translate(stretch)
  for change in lambda program: program, *passes_for(target):
    program = change(program)
    for observe in observers:
      observe(program)
  allocation = allocate(program)
  if allocation.size > target.most_cells:
    raise TooLarge

  lanes = target.lanes(program.is_wide())
  counts = counts_of_program(program, allocation.size, lanes, (), allocation.without_code)
  schedule = _schedule(program, counts, target)
  if target.runs_lone_kernels and (lone := lone_kernel(program)):
    bytecode = encode_lone_kernel(program, lone, schedule)
  else:
    bytecode = encode(program, allocation, schedule)
  if target.has_teams:
    target.scratch_bytes(bytecode.words)
  operands = [values[buffer] for buffer in bytecode.buffers if not buffer.is_result]
  return Compiled(program, allocation, schedule, bytecode, operands, counts, lanes)


def _schedule(program: Program, counts: Counts, target: Target) -> Schedule:
  """It does not depend on the number of threads, so neither does the rounding of any sum."""
  packs = math.ceil(program.batch / target.lanes(program.is_wide()))
  pack_cycles = _CYCLES_IN_A_NANOSECOND * time_of(counts, target.shipped_prices) / packs if target.shipped_prices else 0
  sums = [x for x in program.results if x.sums != "none"]
  row_bytes = sum(x.size * x.dtype.itemsize * (1 + (x.sums == "with errors")) for x in sums)
  if target.most_groups is None:
    if row_bytes * program.batch > target.most_bytes_of_sums:
      raise TooLarge
    return Schedule(1, pack_cycles)
  # Clearing and adding up the rows must take little beside the work that fills them.
  affordable = pack_cycles * packs / max(row_bytes, 1)
  groups = max(int(min(target.most_groups, target.most_bytes_of_sums // max(row_bytes, 1), affordable)), 1)
  return Schedule(target.smallest_group * math.ceil(program.batch / groups / target.smallest_group), pack_cycles)
