"""The one rule that tells from a table whether a kernel is faster than stock JAX."""

import math
from collections.abc import Sequence

import numpy as np

from jax_linalg import _jax
from jax_linalg._routing.table import Crossover, Table, points_of
from jax_linalg.ops import Machine, Needs, Op, Problem

# The multiply-adds that repay waking a thread: for a part of a batch, and for a part of a matrix.
_WORK_FOR_A_THREAD = 1e5
_WORK_FOR_A_BLAS_THREAD = 2e6
# The kernel is credited with at most this many threads for each that stock JAX uses. It needs more
# only for large matrices, whose packs leave the cache and so gain little from threads.
_MOST_CREDIT = 2


def why_slower(
  op: Op, problem: Problem, needs: Needs, machine: Machine, tables: Sequence[Table]
) -> str | None:
  """The reason why the kernel would be slower, if it would be by any of the problem's rows."""
  workload = op.workload(problem, machine)
  lanes = machine.lanes(problem.scalar_bytes)
  stock_threads, kernel_threads = _threads(op, problem, workload.count, needs, machine)
  # What the busiest thread has to do. Stock JAX can share out matrices, but a kernel only packs.
  matrices = math.ceil(workload.count / stock_threads)
  packs = math.ceil(workload.count / lanes / kernel_threads)
  for row, size in workload.rows.items():
    crossover = crossover_at(row, problem.dtype.name, size, machine, tables)
    if crossover is None:
      return "faster at this size"
    if matrices < crossover.first_pack + (packs - 1) * crossover.next_pack:
      return "faster at this size" + (" and batch" if crossover.next_pack <= lanes else "")
  return None


def crossover_at(
  row: str, dtype: str, size: float, machine: Machine, tables: Sequence[Table]
) -> Crossover | None:
  """Interpolated in the first table that has the row. None beyond the sizes that were measured."""
  table = next((table for table in tables if points_of(table.crossovers, row, dtype)), None)
  if table is None:
    return None
  sizes, first_pack, next_pack = zip(*points_of(table.crossovers, row, dtype), strict=True)
  if size > sizes[-1]:
    return None
  return Crossover(
    size,
    float(np.interp(size, sizes, first_pack)),
    float(np.interp(size, sizes, next_pack)) * _cost_of_width(table.machine, machine),
  )


def carried_over(table: Table, machine: Machine) -> Table:
  """What the table says of another machine."""
  factor = _cost_of_width(table.machine, machine)
  crossovers = {
    row: {
      dtype: [point._replace(next_pack=round(point.next_pack * factor, 4)) for point in points]
      for dtype, points in by_dtype.items()
    }
    for row, by_dtype in table.crossovers.items()
  }
  return Table(machine, table.source, crossovers, table.launches)


def _cost_of_width(measured: Machine, machine: Machine) -> float:
  """Half of a pack's time is arithmetic, which is the same at any width, and half is copying."""
  return 1 if machine.is_gpu else (1 + machine.vector_bytes / measured.vector_bytes) / 2


def _threads(
  op: Op, problem: Problem, count: int, needs: Needs, machine: Machine
) -> tuple[int, int]:
  """How many threads stock JAX puts to use, and how many the kernel does."""
  if machine.is_gpu:
    return 1, 1

  def at_most(useful: float) -> int:
    return max(int(min(useful, machine.threads / problem.partitions)), 1)

  work = count * needs.work
  if op.stock_shares_batch or _jax.LAPACK_SHARES_BATCHES:
    threads = at_most(work / _WORK_FOR_A_THREAD)
    return threads, threads
  stock = at_most(needs.work / _WORK_FOR_A_BLAS_THREAD)
  useful = work / machine.lanes(problem.scalar_bytes) / _WORK_FOR_A_THREAD
  return stock, at_most(min(useful, _MOST_CREDIT * stock))
