"""Building for aarch64 on an x86-64 machine, and running the result there under qemu."""

import shlex
from pathlib import Path

from driver import cache, environments

MACHINE = "aarch64"
_TRIPLE = "aarch64-conda-linux-gnu"
_PLATFORM_TAGS = ("manylinux_2_28", "manylinux_2_27", "manylinux2014", "manylinux_2_17")


def _script(name: str, *command: str | Path) -> Path:
  """Returns a program that runs this command with its own arguments added."""
  text = f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'

  def fill(path: Path) -> None:
    (path / name).write_text(text)
    (path / name).chmod(0o755)

  return cache.ensure(f"arm-{name}", text, fill) / name


def _libraries() -> Path:
  """libstdc++, and the same old glibc as the pinned toolchain has for x86-64."""
  return environments.conda("arm", "gxx_impl_linux-aarch64=14.3", "sysroot_linux-aarch64=2.28")


def _sysroot() -> Path:
  return _libraries() / _TRIPLE / "sysroot"


def compiler(clang: Path) -> Path:
  """Returns a Clang that compiles for aarch64."""
  target = f"--target={_TRIPLE}", f"--sysroot={_sysroot()}", f"--gcc-toolchain={_libraries()}"
  return _script("clang", clang, "--no-default-config", *target)


def emulator() -> Path:
  """Returns a program that runs an aarch64 one."""
  qemu = environments.conda("qemu", "qemu-execve-aarch64=10.2.2") / "bin/qemu-execve-aarch64"
  libgcc = min(_libraries().rglob("libgcc_s.so.1"))  # Builds of the package differ in its place.
  libraries = f"LD_LIBRARY_PATH={libgcc.parent}"
  return _script("qemu", qemu, "-cpu", "neoverse-n1", "-L", _sysroot(), "-E", libraries)


def python(version: str) -> Path:
  """Returns a program that runs conda-forge's Python for aarch64, of a version such as 3.12."""
  specs = *environments.python_specs(version), "libstdcxx"
  prefix = environments.conda("arm-python", *specs, platform="linux-aarch64")
  return _script("python", emulator(), "-E", f"LD_LIBRARY_PATH={prefix}/lib", prefix / "bin/python")


def jax(version: str) -> Path:
  """Returns a directory for the PYTHONPATH of that Python, with the newest JAX."""
  requirements = environments.requirements("jax_newest")
  options = [f"--platform={tag}_{MACHINE}" for tag in _PLATFORM_TAGS]
  options += [f"--python-version={version}", "--only-binary=:all:", f"--requirement={requirements}"]

  def fill(path: Path) -> None:
    environments.pip_install(environments.testing("newest"), *options, f"--target={path}")

  return cache.ensure("arm-jax", (version, requirements.read_text()), fill)
