"""Each benchmark runs, at a size that says nothing of speed."""

import re
from pathlib import Path

import numpy as np
import pytest

from accuracy import assert_close
from benchmarks import peer_problems
from benchmarks.__main__ import BENCHMARKS, parse
from benchmarks.peer_formulas import Arithmetic
from benchmarks.trials import largest_difference
from fresh_process import run_python
from serving import run_stock

ROOT = Path(__file__).parents[2]
TINY = "--sizes 3 --batches 32 --dtypes float32"
# The arguments of each, and a line of its results.
RUNS = {
  "calls": (f"cholesky eigh {TINY}", r"\| eigh, 3×3 +\| +\d"),
  "fft": ("--sizes 8 --batches 32 --dtypes complex64", r"\*\*All\*\*.*\| +\d"),
  "functions": ("--sizes 2 --dtypes float32", r"\*\*all\*\* \| \d"),
  "solvers": (f"banded pos update proper {TINY}", r"means: \d.* times SciPy"),
  "programs": ("normals", r"normals +\d"),
  "libraries": ("tinygp_grad", r"tinygp_grad +\d"),
  "everyday": ("sharded --shrink 50", r"(?s)under shard_map +\d.*geometric mean \d"),
  "memory": ("grid_lookup --shrink 10", r"grid_lookup +\d"),
  "peers": ("kalman_single --shrink 100", r"jax-linalg +\d.*%"),
  "regions": (TINY, r"float32.* \d"),
  "prices": ("normals --count 4", r"half are predicted within a factor of \d"),
  "routes": (f"lu {TINY} --forms square", r"lu.*float32"),
  "distributed": ("--shrink 16", r"cholesky.* \d"),
}


def output_of(command):
  # Those that check routes return 1 if one loses, which depends on the machine.
  script = f"""
    import sys
    sys.path.insert(0, {str(ROOT)!r})
    from benchmarks.__main__ import main
    main({[*command.split(), "--seconds", "0.001"]})
  """
  stdout, _ = run_python(script)
  return stdout


# `launches` needs JAX's CUDA plugin. tests/gpu/vendor checks its counts.
@pytest.mark.parametrize("name", [name for name in BENCHMARKS if name != "launches"])
def test_it_prints_its_figures(name):
  args, line = RUNS[name]
  stdout = output_of(f"{name} {args}")
  assert re.search(line, stdout), stdout


def test_the_back_ends_are_compared_on_a_named_program():
  stdout = output_of("regions programs/riccati --shrink 8")
  regions = dict(re.findall(r"(stock|no regions|interpreted|generated) +\d.* (\d+)\n", stdout))
  assert regions == {"stock": "0", "no regions": "0", "interpreted": "1", "generated": "1"}, stdout


@pytest.mark.parametrize(
  "got, expected, difference",
  [
    ([1, 5], [1, 4], 0.25),
    ([1, 5, np.inf, np.nan], [1, 4, np.inf, np.nan], 0.25),
    ([1, np.nan], [1, 4], np.inf),
    ([1, -np.inf], [1, np.inf], np.inf),
    ([0.5], [0], 0.5),
    ([True, True], [True, False], 1),
  ],
)
def test_a_difference_from_stock_does_not_hide(got, expected, difference):
  assert largest_difference(np.array(got), np.array(expected)) == difference


@pytest.mark.parametrize("name", ["kalman", "kalman_single", "quadrotor", "nbody_f64"])
def test_the_peers_formulas_give_the_examples_results(name):
  """NumPy stands in for the peers, which the tests' environment lacks."""
  ops = Arithmetic(lambda a, b, c: a * b + c, lambda x: x**-0.5, np.log)
  problem = getattr(peer_problems, name)(shrink=200)
  f, args = problem.program
  expected = problem.as_rows(run_stock(f, *args))
  for recurrence in filter(None, [problem.recurrence, problem.with_symmetry]):
    state, constants = list(recurrence.start.T), list(recurrence.constants.T)
    for inputs in recurrence.inputs.transpose(1, 2, 0):
      state = recurrence.step(ops, state, constants, list(inputs))
    assert_close(
      np.stack(state[: recurrence.results], axis=1), expected, 1000 * np.finfo(expected.dtype).eps
    )


@pytest.mark.parametrize(
  "line, benchmark, names",
  [
    ("", "calls", []),
    ("lu --no-plot qr", "calls", ["lu", "qr"]),
    ("routes fft lu", "routes", ["fft", "lu"]),
    ("functions --seconds 1", "functions", None),
  ],
)
def test_the_default_benchmark_need_not_be_named(line, benchmark, names):
  args = parse(line.split())
  assert (args.benchmark, getattr(args, "names", None)) == (benchmark, names)
