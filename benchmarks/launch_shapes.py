"""Times each team and block size on the default device, to set jax_linalg/gpu/vendors.py."""

import argparse
import math
from collections.abc import Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp

from benchmarks.queues import Queue
from jax_linalg._tools import timing
from jax_linalg._tools.cases import CASES, Case
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.printing import figure
from jax_linalg.gpu import launch

_DISTINCT_MATRICES = 256


def _time(case: Case, operands: Sequence[Any], changes: dict[str, int]) -> float:
  attributes = launch.attributes
  with mock.patch.object(launch, "attributes", lambda *args: attributes(*args) | changes):
    queue = Queue.of(case.call, operands)
  return min(timing.time_call(queue) for _ in range(2)) / queue.calls


def _row(case: Case, dtype: str, n: int, args: argparse.Namespace) -> str:
  inputs = Inputs(dtype, _DISTINCT_MATRICES, n, rhs=n if args.n_rhs else 1)
  copies = math.ceil(args.elements / case.elements(n) / _DISTINCT_MATRICES)
  operands = [jnp.tile(x, (copies,) + (1,) * (x.ndim - 1)) for x in case.operands(inputs)]
  shapes: dict[str, dict[str, int]] = {"table": {}}
  shapes |= {
    f"{team}/{block}": {"team_threads": team, "block_threads": block}
    for team in (1, 2, 4, 8, 16, 32)
    for block in args.blocks
    if n <= 8 * team < 16 * n
  }
  times = {name: _time(case, operands, shape) for name, shape in shapes.items()}
  cells = (f"{name}: {figure(time / len(operands[0]) * 1e9)}" for name, time in times.items())
  return f"{case.name:20}{dtype:11}{n:3}  {'  '.join(cells)}"


def main() -> None:
  parser = argparse.ArgumentParser(description=__doc__)
  add = parser.add_argument
  add("ops", nargs="+", choices=CASES, metavar="OP")
  add("--sizes", nargs="+", type=int, default=[3, 4, 6, 8, 12, 16, 32])
  add("--dtypes", nargs="+", default=["float32"])
  add("--blocks", nargs="+", type=int, default=[64])
  add("--elements", type=int, default=2**25)
  add("--n-rhs", action="store_true", help="n right-hand sides, and not one")
  args = parser.parse_args()
  jax.config.update("jax_enable_x64", True)
  print("Nanoseconds per matrix, by threads in a team / in a block")
  for name in args.ops:
    for dtype in args.dtypes:
      for n in args.sizes:
        print(_row(CASES[name], dtype, n, args), flush=True)


if __name__ == "__main__":
  main()
