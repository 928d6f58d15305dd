"""A process that measures the series that it is sent. See `workers.py`, which starts it.

Its arguments are a file to lock while it times a GPU, and optionally the one core to run on. It
writes lines of JSON: first its machine, and then a table or an error for each line that it reads.
"""

import contextlib
import dataclasses
import fcntl
import functools
import json
import os
import sys
from collections.abc import Iterator

import jax

from jax_linalg import _jax
from jax_linalg._plugin import failure, platforms
from jax_linalg._routing import machines
from jax_linalg._tools.cases import REGION
from jax_linalg._tools.tuning import prices, regions
from jax_linalg._tools.tuning.measure import measure
from jax_linalg._tools.tuning.series import Series


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
  with open(path) as file:  # The lock ends with the file, even if the process is killed.
    fcntl.flock(file, fcntl.LOCK_EX)
    yield


def main(lock_path: str, core: str | None = None) -> None:
  answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
  os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries may print.

  def answer(**fields: object) -> None:
    print(json.dumps(fields), file=answers, flush=True)

  if core:
    os.environ["PJRT_NPROC"] = "1"  # XLA then starts one thread.
    if sys.platform == "linux":
      os.sched_setaffinity(0, {int(core)})
  name = _jax.platform_of(jax.local_devices()[0])
  if name not in platforms.loaded:
    return answer(error=f"no kernels are loaded for {name}; JAX_PLATFORMS=cpu tunes the CPU")
  platform = platforms.loaded[name]
  answer(machine=dataclasses.asdict(machines.local_machine(platform)))

  turn = contextlib.nullcontext if core else functools.partial(_locked, lock_path)
  for line in sys.stdin:
    series = Series(**json.loads(line))
    try:
      if series.case is REGION and platform.vendor == "cpu":
        table = prices.measure(platform)
      elif series.case is REGION:
        table = regions.measure(series.dtype, platform, turn)
      else:
        table = measure(series, platform, turn)
    except Exception as error:
      return answer(error=failure.describe(error))  # The device may be in no state to go on.
    if reason := failure.reason_failed(series.subject):  # Stock JAX has then run against itself.
      return answer(error=reason)
    answer(table=dataclasses.asdict(table))
    jax.clear_caches()


if __name__ == "__main__":
  main(*sys.argv[1:])
