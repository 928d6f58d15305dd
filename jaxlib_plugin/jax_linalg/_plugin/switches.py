"""Turning the plugin, or some of its ops, off."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jax_linalg._plugin import failure, platforms
from jax_linalg.ops import OPS

_ALL = "all"
FEATURES = ("fusion", "region")  # They are switched like ops.


def disabled(*ops: str) -> contextlib._GeneratorContextManager[None]:
  """Leaves the named ops, or all of them, to stock JAX within a `with` block.

  It works on functions that are already jitted, inside traced code, and as a decorator. It holds
  for the current thread, and nested blocks add up.

  Args:
    *ops: names of primitives, such as "lu" or "qr". `explain` shows those that a function uses.
      "fusion" stands for `jax_linalg.fusion`, and "region" for running many calls as one kernel.

  Example:
    >>> with jax_linalg.disabled("lu"):
    ...   x = jnp.linalg.solve(jnp.eye(3), jnp.ones(3))
  """
  # Checked here and not on entry, where a bare `@disabled` would never get.
  if any(map(callable, ops)):
    raise TypeError("as a decorator, write @jax_linalg.disabled() with parentheses")
  if unknown := unknown_names(ops):
    raise ValueError(unknown)
  return _marking(ops or (_ALL,))


@contextlib.contextmanager
def _marking(ops: Iterable[str]) -> Iterator[None]:
  if not platforms.loaded:
    yield
    return
  from jax_linalg import _jax

  with _jax.marking({_mark(name): "true" for name in ops}):
    yield


def reason_off(op: str, marks: Mapping[str, Any]) -> str | None:
  """Why the op or feature is off for an equation with these marks, if it is."""
  return failure.reason_failed(op) or reason_switched_off(op, marks)


def reason_switched_off(op: str, marks: Mapping[str, Any]) -> str | None:
  if op in skipped_in_environment():
    return "turned off by JAX_LINALG_SKIP"
  if _mark(op) in marks or _mark(_ALL) in marks:
    return "turned off by jax_linalg.disabled()"
  return None


def off_in_environment() -> bool:
  return os.environ.get("JAX_LINALG", "").strip().lower() in ("0", "false", "no", "off")


@functools.cache  # Read once: JAX's caches would not notice a change.
def skipped_in_environment() -> frozenset[str]:
  return frozenset(os.environ.get("JAX_LINALG_SKIP", "").replace(",", " ").lower().split())


def unknown_names(names: Iterable[str]) -> str | None:
  """A complaint about the names that are neither ops nor features, if there are any."""
  unknown = sorted(repr(name) for name in names if name not in (*OPS, *FEATURES))
  if not unknown:
    return None
  return (
    f"no op is called {', '.join(unknown)}; the ops are {', '.join(OPS)},"
    f" and the features {' and '.join(FEATURES)}"
  )


def _mark(op: str) -> str:
  return f"jax_linalg_skip_{op}"
