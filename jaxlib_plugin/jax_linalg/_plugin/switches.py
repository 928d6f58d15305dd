"""Turning parts of the plugin off, and forcing others on, by a block or by the environment.

A block puts *marks* on the equations that are traced within it. So the questions here are asked
about one equation, by passing its marks.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from jax_linalg._plugin import failure, platforms
from jax_linalg.ops import OPS

Marks = Mapping[str, Any]

_ALL = "all"
_SKIP_MARK, _FORCE_MARK = "jax_linalg_skip_", "jax_linalg_force_"  # A name follows each.
# The names that each switch takes besides those of the ops.
_OTHERS_TO_SKIP = ("fusion", "region", "machine_code")
_OTHERS_TO_FORCE = (_ALL, "region", "second_body")


def disabled(*ops: str) -> contextlib._GeneratorContextManager[None]:
  """Leaves the named ops, or all of them, to stock JAX within a `with` block.

  It works on functions that are already jitted, inside traced code, and as a decorator. It holds
  for the current thread, and nested blocks add up.

  Args:
    *ops: names of primitives, such as "lu" or "qr". `explain` shows those that a function uses.
      "fusion" stands for `jax_linalg.fusion`, and "region" for running many calls as one kernel.
      Without "machine_code", regions are interpreted.

  Example:
    >>> with jax_linalg.disabled("lu"):
    ...   x = jnp.linalg.solve(jnp.eye(3), jnp.ones(3))
  """
  _check_arguments("disabled", ops, _OTHERS_TO_SKIP)
  return _marking([_SKIP_MARK + name for name in ops or [_ALL]])


def forced(*names: str) -> contextlib._GeneratorContextManager[None]:
  """Gives the named ops, or all of them, their kernels within a `with` block, whatever the speed.

  It works on functions that are already jitted, inside traced code, and as a decorator. It holds
  for the current thread, and nested blocks add up. What is `disabled` stays off.

  Args:
    *names: names of ops, such as "lu" or "qr", or "all" for every op. "region" forms every region
      that can run, and "second_body" takes the second GPU kernel of each op that has one. "all"
      includes neither.

  Example:
    >>> with jax_linalg.forced("cholesky"):
    ...   factor = jnp.linalg.cholesky(jnp.eye(500))
  """
  _check_arguments("forced", names, _OTHERS_TO_FORCE)
  return _marking([_FORCE_MARK + name for name in names or [_ALL]])


def _check_arguments(function: str, names: Sequence[str], others: Sequence[str]) -> None:
  """Raises at the call, since a decorator without parentheses would never enter its block."""
  if any(map(callable, names)):
    raise TypeError(f"as a decorator, write @jax_linalg.{function}() with parentheses")
  if complaint := _complaint_about(names, others):
    raise ValueError(complaint)


@contextlib.contextmanager
def _marking(marks: Sequence[str]) -> Iterator[None]:
  if not platforms.loaded:  # JAX's internals may then be beyond our reach.
    yield
    return
  from jax_linalg import _jax

  with _jax.marking(dict.fromkeys(marks, "true")):
    yield


def reason_off(name: str, marks: Marks) -> str | None:
  """Why the op or feature is off for an equation with these marks, if it is."""
  return failure.reason_failed(name) or reason_switched_off(name, marks)


def reason_switched_off(name: str, marks: Marks) -> str | None:
  if name in skipped_in_environment():
    return "turned off by JAX_LINALG_SKIP"
  if _SKIP_MARK + name in marks or _SKIP_MARK + _ALL in marks:
    return "turned off by jax_linalg.disabled()"
  return None


def is_forced(name: str, marks: Marks) -> bool:
  """Whether an op, "region" or "second_body" is forced for an equation with these marks.

  What is off is never forced.
  """
  words = (name, _ALL) if name in OPS else (name,)
  in_environment = _forced_in_environment()
  is_asked_for = any(word in in_environment or _FORCE_MARK + word in marks for word in words)
  return is_asked_for and not reason_off(name, marks)


def off_in_environment() -> bool:
  return os.environ.get("JAX_LINALG", "").strip().lower() in ("0", "false", "no", "off")


@functools.cache  # Read once: JAX's caches would not notice a change.
def skipped_in_environment() -> frozenset[str]:
  return _names_in("JAX_LINALG_SKIP")


def _forced_in_environment() -> frozenset[str]:
  """Read each time, so that a change reaches the programs that are lowered after it."""
  return _names_in("JAX_LINALG_FORCE")


def _names_in(variable: str) -> frozenset[str]:
  return frozenset(os.environ.get(variable, "").replace(",", " ").lower().split())


def warn_of_unknown_names_in_environment() -> None:
  if complaint := _complaint_about(skipped_in_environment(), _OTHERS_TO_SKIP):
    failure.warn(f"jax-linalg ignores part of JAX_LINALG_SKIP: {complaint}")
  if complaint := _complaint_about(_forced_in_environment(), _OTHERS_TO_FORCE):
    failure.warn(f"jax-linalg ignores part of JAX_LINALG_FORCE: {complaint}")


def _complaint_about(names: Iterable[str], others: Sequence[str]) -> str | None:
  """Lists the names that are neither ops nor among `others`, if there are any."""
  unknown = sorted(repr(name) for name in names if name not in (*OPS, *others))
  if not unknown:
    return None
  return (
    f"no op is called {', '.join(unknown)}; the ops are {', '.join(OPS)},"
    f" and the other names are {', '.join(others)}"
  )
