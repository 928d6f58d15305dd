"""The PEP 517 backend: Bazel builds the wheel, and Hatchling the sdist."""

import sys
from pathlib import Path

from hatchling.build import build_sdist

from driver import package

__all__ = ["build_editable", "build_sdist", "build_wheel"]


def build_wheel(
  wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
  (wheel,) = package.build_wheels(Path(wheel_directory).resolve())
  return wheel.name


def build_editable(
  wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
  sys.exit(
    "jax-linalg has no editable install. Use `pip install .`, or `build/run python ARGS`,"
    " which rebuilds whatever has changed."
  )
