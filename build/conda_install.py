"""Installs conda-forge packages with no conda: conda_install.py PREFIX DOWNLOADS SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, downloads: Path, specs: list[str]) -> None:
  records = await rattler.solve(
    ["conda-forge"],
    specs,
    gateway=rattler.Gateway(cache_dir=downloads / "index"),
    virtual_packages=rattler.VirtualPackage.detect(),
  )
  await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
  asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
  os._exit(0)  # One of rattler's threads may still call into Python, and crash as that shuts down.
