"""Packs the project in this directory.

Usage: make_wheel.py OUTPUT_DIRECTORY TAG GPU_PLATFORM FILE=PATH_IN_WHEEL...

With an empty GPU_PLATFORM, the wheel is jax-linalg itself.
"""

import os
import sys
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.wheel import WheelBuilder


def _gpu_config(platform: str) -> dict[str, Any]:
  """Returns pyproject.toml as it would read for a GPU wheel."""
  config = tomllib.loads(Path("pyproject.toml").read_text())
  project = config["project"]
  name, version = project["name"], WheelBuilder(os.getcwd()).metadata.version
  vendor = "NVIDIA CUDA" if platform.startswith("cuda") else "AMD ROCm"
  project["name"] = f"{name}-{platform}"
  project["description"] = f"The kernels of {name} for {vendor}"
  project["dependencies"] = [f"{name}=={version}"]
  project["classifiers"].remove("Typing :: Typed")
  project["classifiers"].append("Environment :: GPU")
  del project["optional-dependencies"]
  del project["entry-points"]  # JAX finds the main package, and that finds this one.
  return config


def make_wheel(directory: str, tag: str, gpu_platform: str, files: dict[str, str]) -> None:
  class BinaryWheelBuilder(WheelBuilder):
    def get_default_build_data(self) -> dict[str, Any]:
      return super().get_default_build_data() | {"tag": tag, "pure_python": False}

    def set_build_data_defaults(self, build_data: dict[str, Any]) -> None:
      super().set_build_data_defaults(build_data)
      build_data["force_include"].update(files)

  config = _gpu_config(gpu_platform) if gpu_platform else None
  builder = BinaryWheelBuilder(os.getcwd(), config=config)
  list(builder.build(directory=directory, versions=["standard"]))


if __name__ == "__main__":
  directory, tag, gpu_platform, *files = sys.argv[1:]
  make_wheel(os.path.abspath(directory), tag, gpu_platform, dict(file.split("=") for file in files))
