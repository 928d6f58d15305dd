"""Gathers what a machine with a GPU and JAX needs to test and measure the wheels offline."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from driver import environments, package
from driver.process import ROOT, output, run, say

_SOURCES = ("benchmarks", "examples", "tests")


def write(
  pack: Path, platforms: Sequence[str], python: Path, gpus: Sequence[str], machine: str
) -> None:
  shutil.rmtree(pack, ignore_errors=True)
  platforms = list(dict.fromkeys(["cpu", *platforms]))
  package.build_wheels(pack / "wheels", platforms, python, gpus, machine)
  _download_test_tools(pack / "tools", python, machine)
  unwanted = shutil.ignore_patterns("__pycache__", ".*", "*.bazel")  # Bazel would find these.
  for name in _SOURCES:
    shutil.copytree(ROOT / name, pack / name, ignore=unwanted)
  shutil.copy(ROOT / "pyproject.toml", pack)  # For pytest's settings.
  shutil.copy(ROOT / "tests/gpu/run_pack.py", pack / "run")
  size = sum(file.stat().st_size for file in pack.rglob("*") if file.is_file())
  say(f"{pack} has {size / 2**20:.0f} MiB. Copy it to the machine, and there use `python run`.")


def _download_test_tools(destination: Path, python: Path, machine: str) -> None:
  requirements = (ROOT / "build/requirements/test.txt").read_text().split()
  requirements.remove("scipy")  # It is large, and these tests do without it.
  version = output(python, "-c", "import platform; print(platform.python_version())").strip()
  pip = [str(environments.tools()), "-m", "pip", "--quiet", "--disable-pip-version-check"]
  options = [f"--python-version={version}", "--only-binary=:all:", f"--dest={destination}"]
  options += [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in (17, 28)]
  run(*pip, "download", *options, *requirements)
