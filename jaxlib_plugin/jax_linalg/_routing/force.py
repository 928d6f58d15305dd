"""JAX_LINALG_FORCE, which takes an op's kernel wherever it can run, whatever its speed."""

import os

ALL = "all"


def forced_names() -> set[str]:
  """Read for each lowering, so a change reaches the programs that are lowered after it."""
  return set(os.environ.get("JAX_LINALG_FORCE", "").replace(",", " ").lower().split())


def is_forced(name: str) -> bool:
  return not forced_names().isdisjoint((name, ALL))
