"""Runs Bazel with everything that build/bazel/repositories.bzl expects."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from driver import cache, environments, toolchain
from driver.process import ROOT, run


def _bazelrc(tools: toolchain.Toolchain) -> Path:
  """Returns .bazelrc as adapted to this machine."""
  lines = (ROOT / ".bazelrc").read_text().splitlines()
  if int(tools.bazel_version.split(".")[0]) < 7:
    lines = [line for line in lines if not line.endswith("# Bazel 7+")]
  disk_cache = shlex.quote(str(cache.CACHE / "actions"))
  text = "\n".join([f"build --disk_cache={disk_cache}", *tools.bazelrc, *lines, ""])
  return cache.ensure("bazelrc", text, lambda path: (path / "rc").write_text(text)) / "rc"


def bazel(
  *args: str,
  python: Path,
  machine: str = toolchain.THIS_MACHINE,
  env: Mapping[str, str] | None = None,
) -> None:
  """Runs `bazel ARGS`, building for that kind of processor, and modules for `python`."""
  tools = toolchain.find(machine)
  run(
    *tools.bazel,
    "--noworkspace_rc",
    f"--bazelrc={_bazelrc(tools)}",
    f"--output_user_root={cache.CACHE / 'output'}",
    *args,
    env={
      "JL_HEADERS": str(environments.headers()),
      "JL_MACHINE": machine,
      "JL_PLATFORM_TAG": tools.platform_tag,
      "JL_PYTHON": str(python),
      "JL_TOOLS_PYTHON": str(environments.tools()),
      **tools.env,
      **(env or {}),
    },
  )


def bazel_with_tests(*args: str, env: Mapping[str, str] | None = None) -> None:
  """Runs `bazel ARGS` with the environments of the Python tests installed."""
  pythons = {
    f"JL_{jax.upper()}_JAX": str(environments.testing(jax)) for jax in ("newest", "oldest", "rocm6")
  }
  bazel(*args, python=environments.development_python(), env={**pythons, **(env or {})})
