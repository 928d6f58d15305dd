"""Runs the measurements in other processes.

They compile side by side, which takes most of the time. And a series that hangs or crashes is lost
alone, since its process is simply replaced.
"""

import contextlib
import dataclasses
import json
import os
import queue
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from jax_linalg._routing import machines
from jax_linalg._routing.table import Table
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


class Failed(Exception):
  """A worker has ended, or has been ended."""


class _Worker:
  def __init__(self, arguments: Sequence[str]):
    self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
    self._process = subprocess.Popen(
      [*_COMMAND, *arguments],
      stdin=subprocess.PIPE,
      stdout=subprocess.PIPE,
      stderr=self._log,
      env=os.environ | _ENVIRONMENT,
      text=True,
    )

  def send(self, series: Series) -> None:
    with contextlib.suppress(BrokenPipeError):  # `receive` will tell why.
      print(json.dumps(dataclasses.asdict(series)), file=self._process.stdin, flush=True)

  def receive(self, field: str, deadline: float) -> Any:
    assert self._process.stdout
    seconds = min(max(deadline - time.monotonic(), 0), _PATIENCE_SECONDS)
    if not select.select([self._process.stdout], [], [], seconds)[0]:
      raise Failed("it ran out of time")
    if not (line := self._process.stdout.readline()):
      self._log.seek(0)
      raise Failed(" ".join(["its process ended.", *self._log.read().splitlines()[-1:]]))
    answer = json.loads(line)
    if "error" in answer:
      raise Failed(answer["error"].partition("\n")[0])
    return answer[field]

  def close(self) -> None:
    self._process.kill()
    with contextlib.suppress(BrokenPipeError):
      self._process.communicate()
    self._log.close()


def default_machine() -> Machine:
  """That of JAX's default device, which this process must not take for itself."""
  with contextlib.closing(_Worker([os.devnull])) as worker:
    return Machine(**worker.receive("machine", deadline=time.monotonic() + _PATIENCE_SECONDS))


def measure_all(
  series: Sequence[Series], machine: Machine, jobs: int, deadline: float
) -> Iterator[Outcome]:
  """Each outcome as it comes. There is none for a series that nobody began by the deadline."""
  waiting, outcomes = queue.SimpleQueue[Series](), queue.SimpleQueue[Outcome | None]()
  for one in series:
    waiting.put(one)

  def serve(arguments: Sequence[str]) -> None:
    try:
      while not waiting.empty() and time.monotonic() < deadline:
        with contextlib.closing(_Worker(arguments)) as worker:
          if not Machine(**worker.receive("machine", deadline)).is_like(machine):
            return  # JAX has fallen back to the CPU, since the GPU has no room for another.
          _keep_busy(worker, waiting, outcomes, deadline)
    except Failed:
      pass  # It cannot even start, so the others do its share.
    finally:
      outcomes.put(None)

  cores = machines.usable_cores()
  jobs = min(jobs, len(cores), len(series))
  with tempfile.NamedTemporaryFile() as lock:
    for core in cores[:jobs]:
      arguments = [lock.name] if machine.is_gpu else [lock.name, str(core)]
      threading.Thread(target=serve, args=[arguments], daemon=True).start()
    for _ in range(jobs):
      yield from iter(outcomes.get, None)


def _keep_busy(
  worker: _Worker,
  waiting: queue.SimpleQueue[Series],
  outcomes: queue.SimpleQueue[Outcome | None],
  deadline: float,
) -> None:
  """Until nothing is left, or the worker fails."""
  with contextlib.suppress(queue.Empty):
    while time.monotonic() < deadline:
      worker.send(series := waiting.get_nowait())
      try:
        outcomes.put((series, Table.from_json(worker.receive("table", deadline))))
      except Failed as reason:
        outcomes.put((series, str(reason)))
        return
