"""Tells whether a program would gain from generated kernels, on a GPU where they are still off."""

from collections.abc import Callable
from typing import Any

from jax_linalg._explain import wording
from jax_linalg._lowering.recorder import Recording
from jax_linalg._regions.costs.gpu import hopeful_table, table_entry
from jax_linalg._regions.targets import target_of
from jax_linalg._routing import tables_in_use


def note_on_generated_kernels(trace_again: Callable[[], Any], platform: str) -> str | None:
  """It lowers the program once more, as if `tune` had found that they always win."""
  target = target_of(platform)
  if target.has_measured_machine_code() or not target.processor:
    return None
  with tables_in_use.on_trial(hopeful_table(target.machine)):
    regions = [x.equation.params["region"] for x in Recording(trace_again(), platform).regions]
  entries = [table_entry(x.stretch, is_generated=True) for x in regions if x.compiled.layout]
  if not (launches := sum(entry.launches for entry in entries if entry)):
    return None
  return (
    f"This program would probably gain from {wording.count_of(len(entries), 'generated kernel')},"
    f" in place of about {launches:,} launches. Run `python -m jax_linalg tune region` to check and"
    ' time such kernels on this card, or try them now within `jax_linalg.forced("region")`.'
  )
