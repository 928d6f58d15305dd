"""Measures FFTs: stock JAX, the plugin, MKL, FFTW and the floor, in turns."""

import dataclasses
import importlib
import importlib.util
import math
import sys
from collections.abc import Sequence

import jax
import numpy as np

from benchmarks import mkl, speed, summary
from jax_linalg._tools import timing
from jax_linalg._tools.cases import CASES, tolerance
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure
from jax_linalg.ops import Machine

_ELEMENTS = 2**18
_CONTENDERS = ("stock", "plugin", "MKL", "FFTW", "floor")
_PLANNING_SECONDS = 0.2
_SIGNALS_VERIFIED = 8

_REAL, _COMPLEX = ("float32", "float64"), ("complex64", "complex128")
_POWERS, _SMOOTH, _PRIMES = (8, 16, 64, 256, 1024), (12, 60, 360, 1000), (13, 31, 127, 509)


@dataclasses.dataclass(frozen=True)
class _Group:
  name: str  # Of the case.
  family: str
  lengths: Sequence[int]
  dtypes: Sequence[str]


_GROUPS = (
  _Group("fft", "powers of two", _POWERS, _COMPLEX),
  _Group("fft", "smooth", _SMOOTH, _COMPLEX),
  _Group("fft", "primes", _PRIMES, _COMPLEX),
  _Group("rfft", "powers of two", _POWERS, _REAL),
  _Group("rfft", "smooth", _SMOOTH, _REAL),
  _Group("rfft", "primes", _PRIMES, _REAL),
  _Group("irfft", "powers of two", _POWERS, _COMPLEX),
  _Group("irfft", "smooth", _SMOOTH, _COMPLEX),
  _Group("fft2", "square", (8, 16, 24, 32), _COMPLEX),
)


def run(
  lengths: Sequence[int] | None,
  dtypes: Sequence[str] | None,
  batches: Sequence[int] | None,
  seconds: float,
  library: mkl.Mkl | None,
  machine: Machine,
) -> None:
  """Prints each row as it is measured, and then a summary."""
  groups = list(_GROUPS)
  if lengths:
    groups = list({g.name: _Group(g.name, "as given", lengths, g.dtypes) for g in groups}.values())
  print("\nMicroseconds per call")
  columns = ((title, ">8") for title in ("n", "batch", *_CONTENDERS, "vs stock"))
  table = LiveTable(("call", "<5"), ("dtype", "<10"), *columns, ("", ""))
  results: dict[str, list[speed.Row]] = {}
  for group in groups:
    for dtype in (dtype for dtype in group.dtypes if dtype in (dtypes or group.dtypes)):
      for n in group.lengths:
        for batch in batches or [max(1, _ELEMENTS // (n * n if group.name == "fft2" else n))]:
          row = _measure(group.name, Inputs(dtype, batch, n), seconds, library, machine.threads)
          results.setdefault(f"{group.name}, {group.family}", []).append(row)
          times = (row.nanoseconds.get(name, math.nan) * batch / 1e3 for name in _CONTENDERS)
          cells = ("-" if math.isnan(time) else figure(time) for time in times)
          note = f"* stock JAX: {row.reason_for_stock}" if row.reason_for_stock else ""
          table.row(group.name, dtype, n, batch, *cells, f"{figure(row.speed_up())}x", note)
    jax.clear_caches()
  print(f"\n{_markdown(results, machine.architecture)}")


def _measure(
  name: str, inputs: Inputs, seconds: float, library: mkl.Mkl | None, threads: int
) -> speed.Row:
  case = CASES[name]
  (x,) = operands = case.operands(inputs)
  contenders = timing.stock_and_plugin(case.call, operands)
  result = np.asarray(contenders["plugin"]())
  answers = {"The plugin": result}
  if library:
    contenders["MKL"] = library.contender(mkl.fft, [x, result])
    answers["MKL"] = np.concatenate([part for (part,) in contenders["MKL"]()])
  if importlib.util.find_spec("pyfftw"):
    contenders["FFTW"] = _fftw(x, result, threads)
    answers["FFTW"] = contenders["FFTW"]() / (result[0].size if name == "irfft" else 1)
  for who, answer in answers.items():
    if not (error := case.error(operands, answer, _SIGNALS_VERIFIED)) <= tolerance(inputs):
      sys.exit(f"{who} is wrong for {name}, {inputs.dtype}, n = {inputs.n}: error {error:.1e}")
  contenders["floor"] = speed.floor(x.nbytes + result.nbytes)

  times = timing.race(contenders, seconds)
  nanoseconds = {who: time / inputs.batch * 1e9 for who, time in times.items()}
  reason = case.reason_for_stock(operands)
  return speed.Row(inputs.dtype.name, inputs.n, inputs.batch, nanoseconds, reason)


def _fftw(x: np.ndarray, like_result: np.ndarray, threads: int) -> timing.Contender:
  pyfftw = importlib.import_module("pyfftw")  # It has no types.
  source, result = (pyfftw.empty_aligned(a.shape, a.dtype) for a in (x, like_result))
  plan = pyfftw.FFTW(
    source,
    result,
    axes=range(1, x.ndim),
    direction="FFTW_BACKWARD" if result.dtype.kind == "f" else "FFTW_FORWARD",
    flags=["FFTW_MEASURE"],
    threads=threads,
    planning_timelimit=_PLANNING_SECONDS,
  )
  source[:] = x  # Planning overwrote it.
  return lambda: plan.execute() or result


def _markdown(results: dict[str, list[speed.Row]], instruction_set: str) -> str:
  every = [row for rows in results.values() for row in rows]
  rivals = [name for name in ("stock", "MKL", "FFTW") if name in every[0].nanoseconds]
  titles = [*(f"Times {name}" for name in rivals), "Least times stock", "Times the floor's time"]
  table = [["Call", *titles], ["---", *["--:"] * len(titles)]]
  for label, rows in {**results, "**All**": every}.items():
    means = [summary.mean_speed_up(rows, name) for name in rivals]
    least, floor = min(row.speed_up() for row in rows), 1 / summary.mean_speed_up(rows, "floor")
    mark = " \\*" if any(row.reason_for_stock for row in rows) else ""
    table.append([label + mark, *map(figure, [*means, least, floor])])

  notes = [f"Geometric means of the plugin's speed, with its {instruction_set} kernels."]
  if "FFTW" in rivals:
    notes.append("FFTW's plans are measured, and its inverses are not normalised.")
  if any(row.reason_for_stock for row in every):
    notes.append("\\* Stock JAX served some of the lengths.")
  return "\n".join([*summary.aligned(table), "", *notes])
