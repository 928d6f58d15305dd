"""Compares the solvers with a loop over SciPy's, and with their own method in stock JAX."""

import functools
import statistics
import warnings
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from jax_linalg._tools import timing
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure
from jax_linalg._tools.solvers import SOLVERS

BATCH = 4096
_LOOPED = 64  # SciPy's time is that of so many, scaled up.
_LONG_BATCH, _LONG_SIZES, _LONG_BLOCK_ORDER = 64, (100, 1000, 10_000), 4


class _Rival(NamedTuple):
  """What SciPy does in place of one of the catalogue's calls."""

  call: Callable[..., Any]
  prepare: Callable[..., Sequence[np.ndarray]] = lambda *problem: problem  # It is not timed.


def _as_band(dl: np.ndarray, d: np.ndarray, du: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
  count, n, _ = d.shape
  ab = np.zeros((4 * n - 1, count * n), d.dtype)
  for blocks, down, right in (dl, n, 0), (d, 0, 0), (du, 0, n):
    k, i, j = np.indices(blocks.shape)
    ab[2 * n - 1 + i + down - j - right, k * n + j + right] = blocks
  return [ab, b.reshape(count * n, -1)]


def _kabsch(a: np.ndarray) -> Any:
  w, _, vh = scipy.linalg.svd(a)
  w[:, -1] *= np.sign(scipy.linalg.det(w @ vh))
  u = w @ vh
  return u, u.T @ a


_RIVALS = {
  "solve_banded": _Rival(functools.partial(scipy.linalg.solve_banded, (2, 2))),
  "solveh_banded": _Rival(scipy.linalg.solveh_banded),
  "solve_block_tridiagonal": _Rival(
    lambda ab, b: scipy.linalg.solve_banded((len(ab) // 2,) * 2, ab, b), _as_band
  ),
  "solve_block_tridiagonal, pos": _Rival(
    lambda ab, b: scipy.linalg.solveh_banded(ab[: len(ab) // 2 + 1], b), _as_band
  ),
  "logm": _Rival(scipy.linalg.logm),
  "fractional_matrix_power": _Rival(functools.partial(scipy.linalg.fractional_matrix_power, t=1.3)),
  "solve_continuous_lyapunov": _Rival(scipy.linalg.solve_continuous_lyapunov),
  "solve_discrete_lyapunov": _Rival(scipy.linalg.solve_discrete_lyapunov),
  "solve_continuous_are": _Rival(scipy.linalg.solve_continuous_are),
  "solve_discrete_are": _Rival(scipy.linalg.solve_discrete_are),
  "cholesky_update": _Rival(
    lambda r, w: scipy.linalg.cholesky(r.T.conj() @ r + np.outer(w, w.conj()))
  ),
  "polar, proper": _Rival(lambda a: _kabsch(a.real)),
}


def _scipy_seconds(rival: _Rival, operands: Sequence[np.ndarray]) -> float:
  firsts = zip(*(x[:_LOOPED] for x in operands), strict=True)
  problems = [rival.prepare(*problem) for problem in firsts]

  def once() -> float:
    start = perf_counter()
    for problem in problems:
      rival.call(*problem)
    return (perf_counter() - start) / len(problems)

  with warnings.catch_warnings(action="ignore"):  # Its `logm` doubts every float32 result.
    return min(once() for _ in range(3))


def _compare(
  names: Sequence[str], sizes: Sequence[int] | None, dtype: str, batch: int, seconds: float
) -> None:
  print(f"Microseconds for each of {batch} problems, in {dtype}.")
  titles = "size", "ours", "SciPy", "stock", "× SciPy", "× stock"
  table = LiveTable(("solver", "<28"), *((title, ">8") for title in titles))
  gains = []
  for name in names:
    solver = SOLVERS[name]
    for size in sizes or solver.sizes:
      operands = solver.operands(Inputs(dtype, batch, size))
      times = timing.race(timing.stock_and_plugin(solver.call, operands), seconds)
      ours, stock = times["plugin"] / batch, times["stock"] / batch
      scipys = _scipy_seconds(_RIVALS[name], operands)
      gains.append((scipys / ours, stock / ours))
      table.row(name, str(size), *map(figure, (ours * 1e6, scipys * 1e6, stock * 1e6, *gains[-1])))
  means = (figure(statistics.geometric_mean(column)) for column in zip(*gains, strict=True))
  print("Geometric means: {} times SciPy, and {} times stock JAX.".format(*means))


def _time_long_systems(names: Sequence[str], dtype: str, seconds: float) -> None:
  print(f"\nNanoseconds for each row or block, by the length of {_LONG_BATCH} systems.")
  table = LiveTable(("solver", "<28"), *((f"{length:,}", ">8") for length in _LONG_SIZES))
  for name in names:
    solver, times = SOLVERS[name], []
    for length in _LONG_SIZES:
      if "block" in name:
        operands: Sequence[np.ndarray] = Inputs(dtype, _LONG_BATCH, _LONG_BLOCK_ORDER).blocks(
          length
        )
      else:
        operands = solver.operands(Inputs(dtype, _LONG_BATCH, length))
      time = timing.race({name: timing.compiled(solver.call, operands)}, seconds)[name]
      times.append(time / _LONG_BATCH / length)
    table.row(name, *(figure(time * 1e9) for time in times))


def run(
  parts: Sequence[str], sizes: Sequence[int] | None, dtype: str, batch: int, seconds: float
) -> None:
  """Times the solvers whose names hold one of these parts, or all."""
  names = [name for name in _RIVALS if any(part in name for part in parts or [""])]
  _compare(names, sizes, dtype, batch, seconds)
  long = [name for name in names if "banded" in name or "block" in name]
  if long and not sizes:
    _time_long_systems(long, dtype, seconds)
