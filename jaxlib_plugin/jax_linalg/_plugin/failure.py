"""Stepping aside when something goes wrong: one warning, and JAX carries on as stock."""

import contextlib
import warnings
from collections.abc import Iterator

import jax

from jax_linalg._plugin import platforms


@contextlib.contextmanager
def contained() -> Iterator[None]:
  """Turns the plugin off for good if the block fails, as it may on a JAX that we have not seen."""
  try:
    yield
  except (MemoryError, RecursionError):
    raise  # These say nothing about the plugin.
  except Exception as error:
    give_up("all", f"it does not work with jax {jax.__version__} ({describe(error)})")


def give_up(scope: str, reason: str) -> None:
  """Leaves a platform, or "all", to stock JAX."""
  if scope not in platforms.problems:
    platforms.problems[scope] = reason
    where = "" if scope == "all" else f" on {scope}"
    warn(f"jax-linalg is off{where}, and JAX runs as usual: {reason}")


def describe(error: Exception) -> str:
  return f"{type(error).__name__}: {error}"


def warn(message: str) -> None:
  # Under `-W error` the warning would abort the import, and JAX's start with it.
  try:
    warnings.warn(message, RuntimeWarning, stacklevel=1)
  except RuntimeWarning as warning:
    with contextlib.suppress(Exception):
      warnings.showwarning(warning, RuntimeWarning, __file__, 0)
