"""Tests and measures the installed wheels on JAX's default device: a GPU, or else the CPU.

It needs only pytest and this checkout. Each part is stopped before ten minutes.

  python tests/gpu/on_device.py tests       Further arguments go to pytest, such as -k float32.
  python tests/gpu/on_device.py sanitizer   They go to pytest too.
  python tests/gpu/on_device.py bench       They go to benchmarks/device.py; see bench --help.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SECONDS = 580
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
TESTS = (
  "tests/gpu/device_test.py",
  "tests/gpu/cudnn_test.py",
  "tests/integration/every_jax/old_jax_test.py",
  "tests/accuracy/*_test.py",
  "tests/integration/user_reports_test.py",
  "tests/slow/large_test.py",
)
SANITIZERS = ("memcheck", "racecheck", "synccheck")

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
print(platform)
"""


def run(command: list[str], seconds: float = SECONDS) -> bool:
  try:
    return subprocess.run(command, cwd=ROOT, timeout=seconds).returncode == 0
  except subprocess.TimeoutExpired:
    print(f"\nStopped after {seconds:.0f} seconds. Select less, and run the part in pieces.")
    return False


def tests(platform: str, args: list[str]) -> bool:
  return run([*PYTEST, *(str(p) for pattern in TESTS for p in sorted(ROOT.glob(pattern))), *args])


def sanitizer(platform: str, args: list[str]) -> bool:
  workload = [*PYTEST, "tests/gpu/device_test.py::test_every_kind_of_launch_is_right", *args]
  if platform != "cuda":
    print(f"compute-sanitizer is for CUDA; on {platform} its workload runs unwatched.", flush=True)
    return run(workload)
  path = os.pathsep.join(
    [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
  )
  if not (program := shutil.which("compute-sanitizer", path=path)):
    sys.exit("compute-sanitizer, a part of the CUDA toolkit, is not on the PATH.")
  # One allocation for each buffer, or an overrun would stay inside XLA's pool.
  os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
  # XLA probes the driver with calls that may fail, and its own kernels are not ours to judge.
  options = ["--error-exitcode=1", "--report-api-errors=no", "--kernel-name=kns=jax_linalg"]
  clean = {
    tool: run([program, f"--tool={tool}", *options, *workload], SECONDS / len(SANITIZERS))
    for tool in SANITIZERS
  }
  print(*(f"{tool}: {'clean' if ok else 'FAILED'}" for tool, ok in clean.items()), sep="\n")
  return all(clean.values())


def bench(platform: str, args: list[str]) -> bool:
  return run([sys.executable, "-m", "benchmarks.device", *args])


def main() -> int:
  parts = {part.__name__: part for part in (tests, sanitizer, bench)}
  if len(sys.argv) < 2 or sys.argv[1] not in parts:
    sys.exit(__doc__)
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Others share the device.
  if (platforms := os.environ.get("JAX_PLATFORMS")) and "cpu" not in platforms:
    os.environ["JAX_PLATFORMS"] += ",cpu"  # LAPACK is the tests' reference.
  found = subprocess.run([sys.executable, "-c", FIND_PLATFORM], stdout=subprocess.PIPE, text=True)
  return found.returncode or int(not parts[sys.argv[1]](found.stdout.split()[-1], sys.argv[2:]))


if __name__ == "__main__":
  sys.exit(main())
