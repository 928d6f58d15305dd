"""Checks the routes in use against timings in context, at sizes and batches that `tune` skips."""

import dataclasses
from collections.abc import Iterator, Sequence

import jax
import numpy as np

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.cases import CASES, Case
from jax_linalg._tools.in_context import TimedLoop
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure
from jax_linalg.ops import OPS
from jax_linalg.ops.fft import FFT

SIZES = (4, 8, 16, 32, 64, 128, 250, 500)
LENGTHS = (8, 31, 64, 127, 256, 360, 509, 1000, 1024, 4096, 16384)
BATCHES = (1, 2, 3, 4, 8, 16, 64)

# For each form: the rows, columns and right-hand sides at size n.
FORMS = {
  "square": lambda n: (n, n, 1),
  "n-rhs": lambda n: (n, n, n),
  "tall": lambda n: (n, max(1, n // 4), 1),
  "wide": lambda n: (max(1, n // 4), n, 1),
}

_MAX_BYTES = 32 * 2**20
_ELEMENTS_IN_A_LOOP = 2**17  # Enough to hide the dispatch.
_SLOWER = 1.1  # A kernel that takes more than this times stock's time is misrouted.
_FASTER = 1.25  # One that is this much faster is worth a route.

_LEGEND = """
Each cell is the kernel's speed in times stock, in a scan and between elementwise neighbours.
Tall is n by n/4.
  (1.00)  the routes choose stock JAX      !  they choose a kernel that is over 10% slower
  -       too large or too slow to measure +  they pass over a kernel that is 25% faster"""


@dataclasses.dataclass(frozen=True)
class Sweep:
  sizes: Sequence[int] | None
  batches: Sequence[int]
  dtypes: Sequence[str]
  forms: Sequence[str]
  seconds: float  # For each cell.
  longest_call: float  # Cells in which one call would take more seconds are left out.


@dataclasses.dataclass(frozen=True)
class Duel:
  """Seconds per call, and what the routes would have chosen."""

  stock: float
  kernel: float
  routed_to_stock: bool

  @property
  def speed_up(self) -> float:
    return self.stock / self.kernel


def run(names: Sequence[str], sweep: Sweep) -> int:
  """Prints a grid for each op, form and dtype. Returns 1 if a route is slower than stock."""
  grids = [
    (case, form, dtype)
    for case in [CASES[name] for name in names or _default_names()]
    for form in _forms(case)
    if form in sweep.forms
    for dtype in [d for d in sweep.dtypes if d in case.dtypes] or case.dtypes
  ]
  print(_LEGEND)
  slower = []
  for count, (case, form, dtype) in enumerate(grids, 1):
    title = f"{case.name}, {form}, {dtype}"
    print(f"\n[{count}/{len(grids)}] {title}")
    for n, batch, cell in _grid(case, form, dtype, sweep):
      if _is_slower(cell):
        times = f"{figure(cell.kernel * 1e6)} µs against {figure(cell.stock * 1e6)}"
        slower.append(f"  {title}, n = {n}, batch {batch}: {times}")
    jax.clear_caches()
  print(f"\nRouted to a kernel that is over 10% slower than stock JAX: {len(slower)} cells")
  print(*slower, sep="\n")
  return 1 if slower else 0


def _default_names() -> list[str]:
  # Without vectors, `eigh` is in effect another kernel.
  ops = [name for name in OPS if name in CASES and CASES[name].op == name]
  return [*ops, "eigvalsh", "rfft", "irfft"]


def _forms(case: Case) -> list[str]:
  def shapes(rhs: int) -> list[tuple[int, ...]]:
    return [x.shape for x in case.operands(Inputs("float32", 1, 2, rhs=rhs))]

  return [*case.aspects, *(["n-rhs"] if shapes(1) != shapes(2) else [])]


def _grid(case: Case, form: str, dtype: str, sweep: Sweep) -> Iterator[tuple[int, int, Duel]]:
  """Measures the cells and prints them, a size to a line."""
  table = LiveTable(("n \\ batch", ">9"), *((f"{batch}  ", ">7") for batch in sweep.batches))
  power = 2 if case.op == "fft" else 3
  # By batch: the seconds at the last size measured, over n**power.
  cost = dict.fromkeys(sweep.batches, 0.0)
  for n in sorted(sweep.sizes or (LENGTHS if case.name in FFT.kernels else SIZES)):
    rows, columns, rhs = FORMS[form](n)
    elements = case.operands(Inputs(dtype, 1, columns, rows, rhs))[0].size
    texts = []
    for batch in sweep.batches:
      too_large = batch * elements * np.dtype(dtype).itemsize > _MAX_BYTES
      if too_large or cost[batch] * n**power > sweep.longest_call:
        texts.append("-  ")
        continue
      operands = case.operands(Inputs(dtype, batch, columns, rows, rhs))
      cell = _duel(case, operands, sweep.seconds)
      if _is_slower(cell):  # Time it again, in case that was noise.
        cell = _duel(case, operands, 3 * sweep.seconds)
      cost[batch] = max(cell.stock, cell.kernel) / n**power
      texts.append(_text(cell))
      yield n, batch, cell
    table.row(n, *texts)


def _duel(case: Case, operands: Sequence[np.ndarray], seconds: float) -> Duel:
  steps = min(max(_ELEMENTS_IN_A_LOOP // operands[0].size, 1), 200)
  with jax_linalg.disabled():
    stock = TimedLoop(case.call, operands, steps)
  with jax_linalg.forced(), jax_linalg.disabled("region"):
    kernel = TimedLoop(case.call, operands, steps)
  times = timing.race({"stock": stock.run, "kernel": kernel.run}, seconds)
  is_stock = case.reason_for_stock(operands) is not None
  return Duel(times["stock"] / steps, times["kernel"] / steps, is_stock)


def _is_slower(cell: Duel) -> bool:
  return not cell.routed_to_stock and cell.kernel > _SLOWER * cell.stock


def _text(cell: Duel) -> str:
  if cell.routed_to_stock:
    return f"({figure(cell.speed_up)}){'+' if cell.speed_up > _FASTER else ' '}"
  return f"{figure(cell.speed_up)} {'!' if _is_slower(cell) else ' '}"
