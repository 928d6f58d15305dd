"""Pushes millions of structured matrices through the spectral kernels and checks every result.

A matrix that fails is printed and given to LAPACK. The run fails unless LAPACK fails on it too.
On the kinds where balancing is known to spoil the vectors of `eig`, those are only counted,
provided that the values are accurate.
"""

import dataclasses
import math
import time
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax.lax import linalg

import jax_linalg
import spectral_checks
import spectral_matrices
from matrices import generator
from serving import DTYPES, lower, run_stock, served_ops
from spectral_matrices import HARMED_BY_BALANCING, HERMITIAN, RECTANGULAR, SQUARE

# Each shape's share of the matrices. Coincidences are likeliest in small ones, which are cheap.
_ORDERS = {2: 2200, 3: 3600, 4: 2600, 5: 900, 6: 450, 8: 200, 13: 45, 32: 5}
_SQUARES = {(n, n): share for n, share in _ORDERS.items()}
_OBLONGS = {(3, 2): 500, (3, 4): 500, (4, 7): 100, (60, 3): 20, (32, 16): 5}

_ENTRIES_PER_BATCH = 2**16  # The checks' temporaries then stay in cache.


@dataclasses.dataclass(frozen=True)
class Problem:
  f: Callable
  check: Callable
  family: dict[str, Callable]
  shapes: dict[tuple[int, int], int]


PROBLEMS = {
  "eigh": Problem(
    partial(linalg.eigh, symmetrize_input=False), spectral_checks.eigh, HERMITIAN, _SQUARES
  ),
  "svd": Problem(
    partial(linalg.svd, full_matrices=False), spectral_checks.svd, RECTANGULAR, _SQUARES | _OBLONGS
  ),
  "tridiagonal": Problem(linalg.tridiagonal, spectral_checks.tridiagonal, HERMITIAN, _SQUARES),
  "hessenberg": Problem(linalg.hessenberg, spectral_checks.hessenberg, SQUARE, _SQUARES),
  "schur": Problem(linalg.schur, spectral_checks.schur, SQUARE, _SQUARES),
  "eig": Problem(linalg.eig, spectral_checks.eig, SQUARE, _SQUARES),
}


@dataclasses.dataclass
class Tally:
  """What one op did in one dtype. The worst ratios omit failures and kinds that balancing harms."""

  count: int = 0
  worst: float = 0
  worst_case: str = "-"
  worst_random: float = 0
  failures: int = 0
  shared_failures: int = 0
  harmed_by_balancing: int = 0


def _compile(op, f, a):
  with jax_linalg.forced():
    lowered = lower(f, a)
  assert served_ops(lowered.as_text()) == {op}
  return lowered.compile()


def _describe(verdict, i):
  return ", ".join([f"ratio {verdict.ratio[i]:.3g}", *(f"not: {x}" for x in verdict.broken(i))])


def _print_matrix(heading, a):
  # As Python numbers, which read back exactly.
  print(f"{heading}\n  np.array({a.tolist()}, np.{a.dtype})", flush=True)


def _run_shape(op, shape, dtype, count, tally, options):
  problem, rng = PROBLEMS[op], generator(op, shape, dtype.__name__, options.seed)
  batches = math.ceil(count * math.prod(shape) / _ENTRIES_PER_BATCH)
  each = math.ceil(count / batches / len(problem.family))
  kernel, failed = None, []
  for _ in range(batches):
    a, kinds = spectral_matrices.mixed(problem.family, shape, dtype, each, rng)
    kernel = kernel or _compile(op, problem.f, a)
    results = [np.asarray(x) for x in kernel(a)]
    verdict = problem.check(a, results)
    passed = verdict.passed()
    exposed = np.isin(kinds, HARMED_BY_BALANCING if op == "eig" else [])
    harmed = exposed & ~passed
    if harmed.any():
      rest = spectral_checks.eig_but_for_residuals(a[harmed], [x[harmed] for x in results])
      harmed[harmed.copy()] = rest.passed()
    tally.harmed_by_balancing += harmed.sum()
    failed += [(a[i], kinds[i], _describe(verdict, i)) for i in np.flatnonzero(~passed & ~harmed)]
    ratio = np.where(passed & ~exposed, verdict.ratio, 0)
    tally.count += len(a)
    tally.worst_random = max(tally.worst_random, ratio[kinds == "random"].max())
    if ratio.max() > tally.worst:
      tally.worst, tally.worst_case = ratio.max(), f"{kinds[ratio.argmax()]} {shape}"
  if failed:
    _compare_with_lapack(op, failed, tally, options)


def _compare_with_lapack(op, failed, tally, options):
  a = np.stack([matrix for matrix, _, _ in failed])
  stock = PROBLEMS[op].check(a, run_stock(PROBLEMS[op].f, a))
  for i, ((matrix, kind, ours), stock_passed) in enumerate(
    zip(failed, stock.passed(), strict=True)
  ):
    tally.failures += bool(stock_passed)
    tally.shared_failures += not stock_passed
    if (tally.failures if stock_passed else tally.shared_failures) <= options.show:
      label = "FAILED" if stock_passed else "Failed, as LAPACK does:"
      _print_matrix(f"{label} {op}, {kind}: {ours}; LAPACK: {_describe(stock, i)}", matrix)


def _run(op, dtype, options):
  tally, shapes = Tally(), PROBLEMS[op].shapes
  for shape, share in shapes.items():
    count = math.ceil(options.count / len(DTYPES) * share / sum(shapes.values()))
    _run_shape(op, shape, dtype, count, tally, options)
  return tally


def _print_table(tallies):
  print("\n| op | dtype | matrices | failed | LAPACK too | balancing | random | worst | worst on |")
  print("|---|---|--:|--:|--:|--:|--:|--:|---|")
  for (op, dtype), t in tallies.items():
    print(
      f"| {op} | {dtype.__name__} | {t.count} | {t.failures} | {t.shared_failures} "
      f"| {t.harmed_by_balancing} | {t.worst_random:.1f} | {t.worst:.1f} | {t.worst_case} |"
    )


def run(ops, options):
  """Returns how many matrices fail. The options are `count`, `seed` and how many to `show`."""
  tallies = {}
  for op in ops:
    start = time.monotonic()
    with jax.enable_x64(True), np.errstate(invalid="ignore", over="ignore"):
      tallies |= {(op, dtype): _run(op, dtype, options) for dtype in DTYPES}
    print(f"{op} took {time.monotonic() - start:.0f} s", flush=True)
  _print_table(tallies)
  return sum(tally.failures for tally in tallies.values())
