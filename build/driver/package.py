"""Has Bazel build the wheel, and installs it for development."""

import os
import shutil
import tempfile
from pathlib import Path

from driver import cache, environments
from driver.bazel import bazel
from driver.process import ROOT, say

_SOURCES = ("*.*", "WORKSPACE", "build/**/*", "jaxlib_plugin/**/*", "kernels/**/*")


def _build(python: Path, destination: Path, output_base: Path, *startup: str) -> Path:
  bazel(
    *startup,
    f"--output_base={output_base}",
    "build",
    f"--symlink_prefix={output_base}/latest-",
    "--show_result=0",
    "//jaxlib_plugin:wheel",
    python=python,
  )
  (wheel,) = (output_base / "latest-bin/jaxlib_plugin/wheel").iterdir()
  destination.mkdir(parents=True, exist_ok=True)
  return Path(shutil.copyfile(wheel, destination / wheel.name))


def build_wheel(destination: Path) -> Path:
  """Builds the wheel for the user's Python, leaving no server or output tree behind."""
  with tempfile.TemporaryDirectory(prefix="jax-linalg-") as output_base:
    return _build(environments.USER_PYTHON, destination, Path(output_base), "--batch")


def _source_times() -> list[tuple[Path, int]]:
  files = (file for pattern in _SOURCES for file in ROOT.glob(pattern) if file.is_file())
  return sorted((file, file.stat().st_mtime_ns) for file in files if file.suffix != ".pyc")


def installed() -> Path:
  """Returns a directory for PYTHONPATH that holds the package as the sources stand now.

  Each state of the sources gets its own, so a rebuild never changes a running program.
  """
  python = environments.development_python()

  def fill(site: Path) -> None:
    say("building the package")
    cache.prune("site", unused_days=1)
    # A Bazel server of its own, which does not have to wait for running tests.
    output_base = cache.entry("package", (ROOT, python))
    with cache.locked(output_base):
      wheel = _build(python, site, output_base)
    environments.pip_install(environments.testing("newest"), "--no-deps", "--target", site, wheel)
    wheel.unlink()

  compiler = [os.environ.get(name) for name in ("JAX_LINALG_TOOLCHAIN", "CC")]
  return cache.ensure("site", (python, compiler, _source_times()), fill)
