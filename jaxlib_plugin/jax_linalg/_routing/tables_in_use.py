"""Chooses between the user's tuned table and the shipped one."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from jax_linalg import _jax
from jax_linalg._plugin import failure
from jax_linalg._routing import table_files
from jax_linalg._routing.table import Table
from jax_linalg.ops import Machine

_on_trial = contextvars.ContextVar[Table | None]("on_trial", default=None)

# Why each tuned file that was passed over is of no use.
complaints: dict[Path, str] = {}


def tables_for(machine: Machine) -> Sequence[Table]:
  """The tables to look a row up in, by preference."""
  tables = _on_trial.get(), tuned_for(machine), table_files.shipped_for(machine)
  return [table for table in tables if table and table.machine.vendor == machine.vendor]


def tuned_for(machine: Machine) -> Table | None:
  # The other processes of a job may have another file, or none. An absent GPU has no model.
  if _jax.is_one_of_several_processes() or not machine.model:
    return None
  path = table_files.tuned_path()
  table = _read_once(path).get(machine.vendor)
  if table is None or table.machine.is_like(machine):
    return table
  _complain(path, f"is from another machine ({table.machine})")
  return None


@contextlib.contextmanager
def on_trial(table: Table) -> Iterator[None]:
  """Prefers this table for what the current thread lowers meanwhile."""
  token = _on_trial.set(table)
  try:
    yield
  finally:
    _on_trial.reset(token)


@functools.cache  # A program is lowered by one table throughout, even while `tune` runs.
def _read_once(path: Path) -> dict[str, Table]:
  try:
    return table_files.read(path)
  except table_files.Unusable as problem:
    _complain(path, str(problem))
    return {}


def _complain(path: Path, problem: str) -> None:
  complaints[path] = problem
  failure.warn_once(
    path,
    f"jax-linalg uses its shipped tables, since {path} {problem}."
    " Run `python -m jax_linalg tune`, or delete the file.",
  )
