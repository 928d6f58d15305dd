"""Directories in the user's cache that are filled once and shared by all checkouts."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("JAX_LINALG_CACHE") or _USER_CACHE / "jax-linalg").resolve()


def entry(name: str, recipe: object) -> Path:
  """Returns the path for `name`; it changes whenever `recipe` does."""
  return CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
  """Keeps other processes from `path`. The lock ends with its process, however that ends."""
  locks = CACHE / "locks"
  locks.mkdir(parents=True, exist_ok=True)
  with open(locks / path.name, "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    yield


def ensure(name: str, recipe: object, fill: Callable[[Path], object]) -> Path:
  """Returns the directory that `fill` makes from `recipe`, calling it only if needed.

  Environments cannot be moved, so each is filled in place and then marked as complete.
  """
  path = entry(name, recipe)
  with locked(path):
    if not (path / ".complete").exists():
      shutil.rmtree(path, ignore_errors=True)
      path.mkdir()
      fill(path)
      (path / ".complete").touch()
    path.touch()  # The time of last use, for `prune`.
  return path


def prune(name: str, unused_days: float) -> None:
  """Deletes the entries for `name` that have not been asked for lately."""
  for path in CACHE.glob(f"{name}-*"):
    with contextlib.suppress(FileNotFoundError):  # Another process pruned it first.
      if time.time() - path.stat().st_mtime > unused_days * 24 * 3600:
        (path / ".complete").unlink(missing_ok=True)
        shutil.rmtree(path)
