"""Measures ops on JAX's default device, shows the progress, and stores the table."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import jax

from jax_linalg._plugin import platforms
from jax_linalg._routing import equations, speed, table_files
from jax_linalg._routing.table import Table
from jax_linalg._tools import supervisor
from jax_linalg._tools.tuning import changes, workers
from jax_linalg._tools.tuning.series import series_for
from jax_linalg.ops import OPS, Machine


def run(ops: Sequence[str], jobs: int, minutes: float, output: Path | None) -> int:
  """Tunes the named ops, or all. Returns the exit status."""
  deadline = time.monotonic() + 60 * minutes
  try:
    return _tune(
      set(ops or [*OPS, "region"]) - set(equations.ops_that_jax_lacks()), jobs, deadline, output
    )
  except (supervisor.Failed, OSError) as error:
    print(f"Cannot tune: {error}", file=sys.stderr)
    return 1


def _tune(ops: set[str], jobs: int, deadline: float, output: Path | None) -> int:
  machine = workers.default_machine()
  if not platforms.can_form_regions():
    ops = ops - {"region"}
  series = series_for(ops, machine)
  path = output or table_files.tuned_path()
  path.parent.mkdir(parents=True, exist_ok=True)  # Better to fail now than after measuring.
  stored = _usable_tables(path)
  base = _starting_table(stored.get(machine.vendor), machine, is_for_shipping=output is not None)
  before = [base, table_files.shipped_for(machine)]
  print(f"Measuring {machine} against stock JAX {jax.__version__}. Keep the machine idle.")

  measured, done = Table(machine, "empty"), 0
  outcomes = workers.measure_all(series, machine, jobs, deadline)
  for count, (one, outcome) in enumerate(outcomes, 1):
    if isinstance(outcome, str):
      print(f"[{count}/{len(series)}] {one} FAILED: {outcome}", flush=True)
      continue
    print(f"[{count}/{len(series)}] {one}", flush=True)
    done += 1
    measured = measured.overlaid_with(outcome)
    # After each series, so that an interruption keeps what is done.
    table_files.write(path, stored | {machine.vendor: base.overlaid_with(measured)})

  if lines := list(changes.describe(measured, before)):
    print("\nWhat changed:", *lines, sep="\n  ")
  else:
    print("\nNothing changed.")
  if done < len(series):
    print(f"\n{len(series) - done} of {len(series)} were not measured, and stay as they were.")
  if done:
    print(f"\nThe table is in {path}.")
  return 0 if done == len(series) else 1


def _usable_tables(path: Path) -> dict[str, Table]:
  try:
    return table_files.read(path)
  except table_files.Unusable:
    return {}


def _starting_table(stored: Table | None, machine: Machine, is_for_shipping: bool) -> Table:
  """What the file is to hold for the rows that are not measured now."""
  if stored and stored.machine.is_like(machine):
    return stored
  if is_for_shipping:  # A shipped table must be whole: no other fills its gaps.
    return speed.carried_over(table_files.shipped_for(machine), machine)
  return Table(machine, "empty")
