"""Follows a user's path: sdist, wheel, a clean environment, `python -m jax_linalg check`."""

import json
import sys
import tempfile
from pathlib import Path

from driver import environments
from driver.process import ROOT, output, run, say


def _check_tag(packager: Path, wheel: Path) -> None:
  """Exits unless the wheel runs on every glibc that its tag promises."""
  claimed = wheel.stem.split("-")[-1]
  if not claimed.startswith("manylinux"):
    return
  report = output(packager, "-m", "auditwheel", "show", "--json", wheel)
  audited = json.loads(report)["overall_tag"]
  say(f"the wheel is tagged {claimed}, and auditwheel finds it fit for {audited}")
  if not audited.startswith("manylinux_2_") or _glibc_minor(audited) > _glibc_minor(claimed):
    sys.exit("The wheel is less portable than its tag says.")


def _glibc_minor(tag: str) -> int:
  return int(tag.split("_")[2])


def check() -> None:
  packager = environments.venv("packaging", environments.USER_PYTHON, "packaging")
  with tempfile.TemporaryDirectory(prefix="jax-linalg-") as directory:
    scratch = Path(directory)
    # This makes the sdist, then the wheel from that sdist, as pip does.
    run(packager, "-m", "build", "--outdir", scratch, ROOT, cwd=scratch)
    (wheel,) = scratch.glob("*.whl")
    _check_tag(packager, wheel)
    run(packager, "-m", "twine", "check", "--strict", wheel, *scratch.glob("*.tar.gz"))

    python = scratch / "venv/bin/python"
    run(environments.USER_PYTHON, "-m", "venv", scratch / "venv")
    environments.pip_install(python, wheel)
    run(python, "-m", "jax_linalg", "check", cwd=scratch)
