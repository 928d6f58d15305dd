"""Looks up how a GPU is to launch a kernel."""

from collections.abc import Sequence

from jax_linalg._routing.table import Launch, Table, points_of

_USUAL = Launch(size=0, thread_bytes=640, block_threads=64, body=1)


def launch_for(row: str, dtype: str, size: float, tables: Sequence[Table]) -> Launch:
  """From the first table that has the row: the launch for the next size up, or else its last."""
  for table in tables:
    if launches := points_of(table.launches, row, dtype):
      return next((launch for launch in launches if launch.size >= size), launches[-1])
  return _USUAL
