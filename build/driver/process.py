"""Runs the tools of the build."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Through these, the caller's packages or pip's build isolation would leak into our environments.
_HIDDEN = {"PYTHONPATH", "PYTHONHOME", "PIP_BUILD_TRACKER", "PIP_PREFIX", "PIP_TARGET", "PIP_USER"}


def say(message: str) -> None:
  print(f"build/run: {message}", file=sys.stderr, flush=True)


def _environment(env: Mapping[str, str] | None) -> dict[str, str]:
  inherited = {name: value for name, value in os.environ.items() if name not in _HIDDEN}
  return {**inherited, **(env or {})}


def output(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
  """Returns what a command prints; raises CalledProcessError if it fails."""
  return subprocess.check_output(
    command, env=_environment(env), cwd=ROOT, stderr=subprocess.PIPE, text=True
  )


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> None:
  """Runs a command, and exits with its status if it fails."""
  status = subprocess.call(command, env=_environment(env), cwd=cwd)
  if status:
    say(f"{command[0]} failed with status {status}")
    sys.exit(status)
