"""Stepping aside when something goes wrong: one part turns off, and JAX does its work as stock.

A part is a platform, an op, a feature such as "fusion", or "all".
"""

import contextlib
import inspect
import traceback
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar, overload

import jax

_T = TypeVar("_T")

# Why each part that is off is so.
problems: dict[str, str] = {}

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

  A failure turns the part off for good, with a warning. Two kinds of exception are the program's
  own, and reach it with the part still on: one that interrupted the action from outside, and one
  from the fallback. To tell the first kind, an action that raises is run a second time.
  """
  if reason_failed(part):
    return fallback()
  try:
    return action()
  except Exception as error:
    if not is_ours(error, action):
      raise
    result = fallback()
    _give_up(part, f"it does not work with jax {jax.__version__} ({describe(error)})")
    return result


def reason_failed(part: str) -> str | None:
  return problems.get("all") or problems.get(part)


def is_ours(error: Exception, action: Callable[[], object]) -> bool:
  """Whether the action is to blame for the error that it raised.

  The type cannot tell, since a signal handler or another thread may raise any. But our faults
  repeat, and an interruption does not.
  """
  if isinstance(error, _NEVER_OURS) or _is_interruption(error):
    return False
  try:
    action()
  except Exception as again:
    reraise_interruption(again)
    return True
  return False


def reraise_interruption(error: Exception) -> None:
  """For an `except` clause that expects one type, which a signal handler may raise as well."""
  if _is_interruption(error):
    raise error


def _is_interruption(error: Exception) -> bool:
  frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
  return isinstance(error, TimeoutError) or any(map(_is_handler, frames))


def _is_handler(frame: FrameType) -> bool:
  """Python passes a signal handler, or a debugger's hook, the frame that it interrupts."""
  names, rest, _, values = inspect.getargvalues(frame)
  arguments = [values.get(name) for name in names]
  if rest and isinstance(values.get(rest), tuple):
    arguments += values[rest]
  return any(isinstance(x, FrameType) and x is frame.f_back for x in arguments)


def _give_up(part: str, reason: str) -> None:
  is_news = reason not in problems.values()  # What many ops share fails for each of them.
  problems.setdefault(part, reason)
  if is_news:
    where = "" if part == "all" else f" for {part}"
    warn(f"jax-linalg is off{where}, and JAX runs as usual: {reason}")


def describe(error: Exception) -> str:
  return f"{type(error).__name__}: {error}"


def warn(message: str) -> None:
  # Under `-W error` the warning would abort the import, and JAX's start with it.
  try:
    warnings.warn(message, RuntimeWarning, stacklevel=1)
  except RuntimeWarning as warning:
    with contextlib.suppress(OSError, ValueError):  # The stream may be closed.
      warnings.showwarning(warning, RuntimeWarning, __file__, 0)
