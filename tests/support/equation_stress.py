"""Counts wrong answers and needless NaNs of the Riccati and Lyapunov solvers on random plants."""

import collections
import functools
import itertools
import math

import jax
import numpy as np

import equation_checks
import jax_linalg
import plants
import riccati_benchmarks
from equation_checks import Verdict
from matrices import generator

EQUATIONS = ("riccati", "lyapunov")
MOST_NEEDLESS_NANS = 0.001
_BATCH = 2000


def solve(equation, kind, *operands):
  """With x64 off for single precision, as JAX is by default."""
  name = f"solve_{kind}_{'are' if equation == 'riccati' else equation}"
  with jax.enable_x64(np.finfo(operands[0].dtype).bits == 64):
    return np.asarray(getattr(jax_linalg, name)(*operands))


def judged(equation, kind, operands, allowance=0, with_guesses=False):
  """Yields each problem of a batch with its verdict. Guesses make judging quicker."""
  judge = functools.partial(getattr(equation_checks, equation), kind, allowance=allowance)
  guesses = [None] * len(operands[0])
  if with_guesses and operands[0].dtype == np.float32:
    guesses = solve(equation, kind, *(x.astype(float) for x in operands))
  for x, guess, *problem in zip(solve(equation, kind, *operands), guesses, *operands, strict=True):
    yield problem, judge(x, *problem, guess=guess)


def drawn(equation, kind, draw, rng, count, shape, dtype):
  a, b, q, r = draw(rng, kind, count, *shape)
  # The Lyapunov equation is that of the plant's controllability Gramian.
  return [x.astype(dtype) for x in ((a, b, q, r) if equation == "riccati" else (a, b @ b.mT))]


def _count(equation, kind, name, dtype, count, seed, show):
  draw, shapes = plants.KINDS[name]
  batches = math.ceil(count / len(shapes) / _BATCH)
  each, verdicts = math.ceil(count / len(shapes) / batches), collections.Counter()
  for shape, batch in itertools.product(shapes, range(batches)):
    rng = generator(name, shape, batch, seed)
    operands = drawn(equation, kind, draw, rng, each, shape, dtype)
    for problem, verdict in judged(equation, kind, operands, with_guesses=True):
      verdicts[verdict] += 1
      if verdict not in equation_checks.FINE and verdicts[verdict] <= show:
        print(f"{verdict.value}: {kind} {equation}, {dtype}: {[x.tolist() for x in problem]}")
  return verdicts


def _count_benchmarks(kind, dtype):
  verdicts = collections.Counter()
  for name, plant in riccati_benchmarks.plants(kind).items():
    ((_, verdict),) = judged("riccati", kind, [x[None].astype(dtype) for x in plant])
    verdicts[verdict] += 1
    if verdict not in equation_checks.FINE:
      print(f"{verdict.value}: {kind} benchmark {name}, {dtype}")
  return verdicts


def run(equation, count, seed, show, dtypes=("float32", "float64")):
  """Draws `count` plants of each kind. Returns how many rows of its table miss their bounds."""
  print(f"\n| {equation} | plants | dtype | {' | '.join(verdict.value for verdict in Verdict)} |")
  print("|---|---|---|" + "--:|" * len(Verdict))
  failures = 0
  names = [*plants.KINDS, "benchmarks"] if equation == "riccati" else plants.KINDS
  for dtype, kind, name in itertools.product(dtypes, ("continuous", "discrete"), names):
    if name == "benchmarks":
      verdicts = _count_benchmarks(kind, dtype)
    else:
      verdicts = _count(equation, kind, name, dtype, count, seed, show)
    counts = " | ".join(str(verdicts[verdict]) for verdict in Verdict)
    print(f"| {kind} | {name} | {dtype} | {counts} |", flush=True)
    has_many_nans = verdicts[Verdict.NEEDLESSLY_NAN] > MOST_NEEDLESS_NANS * verdicts.total()
    failures += verdicts[Verdict.WRONG] > 0 or has_many_nans
  return failures
