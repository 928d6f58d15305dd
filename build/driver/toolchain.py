"""Chooses Bazel and the C++ compiler: pinned ones from conda-forge, or the system's."""

import dataclasses
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig

from driver import arm, environments
from driver.process import ROOT, output

THIS_MACHINE = platform.machine().replace("arm64", arm.MACHINE)  # As Linux names it.

# An old glibc and a static libstdc++ make the wheel portable.
_LIBRARIES = ("gxx_linux-64=13.4", "sysroot_linux-64=2.28")
_COMPILER = ("clangxx=19.1.7", "compiler-rt=19.1.7", "lld=19.1.7", *_LIBRARIES)
_HIP_COMPILER = ("clangxx=21.1.8", "lld=21.1.8", *_LIBRARIES)  # Clang 19 does not know gfx950.


@dataclasses.dataclass(frozen=True)
class Toolchain:
  bazel: list[str]  # The command, with its start-up options.
  bazel_version: str
  platform_tag: str  # Where the binaries will run.
  bazelrc: list[str] = dataclasses.field(default_factory=list)
  env: dict[str, str] = dataclasses.field(default_factory=dict)


def _pinned(machine: str) -> Toolchain:
  version = (ROOT / ".bazelversion").read_text().strip()
  bazel = environments.conda("bazel", f"bazel={version}")
  compiler = environments.conda("compiler", *_COMPILER)
  clang = compiler / "bin/clang"
  (install_base,) = (bazel / "share/bazel/install").iterdir()
  return Toolchain(
    # conda's wrapper script splits arguments at spaces, so do its work here.
    bazel=[
      f"{bazel}/bin/bazel-real",
      f"--install_base={install_base}",
      f"--server_javabase={bazel}/lib/jvm",
    ],
    bazel_version=version,
    platform_tag=f"manylinux_2_28_{machine}",
    bazelrc=["build --config=pinned"],
    env={
      "CC": str(arm.compiler(clang) if machine == arm.MACHINE else clang),
      "BAZEL_LINKLIBS": "-l%:libstdc++.a:-lm",
    },
  )


def _system() -> Toolchain:
  bazel = shutil.which("bazel")
  if not bazel:
    sys.exit("This build needs Bazel 4.2 to 7 on PATH (Debian: apt install bazel-bootstrap).")
  try:
    env = {}
    banner = output(bazel, "--version")
  except subprocess.CalledProcessError:
    # Debian's wrapper lacks .bazelversion's release; this makes it use the one that it has.
    env = {"USE_BAZEL_VERSION": "latest"}
    banner = output(bazel, "--version", env=env)
  version = re.search(r"\d+(\.\d+)+", banner)
  return Toolchain(
    bazel=[bazel],
    bazel_version=version[0] if version else "0",  # Some distributions' builds do not say.
    platform_tag=_system_platform_tag(),
    bazelrc=["build --config=macos"] if sys.platform == "darwin" else [],
    env=env,
  )


def _system_platform_tag() -> str:
  if sys.platform == "darwin":  # Python's own tag may promise both kinds of processor.
    return f"macosx_14_0_{platform.machine()}"  # The version is that of .bazelrc.
  return re.sub(r"[-.]", "_", sysconfig.get_platform())


def _is_pinned() -> bool:
  """Whether JAX_LINALG_TOOLCHAIN names the pinned toolchain, or else this machine can have it."""
  can_pin = platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"
  choices = ["pinned", "system"] if can_pin else ["system"]
  choice = os.environ.get("JAX_LINALG_TOOLCHAIN") or choices[0]
  if choice not in choices:
    sys.exit(f"JAX_LINALG_TOOLCHAIN must be {' or '.join(choices)} here, not {choice!r}.")
  return choice == "pinned"


def find(machine: str) -> Toolchain:
  if _is_pinned():
    return _pinned(machine)
  if machine != THIS_MACHINE:
    sys.exit(f"Only the pinned toolchain, on x86-64 Linux, can build for {machine}.")
  return _system()


def hip_compiler() -> str:
  """The Clang for AMD's GPUs, or "" if that is the toolchain's own."""
  return f"{environments.conda('hip-compiler', *_HIP_COMPILER)}/bin/clang" if _is_pinned() else ""
