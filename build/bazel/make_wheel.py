"""Packs the project in this directory: make_wheel.py OUTPUT_DIRECTORY TAG FILE=PATH_IN_WHEEL..."""

import os
import sys
from typing import Any

from hatchling.builders.wheel import WheelBuilder


def make_wheel(directory: str, tag: str, files: dict[str, str]) -> None:
  class BinaryWheelBuilder(WheelBuilder):
    def get_default_build_data(self) -> dict[str, Any]:
      return super().get_default_build_data() | {"tag": tag, "pure_python": False}

    def set_build_data_defaults(self, build_data: dict[str, Any]) -> None:
      super().set_build_data_defaults(build_data)
      build_data["force_include"].update(files)

  list(BinaryWheelBuilder(os.getcwd()).build(directory=directory, versions=["standard"]))


if __name__ == "__main__":
  directory, tag, *files = sys.argv[1:]
  make_wheel(os.path.abspath(directory), tag, dict(file.split("=") for file in files))
