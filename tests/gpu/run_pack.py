#!/usr/bin/env python3
"""Tests, tunes and measures each GPU wheel of this pack, with the JAX that is installed.

It installs nothing. Each part takes under ten minutes, and a failure does not stop the others.
Arguments after `--` go to each part, as tests/gpu/on_device.py describes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

PACK = Path(__file__).resolve().parent  # `build/run pack-gpu` copies this file there, as `run`.
sys.path.insert(0, str(PACK / "tests/gpu"))

import on_device  # noqa: E402


def gpu_wheels() -> dict[str, Path]:
  files = sorted(PACK.glob("wheels/jax_linalg_*.whl"), reverse=True)
  return {file.name.partition("-")[0].removeprefix("jax_linalg_"): file for file in files}


def unpack(gpu_wheel: Path, site: Path) -> None:
  (base,) = PACK.glob("wheels/jax_linalg-*.whl")
  if (tag := base.name.split("-")[2]) != "cp{}{}".format(*sys.version_info):
    sys.exit(f"This pack is for {tag}. Make one for this Python with `pack-gpu --python`.")
  for wheel in base, gpu_wheel, *PACK.glob("tools/*.whl"):
    with zipfile.ZipFile(wheel) as archive:
      archive.extractall(site)


def run_part(part: str, args: Sequence[str], site: Path, results: Path) -> bool:
  """Shows its output, and keeps that in `results`."""
  if part == "tune":
    args = ["--output", str(results / "tuned.json"), *args]
  env = os.environ | {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
    "PYTHONUNBUFFERED": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # The machine's own may not suit our pytest.
    "XDG_CACHE_HOME": str(site / "cache"),  # No tuned table: the shipped routes are on trial.
  }
  command = [sys.executable, on_device.__file__, part, *args]
  with (
    (results / f"{part}.log").open("wb", buffering=0) as log,
    subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
  ):
    for line in process.stdout:
      log.write(line)
      print(line.decode(errors="replace"), end="", flush=True)
  return process.returncode == 0


def parse(argv: Sequence[str], wheels: Sequence[str]) -> argparse.Namespace:
  known = [*on_device.PARTS, *on_device.OTHER_PARTS]
  parser = argparse.ArgumentParser(description=__doc__)
  add = parser.add_argument
  add("parts", nargs="*", metavar="PART", help=f"only these of {', '.join(known)}")
  add("--wheel", action="append", choices=wheels, help="only this one")
  add("--output", type=Path, default=PACK / "results", help="for the logs and the tuned tables")
  options = parser.parse_intermixed_args(argv)
  if unknown := [part for part in options.parts if part not in known]:
    parser.error(f"no part is called {', '.join(unknown)}; the parts are {', '.join(known)}")
  return options


def main(argv: list[str]) -> int:
  if not (wheels := gpu_wheels()):
    sys.exit("There is no GPU wheel here. `build/run pack-gpu` makes the pack that this runs.")
  ours = argv.index("--") if "--" in argv else len(argv)
  options, summary, has_failed = parse(argv[:ours], list(wheels)), [], False
  for name in options.wheel or wheels:
    results = options.output.resolve() / name
    results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as site:  # For one wheel, or the plugin would choose.
      unpack(wheels[name], Path(site))
      for part in options.parts or on_device.PARTS:
        print(f"\n=== {name} {part}", flush=True)
        start = time.monotonic()
        passed = run_part(part, argv[ours + 1 :], Path(site), results)
        has_failed |= not passed
        verdict = "passed" if passed else "FAILED"
        summary.append(f"{name:8}{part:22}{verdict:8}{time.monotonic() - start:4.0f} s")
  print(f"\n=== The logs are in {options.output}", *summary, sep="\n")
  return int(has_failed)


if __name__ == "__main__":
  sys.exit(main(sys.argv[1:]))
