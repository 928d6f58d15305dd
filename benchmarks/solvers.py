"""Compares the solvers with a loop over SciPy's, and with their own method in stock JAX."""

import functools
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import LiveTable, figure

BATCH = 4096
_LOOPED = 64  # SciPy's time is that of so many, scaled up.
_ORDERS, _LENGTHS = (2, 6, 12), (16, 128, 512)
_BLOCK_ORDER = 4


class _Solver(NamedTuple):
  ours: Callable[..., Any]
  operands: Callable[[Inputs], Sequence[np.ndarray]]
  scipys: Callable[..., Any]
  sizes: Sequence[int] = _ORDERS
  for_scipy: Callable[..., Sequence[np.ndarray]] = lambda *problem: problem  # It is not timed.


def _blocks(x: Inputs) -> list[np.ndarray]:
  """A positive definite matrix of `x.n` blocks, and right-hand sides."""
  each = Inputs(x.dtype, x.batch * x.n, _BLOCK_ORDER)
  arrays = each.square() / 4, each.positive_definite(), each.right_hand_sides()
  dl, d, b = (a.reshape(x.batch, x.n, *a.shape[1:]) for a in arrays)
  return [dl[:, 1:], d, dl[:, 1:].mT.conj(), b]


def _as_band(dl: np.ndarray, d: np.ndarray, du: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
  count, n, _ = d.shape
  ab = np.zeros((4 * n - 1, count * n), d.dtype)
  for blocks, down, right in (dl, n, 0), (d, 0, 0), (du, 0, n):
    k, i, j = np.indices(blocks.shape)
    ab[2 * n - 1 + i + down - j - right, k * n + j + right] = blocks
  return [ab, b.reshape(count * n, -1)]


def _plant(x: Inputs) -> list[np.ndarray]:
  inputs = Inputs(x.dtype, x.batch, max(x.n // 2, 1), x.n)
  return [x.square(), inputs.rectangular(), x.positive_definite(), inputs.positive_definite()]


def _kabsch(a: np.ndarray) -> Any:
  w, _, vh = scipy.linalg.svd(a)
  w[:, -1] *= np.sign(scipy.linalg.det(w @ vh))
  u = w @ vh
  return u, u.T @ a


def _like_scipy(name: str, operands: Any, sizes: Sequence[int] = _ORDERS, **fixed: Any) -> _Solver:
  ours, theirs = (
    functools.partial(getattr(own, name), **fixed) for own in (jax_linalg, scipy.linalg)
  )
  return _Solver(ours, operands, theirs, sizes)


def _solvers() -> Iterator[tuple[str, _Solver]]:
  def band(x: Inputs) -> list[np.ndarray]:
    return [x.band(), x.right_hand_sides()]

  ours, theirs = (functools.partial(own.solve_banded, (2, 2)) for own in (jax_linalg, scipy.linalg))
  yield "solve_banded", _Solver(ours, band, theirs, _LENGTHS)
  name = "solveh_banded"
  yield name, _like_scipy(name, lambda x: [x.band()[:, :3], x.right_hand_sides()], _LENGTHS)

  width, counts = 2 * _BLOCK_ORDER - 1, [length // _BLOCK_ORDER for length in _LENGTHS]
  as_band: dict[Any, Callable[..., Any]] = {
    "gen": functools.partial(scipy.linalg.solve_banded, (width, width)),
    "pos": lambda ab, b: scipy.linalg.solveh_banded(ab[: width + 1], b),
  }
  for assume_a, scipys in as_band.items():
    ours = functools.partial(jax_linalg.solve_block_tridiagonal, assume_a=assume_a)
    yield f"solve_block_tridiagonal, {assume_a}", _Solver(ours, _blocks, scipys, counts, _as_band)

  def general(x: Inputs) -> list[np.ndarray]:
    return [x.lower_triangular() + x.square()]

  yield "logm", _like_scipy("logm", general)
  yield "fractional_matrix_power", _like_scipy("fractional_matrix_power", general, t=0.3)
  for kind in "continuous", "discrete":
    name = f"solve_{kind}_lyapunov"
    yield (
      name,
      _like_scipy(
        name, lambda x: [x.square() / x.n - np.eye(x.n, dtype=x.dtype) / 2, x.hermitian()]
      ),
    )
    yield f"solve_{kind}_are", _like_scipy(f"solve_{kind}_are", _plant)

  yield (
    "cholesky_update",
    _Solver(
      jax_linalg.cholesky_update,
      lambda x: [np.triu(x.positive_definite()), x.signals()],
      lambda r, w: scipy.linalg.cholesky(r.T.conj() @ r + np.outer(w, w.conj())),
    ),
  )
  yield (
    "polar, proper",
    _Solver(functools.partial(jax_linalg.polar, proper=True), lambda x: [x.square().real], _kabsch),
  )


def _scipy_seconds(solver: _Solver, operands: Sequence[np.ndarray]) -> float:
  problems = [solver.for_scipy(*own) for own in zip(*(x[:_LOOPED] for x in operands), strict=True)]

  def once() -> float:
    start = perf_counter()
    for problem in problems:
      solver.scipys(*problem)
    return (perf_counter() - start) / len(problems)

  with warnings.catch_warnings(action="ignore"):  # Its `logm` doubts every float32 result.
    return min(once() for _ in range(3))


def run(
  names: Sequence[str], sizes: Sequence[int] | None, dtype: str, batch: int, seconds: float
) -> None:
  """Times the solvers whose names hold one of these, or all."""
  print(f"Microseconds for each of {batch} problems, in {dtype}.")
  titles = "size", "ours", "SciPy", "stock", "× SciPy", "× stock"
  table = LiveTable(("solver", "<28"), *((title, ">8") for title in titles))
  gains = []
  for name, solver in _solvers():
    for size in (sizes or solver.sizes) if any(own in name for own in names or [""]) else ():
      operands = solver.operands(Inputs(dtype, batch, size))
      times = timing.race(timing.stock_and_plugin(solver.ours, operands), seconds)
      ours, stock = times["plugin"] / batch, times["stock"] / batch
      scipys = _scipy_seconds(solver, operands)
      gains.append((scipys / ours, stock / ours))
      table.row(name, str(size), *map(figure, (ours * 1e6, scipys * 1e6, stock * 1e6, *gains[-1])))
  means = (figure(statistics.geometric_mean(column)) for column in zip(*gains, strict=True))
  print("Geometric means: {} times SciPy, and {} times stock JAX.".format(*means))
