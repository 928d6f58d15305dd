"""Tests and measures the installed wheels on JAX's default device: a GPU, or else the CPU.

Usage: python tests/gpu/on_device.py PART [ARG...]

It needs only the tests' packages and this checkout. Each part is stopped before ten minutes.

  PART                               Its arguments go to
  tests                              pytest, such as -k float32
  memcheck, racecheck, synccheck     pytest, under that tool of compute-sanitizer
  sanitizer                          pytest, under all three in turn
  tune                               python -m jax_linalg tune
  bench, bench-*                     benchmarks/device.py; see bench --help
  workloads                          benchmarks/device_workloads.py
"""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SECONDS = 560
JOBS = min(len(os.sched_getaffinity(0)), 16)  # Each takes some of the device's memory.
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
DEVICE_TESTS = "tests/gpu/*_test.py"
TESTS = (
  "tests/slow/large_test.py",
  DEVICE_TESTS,
  "tests/accuracy/*_test.py",
  "tests/integration/every_jax/old_jax_test.py",
  "tests/integration/user_reports_test.py",
)
SANITIZERS = ("memcheck", "racecheck", "synccheck")
SANITIZED = "::test_every_kind_of_"  # How the names of the tests that are small enough begin.

DTYPES = ("float32", "float64", "complex64", "complex128")
_EVERY_DTYPE = f"--dtypes {' '.join(DTYPES)}"
_FACTORISATIONS = "cholesky lu qr triangular_solve solve eigh eigvalsh svd schur eig"
# The arguments of each part called bench-*.
BENCHMARKS = {
  **{dtype: f"--ops {_FACTORISATIONS} --sizes 2 4 8 16 32 --dtypes {dtype}" for dtype in DTYPES},
  "small-batches": "--ops cholesky lu solve eigh svd matmul --sizes 4 16 32 --batches 1 64 1024",
  "middle-orders": f"--ops eigh svd lu solve --sizes 12 16 24 32 {_EVERY_DTYPE}",
  "large-svd": f"--ops svd --sizes 48 64 96 128 {_EVERY_DTYPE}",
  "products": f"--ops matmul matvec --sizes 2 3 4 6 8 {_EVERY_DTYPE}",
  "fft": f"--ops fft rfft irfft fft2 --sizes 16 30 128 {_EVERY_DTYPE}",
}

# In a process of its own, so that this one holds none of the device's memory.
FIND_PLATFORM = """
import sys, jax, jax_linalg
from jax_linalg import _jax
from jax_linalg._plugin import failure, platforms
device = jax.devices()[0]
platform = _jax.platform_of(device)
print(f"jax {jax.__version__} on {platform}: {device.device_kind}", file=sys.stderr)
if failure.problems or platform not in platforms.loaded:
  sys.exit(f"No kernels are loaded for {platform}; see python -m jax_linalg info.")
print(f"The kernels are {platforms.loaded[platform].package}.", file=sys.stderr)
print(platform)
"""


def run(command: Sequence[str]) -> bool:
  try:
    return subprocess.run(command, timeout=SECONDS).returncode == 0
  except subprocess.TimeoutExpired:
    print(f"\nStopped after {SECONDS} seconds. Select less, and run the part in pieces.")
    return False


def run_in_pieces(commands: dict[str, list[str]]) -> bool:
  import pieces  # It needs the wheels, which the pack's runner lacks when it imports this file.

  verdicts = pieces.run_all(commands, JOBS, SECONDS)
  verdicts = {name: verdict for name, verdict in verdicts.items() if verdict != pieces.EMPTY}
  others = {name: verdict for name, verdict in verdicts.items() if verdict != pieces.PASSED}
  print(f"\n{len(verdicts) - len(others)} of {len(verdicts)} pieces passed.")
  for name, verdict in others.items():
    print(f"  {name}: {verdict}")
  return bool(verdicts) and not others


def files(*patterns: str) -> list[str]:
  return [str(file) for pattern in patterns for file in sorted(Path().glob(pattern))]


def tests(platform: str, args: list[str]) -> bool:
  return run_in_pieces({file: [*PYTEST, file, *args] for file in files(*TESTS)})


def sanitize(tools: Sequence[str], platform: str, args: list[str]) -> bool:
  collect = [*PYTEST, "--collect-only", *files(DEVICE_TESTS), *args]
  found = subprocess.run(collect, stdout=subprocess.PIPE, text=True)
  if found.returncode:
    sys.exit(found.stdout)
  nodes = [line for line in found.stdout.splitlines() if SANITIZED in line]
  if platform != "cuda":
    print(f"compute-sanitizer is for CUDA; on {platform} its workload runs unwatched.", flush=True)
    return run_in_pieces({node: [*PYTEST, node] for node in nodes})
  path = os.pathsep.join(
    [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
  )
  if not (program := shutil.which("compute-sanitizer", path=path)):
    sys.exit("compute-sanitizer, a part of the CUDA toolkit, is not on the PATH.")
  # One allocation for each buffer, or an overrun would stay inside XLA's pool.
  os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
  # XLA probes the driver with calls that may fail, and its own kernels are not ours to judge.
  options = ["--error-exitcode=1", "--report-api-errors=no", "--kernel-name=kns=jax_linalg"]
  return run_in_pieces(
    {
      f"{tool} {node}": [program, f"--tool={tool}", *options, *PYTEST, node]
      for tool in tools
      for node in nodes
    }
  )


def module(name: str, preset: str, platform: str, args: list[str]) -> bool:
  return run([sys.executable, "-m", name, *preset.split(), *args])


Part = Callable[[str, list[str]], bool]

# Together these cover everything once.
PARTS: dict[str, Part] = {
  "tests": tests,
  **{tool: functools.partial(sanitize, [tool]) for tool in SANITIZERS},
  "tune": functools.partial(module, "jax_linalg", "tune --minutes 9"),
  **{
    f"bench-{name}": functools.partial(module, "benchmarks.device", preset)
    for name, preset in BENCHMARKS.items()
  },
  "workloads": functools.partial(module, "benchmarks.device_workloads", ""),
}
OTHER_PARTS: dict[str, Part] = {
  "sanitizer": functools.partial(sanitize, SANITIZERS),
  "bench": functools.partial(module, "benchmarks.device", ""),
}


def main() -> int:
  parts = PARTS | OTHER_PARTS
  if len(sys.argv) < 2 or sys.argv[1] not in parts:
    sys.exit(f"{__doc__}\nThe parts are {', '.join(parts)}.")
  os.chdir(ROOT)
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Others share the device.
  os.environ["PYTHONUNBUFFERED"] = "1"  # A part that is stopped still shows what it found.
  if (platforms := os.environ.get("JAX_PLATFORMS")) and "cpu" not in platforms:
    os.environ["JAX_PLATFORMS"] += ",cpu"  # LAPACK is the tests' reference.
  found = subprocess.run([sys.executable, "-c", FIND_PLATFORM], stdout=subprocess.PIPE, text=True)
  return found.returncode or int(not parts[sys.argv[1]](found.stdout.split()[-1], sys.argv[2:]))


if __name__ == "__main__":
  sys.exit(main())
