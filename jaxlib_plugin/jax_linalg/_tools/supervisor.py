"""Runs work in other processes, side by side, so that one which crashes or hangs is lost alone.

`tune` measures with it, and so does the runner of the tests on a GPU.
"""

import collections
import contextlib
import os
import queue
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

_Task = TypeVar("_Task")
_Outcome = TypeVar("_Outcome")


class Failed(Exception):
  """A child process has not done what it was asked. The message says why."""


class Child:
  """A process that is ended, together with any that it starts, when its `with` block ends.

  What it prints is kept in a log. If it `answers`, its standard output goes to `receive` instead.
  Deadlines are by `time.monotonic`.
  """

  def __init__(
    self,
    command: Sequence[str],
    environment: Mapping[str, str] | None = None,
    *,
    answers: bool = False,
  ) -> None:
    self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
    self._process = subprocess.Popen(
      command,
      stdin=subprocess.PIPE,
      stdout=subprocess.PIPE if answers else self._log,
      stderr=self._log,
      env={**os.environ, **(environment or {})},
      text=True,
      process_group=0,
    )

  def __enter__(self) -> "Child":
    _child_of_thread[threading.current_thread()] = self
    return self

  def __exit__(self, *exception: object) -> None:
    del _child_of_thread[threading.current_thread()]
    self.kill()
    with contextlib.suppress(BrokenPipeError):
      self._process.communicate()
    self._log.close()

  def send(self, line: str) -> None:
    with contextlib.suppress(BrokenPipeError):  # `receive` will tell why.
      print(line, file=self._process.stdin, flush=True)

  def receive(self, deadline: float) -> str:
    """Its answer to the last line sent, which must be one line too. Raises `Failed`."""
    assert self._process.stdout
    if not select.select([self._process.stdout], [], [], _seconds_until(deadline))[0]:
      raise Failed("it ran out of time")
    if not (line := self._process.stdout.readline()):
      raise Failed(" ".join(["its process ended.", *self.log().splitlines()[-1:]]))
    return line

  def wait(self, deadline: float) -> int | None:
    """Its exit status, or None if it is still running at the deadline."""
    with contextlib.suppress(subprocess.TimeoutExpired):
      self._process.wait(_seconds_until(deadline))
    return self._process.returncode

  def kill(self) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # It has ended already.
      os.killpg(self._process.pid, signal.SIGKILL)

  def log(self) -> str:
    self._log.seek(0)
    return self._log.read().strip()


_child_of_thread: dict[threading.Thread, Child] = {}


def share_out(
  tasks: Sequence[_Task],
  workers: Sequence[Callable[[Iterator[_Task]], Iterator[_Outcome]]],
  deadline: float,
) -> Iterator[_Outcome]:
  """Yields the outcomes as they come. There is none for a task that nobody began by the deadline.

  Each worker runs in a thread, where it takes tasks from its argument, has a `Child` do them, and
  yields their outcomes.
  """
  waiting, outcomes = collections.deque(tasks), queue.SimpleQueue[_Outcome | None]()

  def tasks_in_time() -> Iterator[_Task]:
    with contextlib.suppress(IndexError):  # None is left.
      while time.monotonic() < deadline:
        yield waiting.popleft()

  def run(worker: Callable[[Iterator[_Task]], Iterator[_Outcome]]) -> None:
    try:
      for outcome in worker(tasks_in_time()):
        outcomes.put(outcome)
    finally:
      outcomes.put(None)

  def next_outcome() -> _Outcome | None:
    while True:  # A wait without an end would miss a Ctrl-C that another thread received.
      with contextlib.suppress(queue.Empty):
        return outcomes.get(timeout=0.1)

  threads = [threading.Thread(target=run, args=[worker], daemon=True) for worker in workers]
  try:
    for thread in threads:
      thread.start()
    for _ in threads:
      yield from iter(next_outcome, None)
  finally:  # Ctrl-C does not reach the children, since each has a process group to itself.
    waiting.clear()
    for thread in threads:
      _stop(thread)


def _stop(thread: threading.Thread) -> None:
  while thread.is_alive():  # It may be just about to start a child.
    if child := _child_of_thread.get(thread):
      child.kill()
    thread.join(0.05)


def _seconds_until(deadline: float) -> float:
  return max(deadline - time.monotonic(), 0)
