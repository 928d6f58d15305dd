"""Runs commands side by side, so that one which crashes or hangs is lost alone."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence

PASSED, EMPTY = "passed", "no test selected"


class _Piece:
  def __init__(self, command: Sequence[str], deadline: float):
    self._deadline = deadline
    self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
    # In a group of its own, since a sanitizer that ends may leave its program running.
    self._process = subprocess.Popen(command, stdout=self._log, stderr=self._log, process_group=0)

  def verdict(self) -> str | None:
    """None while it may still finish."""
    status = self._process.poll()
    if status is None:
      return "STOPPED for taking too long" if time.monotonic() > self._deadline else None
    number = -status if status < 0 else status - 128  # The latter from a wrapper script.
    if number in signal.valid_signals():
      return f"CRASHED ({signal.strsignal(number)})"
    return {0: PASSED, 5: EMPTY}.get(status, f"FAILED with status {status}")  # As pytest has it.

  def end(self) -> str:
    """Returns its output."""
    with contextlib.suppress(ProcessLookupError):
      os.killpg(self._process.pid, signal.SIGKILL)
    self._process.wait()
    with self._log:
      self._log.seek(0)
      return self._log.read().strip()


def run_all(commands: Mapping[str, Sequence[str]], jobs: int, seconds: float) -> dict[str, str]:
  """Prints each piece's verdict as it ends, with its output if it went wrong, and returns them."""
  deadline = time.monotonic() + seconds
  # Where some must wait their turn, a hang may take only half of the time.
  patience = seconds if len(commands) <= jobs else seconds / 2
  verdicts = dict.fromkeys(commands, "NOT STARTED in time")
  waiting, running = list(commands), {}
  try:
    while running or (waiting and time.monotonic() < deadline):
      while waiting and len(running) < jobs and time.monotonic() < deadline:
        name = waiting.pop(0)
        running[name] = _Piece(commands[name], min(time.monotonic() + patience, deadline))
      time.sleep(0.05)
      for name in list(running):
        if verdict := running[name].verdict():
          verdicts[name], output = verdict, running.pop(name).end()
          shown = output.rpartition("\n")[2] if verdict in (PASSED, EMPTY) else f"\n{output}\n"
          print(f"{name}: {verdict}: {shown}", flush=True)
  finally:  # An interruption does not reach their groups.
    for piece in running.values():
      piece.end()
  return verdicts
