"""Formatters, linters and the type checker."""

import platform
import sys
from pathlib import Path

from driver import environments
from driver.process import ROOT, run, say

_DIRECTORIES = ("benchmarks", "build", "jaxlib_plugin", "kernels", "tests")


def _files(*patterns: str) -> list[Path]:
  found = [file for pattern in patterns for file in ROOT.glob(pattern)]
  for directory in _DIRECTORIES:
    found += [file for pattern in patterns for file in (ROOT / directory).rglob(pattern)]
  return sorted(file.relative_to(ROOT) for file in found)


def lint(fix: bool) -> None:
  """Runs every check, even after one has failed."""
  tools = environments.linting().parent
  checks: list[list[str | Path]] = [
    [tools / "ruff", "check", *(["--fix"] if fix else [])],
    [tools / "ruff", "format", *([] if fix else ["--diff"])],
    [tools / "mypy"],
    [
      tools / "clang-format",
      *(["-i"] if fix else ["--dry-run", "--Werror"]),
      *_files("*.h", "*.cc"),
    ],
  ]
  if platform.machine() == "x86_64":
    buildifier = environments.conda("buildifier", "buildifier=8.5.1") / "bin/buildifier"
    starlark = _files("WORKSPACE", "*.bazel", "*.bzl")
    checks.append([buildifier, "-mode=fix" if fix else "-mode=check", *starlark])
  else:
    say("skipping buildifier, which is pinned for x86-64 only")

  failures = 0
  for check in checks:
    try:
      run(*check)
    except SystemExit:
      failures += 1
  if failures:
    sys.exit(f"{failures} of {len(checks)} checks failed; `build/run lint --fix` mends formatting.")
