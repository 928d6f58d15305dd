"""Runs the C++ tests, `check` and some random region programs on emulated aarch64."""

import concurrent.futures
import os
import tempfile
import zipfile
from pathlib import Path

from driver import arm, cache
from driver.bazel import bazel
from driver.process import ROOT, run

_PYTHON = "3.12"
_REGION_PROGRAMS = 6


def run_all(flags: list[str]) -> None:
  python = arm.python(_PYTHON)
  # Bazel empties its output when the compiler changes, so this one is not shared with x86-64.
  output_base = cache.entry("arm-output", ROOT)

  def cross(command: str, *args: str) -> None:
    startup = "--batch", f"--output_base={output_base}"
    link = f"--symlink_prefix={output_base}/latest-"
    bazel(*startup, command, link, *args, python=python, machine=arm.MACHINE)

  cross("build", "//jaxlib_plugin:cpu_wheel")
  (wheel,) = (output_base / "latest-bin/jaxlib_plugin/cpu_wheel").iterdir()
  with tempfile.TemporaryDirectory(prefix="jax-linalg-") as site, zipfile.ZipFile(wheel) as files:
    files.extractall(site)
    path = os.pathsep.join([site, str(arm.jax(_PYTHON))])
    # Nearly all of the time would go to XLA's optimiser.
    env = {"PYTHONPATH": path, "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    stress = Path("tests/support/stress.py")
    with concurrent.futures.ThreadPoolExecutor() as pool:
      jobs = [
        pool.submit(run, python, "-m", "jax_linalg", "check", env=env),
        pool.submit(run, python, stress, "regions", f"--count={_REGION_PROGRAMS}", env=env),
      ]
      only_portable = "--test_tag_filters=portable", "--build_tests_only"
      cross("test", "//kernels/...", *only_portable, f"--run_under={arm.emulator()}", *flags)
      for job in jobs:
        job.result()
