"""The vendors' tools that GPU wheels are built with: the user's own, or conda-forge's."""

import os
import platform
import sys
from collections.abc import Iterable
from pathlib import Path

from driver import arm, environments, toolchain

PLATFORMS = ("cuda12", "cuda13", "rocm60", "rocm7")

# The versions of the tools and of the runtime library.
_CUDA = {"cuda12": ("12.9.86", "12.9.79"), "cuda13": ("13.0.88", "13.0.96")}


def _toolkit(name: str, *specs: str) -> Path:
  variable = f"JAX_LINALG_{name.upper()}"
  if directory := os.environ.get(variable):
    if not Path(directory).is_dir():
      sys.exit(f"{variable} is {directory!r}, which is not a directory.")
    return Path(directory).resolve()
  if platform.machine() != "x86_64":
    sys.exit(f"Set {variable} to your toolkit's directory: the pinned one is for x86-64.")
  return environments.conda(name, *specs)


def _cuda(name: str, machine: str) -> Path:
  tools, runtime = _CUDA[name]
  target = "linux-aarch64" if machine == arm.MACHINE else "linux-64"
  return _toolkit(
    name,
    f"cuda-nvcc-tools={tools}",
    f"cuda-crt-dev_{target}={tools}",
    f"cuda-cudart-dev_{target}={runtime}",
    f"cuda-cudart-static_{target}={runtime}",
  )


def _rocm() -> Path:
  """Clang compiles HIP unaided, and only the tool that bundles its code objects is missing."""
  return _toolkit("rocm", "clang-tools=21.1.8")  # An older one would mislabel gfx950.


def toolkits(platforms: Iterable[str], machine: str = toolchain.THIS_MACHINE) -> dict[str, str]:
  """Installs what these platforms need, and returns the variables that show it to Bazel."""
  env = {}
  for name in platforms:
    if name.startswith("cuda"):
      env[f"JL_{name.upper()}"] = str(_cuda(name, machine))
    elif name.startswith("rocm"):
      if machine != "x86_64":
        sys.exit(f"ROCm is for x86-64, and not for {machine}.")
      env["JL_ROCM"] = str(_rocm())
      env["JL_HIP_COMPILER"] = toolchain.hip_compiler()
  return env


def test_tools() -> dict[str, str]:
  """Installs all that //tests:vendors needs, and returns the variables that show it to Bazel."""
  return {
    **toolkits(PLATFORMS),
    # The oldest runtime that the rocm60 wheel supports.
    "JL_HIP_RUNTIME": str(environments.conda("hip-runtime", "hip-runtime-amd=6.0.2") / "lib"),
    "JL_VENDOR_JAX": str(environments.deviceless()),
  }
