"""Runs the pieces of a test run side by side, and gives each a verdict."""

import signal
import time
from collections.abc import Iterator, Mapping, Sequence

from jax_linalg._tools.supervisor import Child, share_out

PASSED, EMPTY = "passed", "no test selected"


def run_all(commands: Mapping[str, Sequence[str]], jobs: int, seconds: float) -> dict[str, str]:
  """Prints each piece's verdict as it ends, with its output if it went wrong, and returns them."""
  deadline = time.monotonic() + seconds
  # Where some must wait their turn, a hang may take only half of the time.
  patience = seconds if len(commands) <= jobs else seconds / 2

  def run_each(names: Iterator[str]) -> Iterator[tuple[str, str, str]]:
    for name in names:
      with Child(commands[name]) as child:
        status = child.wait(min(time.monotonic() + patience, deadline))
        child.kill()  # A sanitizer that ends may leave its program running.
        yield name, _verdict(status), child.log()

  verdicts = dict.fromkeys(commands, "NOT STARTED in time")
  for name, verdict, output in share_out(list(commands), [run_each] * jobs, deadline):
    verdicts[name] = verdict
    shown = output.rpartition("\n")[2] if verdict in (PASSED, EMPTY) else f"\n{output}\n"
    print(f"{name}: {verdict}: {shown}", flush=True)
  return verdicts


def _verdict(status: int | None) -> str:
  if status is None:
    return "STOPPED for taking too long"
  number = -status if status < 0 else status - 128  # The latter from a wrapper script.
  if number in signal.valid_signals():
    return f"CRASHED ({signal.strsignal(number)})"
  return {0: PASSED, 5: EMPTY}.get(status, f"FAILED with status {status}")  # As pytest has it.
