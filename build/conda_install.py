"""Installs conda-forge packages with no conda: conda_install.py PREFIX DOWNLOADS PLATFORM SPEC...

An empty PLATFORM stands for this machine's.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, downloads: Path, name: str, specs: list[str]) -> None:
  platform = rattler.Platform(name) if name else rattler.Platform.current()
  records = await rattler.solve(
    ["conda-forge"],
    specs,
    gateway=rattler.Gateway(cache_dir=downloads / "index"),
    platforms=[platform, "noarch"],
    virtual_packages=rattler.VirtualPackage.detect(),
  )
  await rattler.install(
    records, prefix, cache_dir=downloads / "packages", platform=platform, show_progress=False
  )


if __name__ == "__main__":
  asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))
  os._exit(0)  # One of rattler's threads may still call into Python, and crash as that shuts down.
