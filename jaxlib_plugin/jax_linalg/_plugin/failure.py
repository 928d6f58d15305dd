"""Stepping aside when something goes wrong: one part turns off, and JAX does its work as stock.

A part is a platform, an op, a feature such as "fusion", or "all".
"""

import contextlib
import warnings
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, overload

import jax

from jax_linalg._plugin.interruptions import is_interruption, note_signal_handlers

_T = TypeVar("_T")

# For each part that is off, the reason.
problems: dict[str, str] = {}
_causes_warned_of: set[Hashable] = set()

# These say nothing about the plugin. FloatingPointError is how `jax_debug_nans` reports.
_NEVER_OURS = (FloatingPointError, MemoryError, RecursionError)


@overload
def contain(part: str, action: Callable[[], _T]) -> _T | None: ...
@overload
def contain(part: str, action: Callable[[], _T], fallback: Callable[[], _T]) -> _T: ...
def contain(
  part: str, action: Callable[[], Any], fallback: Callable[[], Any] = lambda: None
) -> Any:
  """`action()`, or `fallback()` if the part is off or fails, as it may on a JAX we have not seen.

  A failure turns the part off for good, with a warning. Two kinds of exception belong to the
  program, and reach it with the part still on: an interruption, and one from the fallback.
  """
  if reason_failed(part):
    return fallback()
  note_signal_handlers()
  try:
    return action()
  except Exception as error:
    if not is_ours(error):
      raise
    result = fallback()
    _give_up(part, f"it does not work with jax {jax.__version__} ({describe(error)})")
    return result


def reason_failed(part: str) -> str | None:
  return problems.get("all") or problems.get(part)


def is_ours(error: Exception) -> bool:
  """Whether the code that raised the error is to blame for it."""
  return not isinstance(error, _NEVER_OURS) and not is_interruption(error)


def reraise_interruption(error: Exception) -> None:
  """For an `except` clause that expects one type, which a signal handler may raise as well."""
  if is_interruption(error):
    raise error


def _give_up(part: str, reason: str) -> None:
  is_news = reason not in problems.values()  # One fault in shared code turns off many ops.
  problems.setdefault(part, reason)
  if is_news:
    where = "" if part == "all" else f" for {part}"
    warn(f"jax-linalg is off{where}, and JAX runs as usual: {reason}")


def describe(error: Exception) -> str:
  return f"{type(error).__name__}: {error}"


def warn_once(cause: Hashable, message: str) -> None:
  """Warns unless it has already warned of this cause. Nothing is turned off."""
  if cause not in _causes_warned_of:
    _causes_warned_of.add(cause)
    warn(message)


def warn(message: str) -> None:
  # Under `-W error` the warning would abort the import, and JAX's start with it.
  try:
    warnings.warn(message, RuntimeWarning, stacklevel=1)
  except RuntimeWarning as warning:
    with contextlib.suppress(OSError, ValueError):  # The stream may be closed.
      warnings.showwarning(warning, RuntimeWarning, __file__, 0)
