"""JAX_LINALG_FORCE, which takes an op's kernel wherever it can run, whatever its speed."""

import os

ALL = "all"
_SECOND_BODY = "second_body"


def _words() -> set[str]:
  """Read for each lowering, so a change reaches the programs that are lowered after it."""
  return set(os.environ.get("JAX_LINALG_FORCE", "").replace(",", " ").lower().split())


def forced_names() -> set[str]:
  return _words() - {_SECOND_BODY}


def wants_second_bodies() -> bool:
  """Whether the calls that a GPU's kernels serve are to take the second body, if there is one."""
  return _SECOND_BODY in _words()


def is_forced(name: str) -> bool:
  return not forced_names().isdisjoint((name, ALL))
