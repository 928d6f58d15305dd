"""Each benchmark runs, at a size that says nothing of speed."""

import re
from pathlib import Path

import pytest

from benchmarks.__main__ import BENCHMARKS, parse
from fresh_process import run_python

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
  "regions": (TINY, r"float32.* \d"),
  "routes": (f"lu {TINY} --forms square", r"lu.*float32"),
  "distributed": ("--shrink 16", r"cholesky.* \d"),
}


@pytest.mark.parametrize("name", BENCHMARKS)
def test_it_prints_its_figures(name):
  args, line = RUNS[name]
  # Those that check routes return 1 if one loses, which depends on the machine.
  script = f"""
    import sys
    sys.path.insert(0, {str(ROOT)!r})
    from benchmarks.__main__ import main
    main({[name, *args.split(), "--seconds", "0.001"]})
  """
  stdout, _ = run_python(script)
  assert re.search(line, stdout), stdout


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
