"""Measures the grid: stock JAX, the plugin, the floor and MKL, in turns."""

import dataclasses
import functools
import sys
from collections.abc import Sequence

import jax
import numpy as np

from benchmarks import grid
from benchmarks.grid import Benchmark
from benchmarks.mkl import Mkl
from jax_linalg._tools import timing
from jax_linalg._tools.cases import tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure

CONTENDERS = ("stock", "plugin", "floor", "MKL")
_MATRICES_VERIFIED = 40


@dataclasses.dataclass(frozen=True)
class Row:
  """One point of the grid."""

  dtype: str
  n: int
  batch: int
  nanoseconds: dict[str, float]  # Per matrix, by contender.
  reason_for_stock: str | None

  def speed_up(self, over: str = "stock") -> float:
    return self.nanoseconds[over] / self.nanoseconds["plugin"]


Results = list[tuple[Benchmark, list[Row]]]


def run(
  benchmarks: Sequence[Benchmark],
  sizes: Sequence[int] | None,
  dtypes: Sequence[str],
  batches: Sequence[int] | None,
  seconds: float,
  mkl: Mkl | None,
) -> Results:
  """Prints each row as it is measured."""
  results: Results = []
  for count, benchmark in enumerate(benchmarks, 1):
    print(f"\n[{count}/{len(benchmarks)}] {benchmark.label}: nanoseconds per matrix")
    table = LiveTable(
      ("dtype", "<10"),
      ("n", ">3"),
      ("batch", ">6"),
      *((title, ">9") for title in (*CONTENDERS, "vs stock", "vs MKL")),
      ("", ""),
    )
    case, rows = benchmark.case, []
    for dtype in [dtype for dtype in dtypes if dtype in case.dtypes] or case.dtypes:
      for n in sizes or benchmark.sizes:
        for batch in batches or [max(1, grid.ELEMENTS // case.elements(n))]:
          inputs = Inputs(dtype, batch, n, rhs=n if benchmark.n_rhs else 1)
          rows.append(_measure(benchmark, inputs, seconds, mkl))
          table.row(*_cells(rows[-1]))
    results.append((benchmark, rows))
  return results


def _measure(benchmark: Benchmark, inputs: Inputs, seconds: float, mkl: Mkl | None) -> Row:
  case = benchmark.case

  def verify(who: str, operands: Sequence[np.ndarray], results: object, count: int) -> None:
    error = case.error(operands, results, min(count, _MATRICES_VERIFIED))
    if not error <= tolerance(inputs):
      sys.exit(f"{who} is wrong for {case.name}, {inputs.dtype}, n = {inputs.n}: error {error:.1e}")

  operands = case.operands(inputs)
  contenders = timing.stock_and_plugin(case.call, operands)
  results = contenders["plugin"]()
  verify("The plugin", operands, results, inputs.batch)
  contenders["floor"] = floor(sum(x.nbytes for x in jax.tree.leaves([operands, results])))
  if mkl and benchmark.mkl_routine:
    theirs = benchmark.mkl_operands(inputs) if benchmark.mkl_operands else operands
    contenders["MKL"] = mkl.contender(benchmark.mkl_routine, theirs)
    first_part = [benchmark.mkl_tidy(result) for result in contenders["MKL"]()[0]]
    verify("MKL", theirs, first_part, len(first_part[0]))

  times = timing.race(contenders, seconds)
  nanoseconds = {name: time / inputs.batch * 1e9 for name, time in times.items()}
  reason = case.reason_for_stock(operands)
  return Row(inputs.dtype.name, inputs.n, inputs.batch, nanoseconds, reason)


def floor(bytes_moved: int) -> timing.Contender:
  """`x + 1`, which reads half of the bytes and writes the other half."""
  # The size is rounded to eight bits, so that most rows can reuse a compiled program.
  size = max(1, bytes_moved // 8)
  step = 1 << max(0, size.bit_length() - 8)
  return _add_one(round(size / step) * step)


@functools.lru_cache(64)
def _add_one(size: int) -> timing.Contender:
  return timing.compiled(lambda x: x + 1, [np.ones(size, np.float32)])


def _cells(row: Row) -> list[object]:
  times = row.nanoseconds
  return [
    row.dtype,
    row.n,
    row.batch,
    *(figure(times[name]) if name in times else "-" for name in CONTENDERS),
    *(f"{figure(row.speed_up(name))}x" if name in times else "-" for name in ("stock", "MKL")),
    f"* stock JAX: {row.reason_for_stock}" if row.reason_for_stock else "",
  ]
