"""Tells an exception that interrupted our code from one that our code caused.

The type cannot tell, since a signal handler or another thread may raise any.
"""

import functools
import inspect
import signal
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

# Faults that often come without a message.
_TERSE_FAULTS = (AssertionError, NotImplementedError, StopIteration)
_SIGNALS = tuple(signal.valid_signals())

# Those of earlier handlers are kept, since a handler may remove itself before it raises.
_code_of_handlers: set[CodeType] = set()


def is_interruption(error: BaseException) -> bool:
  """Whether the exception comes from outside: from a signal handler, another thread or Ctrl-C."""
  if not isinstance(error, Exception) or isinstance(error, TimeoutError):
    return True
  # Another thread can throw in only a class, so its exception has no message.
  if not error.args and not isinstance(error, _TERSE_FAULTS):
    return True
  note_signal_handlers()
  frames = traceback.walk_tb(error.__traceback__)
  return any(frame.f_code in _code_of_handlers for frame, _ in frames)


def note_signal_handlers() -> None:
  """Remembers the handlers that are installed now."""
  handlers = filter(callable, map(signal.getsignal, _SIGNALS))
  _code_of_handlers.update(filter(None, map(_code_of, handlers)))


def _code_of(handler: Callable[..., Any]) -> CodeType | None:
  """What Python runs first when the handler is called, unless that is written in C."""
  if isinstance(handler, functools.partial):
    return _code_of(handler.func)
  function = handler if inspect.isroutine(handler) else type(handler).__call__
  return getattr(function, "__code__", None)
