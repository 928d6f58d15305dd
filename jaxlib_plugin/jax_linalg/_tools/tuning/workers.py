"""Runs the measurements in other processes.

They compile side by side, which takes most of the time. And a series that hangs or crashes is lost
alone, since its process is simply replaced.
"""

import dataclasses
import functools
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

from jax_linalg._routing import machines
from jax_linalg._routing.table import Table
from jax_linalg._tools.supervisor import Child, Failed, share_out
from jax_linalg._tools.tuning.series import Series
from jax_linalg.ops import Machine

_COMMAND = (sys.executable, "-m", "jax_linalg._tools.tuning.worker")
_PATIENCE_SECONDS = 180  # For a worker to start, or to measure one series.
_ENVIRONMENT = {
  "JAX_LINALG_FORCE": "",
  "JAX_LINALG_SKIP": "",
  "JAX_ENABLE_X64": "1",
  "JAX_ENABLE_COMPILATION_CACHE": "0",
  "OPENBLAS_NUM_THREADS": "1",
  "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}

Outcome = tuple[Series, Table | str]  # A string says why there is no table.


def default_machine() -> Machine:
  """That of JAX's default device, which this process must not take for itself. Raises `Failed`."""
  with _start_worker([os.devnull]) as worker:
    return Machine(**_receive(worker, "machine", deadline=math.inf))


def measure_all(
  series: Sequence[Series], machine: Machine, jobs: int, deadline: float
) -> Iterator[Outcome]:
  """Each outcome as it comes. There is none for a series that nobody began by the deadline."""
  cores = machines.usable_cores()[: min(jobs, len(series))]
  with tempfile.NamedTemporaryFile() as lock:
    arguments = [[lock.name] if machine.is_gpu else [lock.name, str(core)] for core in cores]
    workers = [functools.partial(_measure_each, each, machine, deadline) for each in arguments]
    yield from share_out(series, workers, deadline)


def _measure_each(
  arguments: Sequence[str], machine: Machine, deadline: float, waiting: Iterator[Series]
) -> Iterator[Outcome]:
  """Keeps one worker busy, and replaces it whenever it fails."""
  while True:
    with _start_worker(arguments) as worker:
      if not _is_ready(worker, machine, deadline):
        return  # The other workers do its share.
      for series in waiting:
        worker.send(json.dumps(dataclasses.asdict(series)))
        try:
          yield series, Table.from_json(_receive(worker, "table", deadline))
        except Failed as reason:
          yield series, str(reason)
          break
      else:
        return


def _is_ready(worker: Child, machine: Machine, deadline: float) -> bool:
  """Whether it has started on that machine. JAX takes the CPU if the GPU has no room for it."""
  try:
    return Machine(**_receive(worker, "machine", deadline)).is_like(machine)
  except Failed:
    return False


def _start_worker(arguments: Sequence[str]) -> Child:
  return Child([*_COMMAND, *arguments], _ENVIRONMENT, answers=True)


def _receive(worker: Child, field: str, deadline: float) -> Any:
  answer = json.loads(worker.receive(min(deadline, time.monotonic() + _PATIENCE_SECONDS)))
  if "error" in answer:
    raise Failed(answer["error"].partition("\n")[0])
  return answer[field]
