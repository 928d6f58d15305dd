"""Times the programs of examples/workloads.py on the default device.

"plugin" is what a program gets, "forced" what it gets with every kernel forced, and "regions"
what it gets with those forced. Errors are of absolute values, relative to those of stock JAX with
products in full precision.
"""

import argparse
import contextlib
import statistics
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jax_linalg
from benchmarks.queues import Queue, race
from examples.workloads import WORKLOADS
from jax_linalg._tools.printing import LiveTable, figure

_OURS: dict[str, Callable[[], Any]] = {
  "plugin": contextlib.nullcontext,
  "forced": lambda: jax_linalg.forced("all", "second_body"),
  "regions": lambda: jax_linalg.forced("region"),
}


def _error(results: Any, expected: Any) -> float:
  pairs = zip(*map(jax.tree.leaves, jax.device_get((results, expected))), strict=True)
  sizes = [(np.abs(x), np.abs(y)) for x, y in pairs]  # An eigenvector's sign is free.
  return float(np.max([np.linalg.norm(x - y) / (np.linalg.norm(y) or 1) for x, y in sizes]))


def _measure(name: str, seconds: float) -> tuple[dict[str, float], list[float]]:
  """Each contender's seconds, and its error."""
  f, args = WORKLOADS[name]()
  with jax_linalg.disabled():
    queues = {"stock": Queue.of(f, args)}
    with jax.default_matmul_precision("highest"):  # A GPU's default keeps three digits.
      expected = Queue.of(f, args)()
  for who, routes in _OURS.items():
    with routes():
      queues[who] = Queue.of(f, args)
  return race(queues, seconds), [_error(queues[who](), expected) for who in ("stock", *_OURS)]


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  parser.add_argument("--only", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
  parser.add_argument("--seconds", type=float, default=1, help="to time each program for")
  args = parser.parse_args()
  print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}")
  titles = [f"{who} ms" for who in ("stock", *_OURS)] + [f"{who} gain" for who in _OURS]
  titles += [f"{who} error" for who in ("stock", *_OURS)]
  table = LiveTable(("program", "<16"), *((title, ">12") for title in titles))
  gains = []
  for name in args.only:
    try:
      times, errors = _measure(name, args.seconds)
    except (NotImplementedError, jax.errors.JaxRuntimeError) as failure:
      print(f"{name} FAILED: {failure}")
      continue
    gains.append([times["stock"] / times[who] for who in _OURS])
    cells = map(figure, [*(time * 1e3 for time in times.values()), *gains[-1]])
    table.row(name, *cells, *(f"{error:.0e}" for error in errors))
  for who, column in zip(_OURS, zip(*gains, strict=True), strict=False):
    print(f"{who}: {figure(statistics.geometric_mean(column))} times stock, as a geometric mean")
  if len(gains) < len(args.only):
    sys.exit(f"{len(args.only) - len(gains)} programs failed.")


if __name__ == "__main__":
  main()
