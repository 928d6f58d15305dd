"""Has Bazel build the wheels, and installs them for development."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from driver import architectures, cache, environments, vendors
from driver.bazel import bazel
from driver.process import ROOT, say
from driver.toolchain import THIS_MACHINE

_SOURCES = ("*.*", "WORKSPACE", "build/**/*", "jaxlib_plugin/**/*", "kernels/**/*")


def _build(
  platform: str,
  python: Path,
  destination: Path,
  output_base: Path,
  *startup: str,
  machine: str = THIS_MACHINE,
  env: Mapping[str, str] | None = None,
) -> Path:
  bazel(
    *startup,
    f"--output_base={output_base}",
    "build",
    f"--symlink_prefix={output_base}/latest-",
    "--show_result=0",
    f"//jaxlib_plugin:{platform}_wheel",
    python=python,
    machine=machine,
    env=env,
  )
  destination.mkdir(parents=True, exist_ok=True)
  (wheel,) = (output_base / f"latest-bin/jaxlib_plugin/{platform}_wheel").iterdir()
  return Path(shutil.copyfile(wheel, destination / wheel.name))


def build_wheels(
  destination: Path,
  platforms: Sequence[str] = ("cpu",),
  python: Path = environments.USER_PYTHON,
  gpus: Sequence[str] = (),
  machine: str = THIS_MACHINE,
  *,
  is_for_this_processor: bool = False,
) -> list[Path]:
  """Builds a wheel for each platform, leaving no server or output tree behind.

  One that is for this processor has only its instruction set, and the baseline for any other.
  """
  wheels = []
  with tempfile.TemporaryDirectory(prefix="jax-linalg-") as output_base:
    for platform in platforms:  # One by one, since each ROCm has architectures of its own.
      env = architectures.variables([platform], gpus) | vendors.toolkits([platform], machine)
      env["JL_FOR_THIS_MACHINE"] = "1" * is_for_this_processor
      wheels.append(
        _build(
          platform, python, destination, Path(output_base), "--batch", machine=machine, env=env
        )
      )
  return wheels


def _source_times() -> list[tuple[Path, int]]:
  files = (file for pattern in _SOURCES for file in ROOT.glob(pattern) if file.is_file())
  return sorted((file, file.stat().st_mtime_ns) for file in files if file.suffix != ".pyc")


def installed(platform: str = "cpu", gpus: Sequence[str] = ()) -> Path:
  """Returns a directory for PYTHONPATH that holds a platform's wheel as the sources stand now.

  Each state of the sources gets its own, so a rebuild never changes a running program.
  """
  python = environments.development_python()

  def fill(site: Path) -> None:
    say("building the package")
    cache.prune("site", unused_days=1)
    # A Bazel server of its own, which does not have to wait for running tests.
    output_base = cache.entry("package", (ROOT, python))
    env = architectures.variables([platform], gpus) | vendors.toolkits([platform])
    with cache.locked(output_base):
      wheel = _build(platform, python, site, output_base, env=env)
    environments.pip_install(environments.testing("newest"), "--no-deps", "--target", site, wheel)
    wheel.unlink()

  compiler = [os.environ.get(name) for name in ("JAX_LINALG_TOOLCHAIN", "CC")]
  return cache.ensure("site", (python, platform, gpus, compiler, _source_times()), fill)
