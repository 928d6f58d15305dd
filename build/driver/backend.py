"""The PEP 517 backend: Bazel builds the wheel, and Hatchling the sdist."""

import sys
from collections.abc import Mapping
from pathlib import Path

from hatchling.build import build_sdist

from driver import package
from driver.process import say

__all__ = ["build_editable", "build_sdist", "build_wheel"]


def build_wheel(
  wheel_directory: str,
  config_settings: Mapping[str, object] | None = None,
  metadata_directory: object = None,
) -> str:
  """Builds for this processor, unless the setting `isa` is "all"."""
  say("compiling the kernels, which takes a few minutes the first time")
  wants_all = (config_settings or {}).get("isa") == "all"
  directory = Path(wheel_directory).resolve()
  (wheel,) = package.build_wheels(directory, is_for_this_processor=not wants_all)
  return wheel.name


def build_editable(
  wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
  sys.exit(
    "jax-linalg has no editable install. Use `pip install .`, or `build/run python ARGS`,"
    " which rebuilds whatever has changed."
  )
