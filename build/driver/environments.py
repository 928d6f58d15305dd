"""Installs pinned packages from PyPI and conda-forge into the cache."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from driver import cache
from driver.process import ROOT, run, say

# Resolved, since a virtual environment (such as pip's, during a build) may not last.
USER_PYTHON = Path(sys.executable).resolve()


def pip_install(python: Path, *args: str | Path) -> None:
  run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *args)


def requirements(name: str) -> Path:
  return ROOT / "build" / "requirements" / f"{name}.txt"


def venv(name: str, python: Path, *names: str) -> Path:
  """Returns the Python of an environment with the named files of build/requirements."""
  files = [requirements(name) for name in names]

  def fill(path: Path) -> None:
    say(f"installing the {name} environment in {path}")
    run(python, "-m", "venv", path)
    pip_install(path / "bin/python", *(f"--requirement={file}" for file in files))

  return cache.ensure(name, (python, [file.read_text() for file in files]), fill) / "bin/python"


def tools() -> Path:
  return venv("tools", USER_PYTHON, "tools")


def conda(name: str, *specs: str, platform: str = "") -> Path:
  """Returns a prefix that holds these conda-forge packages, by default for this machine."""

  def fill(path: Path) -> None:
    python = tools()
    say(f"installing {name} in {path}")
    downloads = cache.CACHE / "conda"
    with cache.locked(downloads):
      run(python, ROOT / "build/conda_install.py", path, downloads, platform, *specs)

  return cache.ensure(name, specs, fill)


def headers() -> Path:
  """Returns a directory with the include directories `xla_ffi` and `pybind11`."""
  pins = requirements("headers")

  def fill(path: Path) -> None:
    python = tools()
    say(f"installing headers in {path}")
    # Every wheel has the same headers, so name one that exists, whatever Python this is.
    wheel = ["--python-version=3.12", "--platform=manylinux_2_27_x86_64", "--only-binary=:all:"]
    wheel.append("--ignore-requires-python")
    with tempfile.TemporaryDirectory() as site:
      pip_install(python, *wheel, "--no-deps", "--no-compile", "--target", site, "-r", pins)
      shutil.copytree(Path(site, "jaxlib/include/xla/ffi"), path / "xla_ffi/xla/ffi")
      shutil.copytree(Path(site, "pybind11/include"), path / "pybind11")

  return cache.ensure("headers", pins.read_text(), fill)


def is_python_version(name: str) -> bool:
  """Such as 3.12, or 3.14t for a free-threaded one."""
  return re.fullmatch(r"3\.\d+t?", name) is not None


def python_specs(version: str) -> list[str]:
  number = version.removesuffix("t")
  return [f"python={number}", *["python-freethreading"] * (number != version)]


def find_python(name: str) -> Path:
  """Returns the Python that a command or path names, or conda-forge's of a version such as 3.12."""
  if is_python_version(name):
    return conda("python", *python_specs(name)) / "bin/python"
  return Path(shutil.which(name) or sys.exit(f"There is no Python called {name!r}.")).resolve()


def development_python() -> Path:
  """Returns a Python recent enough for the newest JAX."""
  return USER_PYTHON if sys.version_info >= (3, 12) else find_python("3.12")


def testing(jax: str) -> Path:
  """Returns the Python that runs the tests on the "newest", "oldest" or "rocm6" JAX."""
  libraries = ["libraries"] if jax == "newest" else []
  return venv(f"jax-{jax}", development_python(), f"jax_{jax}", "test", *libraries)


def deviceless() -> Path:
  """Returns a Python for tests, whose JAX can compile for an NVIDIA GPU without one."""
  return venv("vendor", development_python(), "test", "deviceless")


def benchmarking(args: list[str]) -> Path:
  """Returns the Python for the benchmark that has these arguments."""
  # Brax needs an older MuJoCo than the tests' MJX. `regions everyday/brax` comes here too.
  if any(arg.startswith("everyday") for arg in args):
    return venv("everyday", development_python(), "jax_newest", "everyday")
  if args[:1] == ["launches"]:
    return deviceless()
  if args[:1] == ["peers"]:  # Numba needs an older NumPy.
    return venv("peers", development_python(), "jax_newest", "peers")
  peers = ("mkl", "fftw", "jaxdecomp")
  return venv("bench", development_python(), "jax_newest", "plot", "libraries", *peers)


def linting() -> Path:
  """Returns a Python with the linters and all that the sources import, for mypy to read."""
  return venv("lint", development_python(), "lint", "jax_newest", "plot", "tools")
