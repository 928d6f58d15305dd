"""Times example programs beside the same written for Dr.Jit, Numba and CasADi."""

import importlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import jax
import numpy as np

from benchmarks import peak, peer_problems, programs
from benchmarks.peer_listing import Listing
from benchmarks.peer_problems import Problem
from benchmarks.trials import largest_difference
from jax_linalg._tools import timing
from jax_linalg._tools.printing import LiveTable, figure

_MODULES = {
  "Dr.Jit": "benchmarks.peer_drjit",
  "Numba": "benchmarks.peer_numba",
  "CasADi": "benchmarks.peer_casadi",
}
_PROBLEMS: dict[str, tuple[Callable[[int], Problem], tuple[str, ...]]] = {
  "kalman": (peer_problems.kalman, ("Dr.Jit", "Numba")),
  "quadrotor": (peer_problems.quadrotor, ("Dr.Jit", "Numba")),
  "nbody_f64": (peer_problems.nbody_f64, ("Dr.Jit", "Numba")),
  "kalman_single": (peer_problems.kalman_single, ("CasADi",)),
}
_TOLERANCES = {"float32": 1e-4, "float64": 1e-9}
_ROUNDS = 3
_PAUSE_SECONDS = 0.05

_LEGEND = """
Run this on an idle machine: other work can slow Numba's threads, which wait by spinning, tenfold.
The peers get their arrays in the layout that suits them, beforehand. JAX gets the example's own.
with symmetry  computes half of each covariance, or each pair's force once. The JAX code does not.
our lead       its time, divided by jax-linalg's
GFLOP/s        counts the same flops for all: those of the formulas that need the fewest
of peak        of the measured rate of multiply-adds on these threads, in the program's precision
difference     the largest from jax-linalg's result, relative to the largest entry"""
_TITLES = ("ms", "our lead", "GFLOP/s", "of peak", "difference")


def _peers(
  problem: Problem, names: Sequence[str], threads: int
) -> Iterator[tuple[str, timing.Contender, np.ndarray]]:
  """Each one's name, how to run it, and its results."""
  for name in names:
    try:
      prepare = importlib.import_module(_MODULES[name]).prepare
      versions = {name: problem.recurrence, f"{name}, with symmetry": problem.with_symmetry}
      for label, recurrence in versions.items():
        if recurrence:
          contender, results = prepare(recurrence, threads)
          yield label, contender, results
    except ImportError as error:
      print(f"Without {name}: {error}")


def _times(contenders: Mapping[str, timing.Contender], seconds: float) -> dict[str, float]:
  """They take long turns with pauses between, since each one's idle threads spin for a while."""
  fastest = dict.fromkeys(contenders, np.inf)
  for _ in range(_ROUNDS):
    for who, contender in contenders.items():
      time.sleep(_PAUSE_SECONDS)
      turn = timing.race({who: contender}, seconds / _ROUNDS / len(contenders))
      fastest[who] = min(fastest[who], turn[who])
  return fastest


def _compare(
  name: str, problem: Problem, peers: Sequence[str], seconds: float, threads: int
) -> None:
  leanest = problem.with_symmetry or problem.recurrence
  (examples, steps, _), dtype = leanest.inputs.shape, leanest.start.dtype
  threads, flops_per_step = min(threads, examples), Listing(leanest).flops
  time.sleep(_PAUSE_SECONDS)
  peak_rate = peak.flops_per_second(dtype, threads)
  print(
    f"\n{name}: {examples:,} × {steps:,} steps of {flops_per_step:,} flops in {dtype}."
    f" The peak of {threads} thread{'s' * (threads > 1)} is {figure(peak_rate / 1e9)} GFLOP/s."
  )

  stock, ours = timing.stock_and_plugin(*problem.program).values()
  contenders = {"jax-linalg": ours, "stock JAX": stock}
  results = {who: problem.as_rows(run()) for who, run in contenders.items()}
  for who, run, result in _peers(problem, peers, threads):
    contenders[who], results[who] = run, result
  differences = {who: largest_difference(x, results["jax-linalg"]) for who, x in results.items()}
  for who, difference in differences.items():
    if difference > _TOLERANCES[dtype.name]:
      sys.exit(f"{who} and jax-linalg differ by {difference:.1e} on {name}.")

  table = LiveTable(("by", "<22"), *((title, ">10") for title in _TITLES))
  times = _times(contenders, seconds)
  for who, taken in times.items():
    rate = examples * steps * flops_per_step / taken
    figures = map(figure, (taken * 1e3, taken / times["jax-linalg"], rate / 1e9))
    table.row(who, *figures, f"{rate / peak_rate:.1%}", f"{differences[who]:.0e}")


def run(names: Sequence[str], seconds: float, shrink: int, threads: int) -> None:
  print(_LEGEND)
  for name, (make, peers) in programs.chosen(_PROBLEMS, names).items():
    with jax.enable_x64(name.endswith("_f64")):
      _compare(name, make(shrink), peers, seconds, threads)
