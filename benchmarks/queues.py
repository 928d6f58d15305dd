"""Times calls back to back, since waiting for a GPU can take longer than its work."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax

from jax_linalg._tools import timing

_QUEUED_SECONDS = 0.008
_MOST_QUEUED = 24  # Their results may all be alive at once.


class Queue:
  """A contender that starts a call several times, and waits once."""

  def __init__(self, start: Callable[[], Any], wait: Callable[[Any], Any]):
    self._start, self._wait, self.calls = start, wait, 1
    self()  # The first call may load libraries.
    self.latency = timing.time_call(self)
    self.calls = max(1, min(int(_QUEUED_SECONDS / self.latency), _MOST_QUEUED))

  @classmethod
  def of(cls, f: Callable[..., Any], operands: Sequence[Any]) -> Self:
    operands = jax.device_put(list(operands))
    executable = jax.jit(functools.partial(f)).lower(*operands).compile()
    return cls(lambda: executable(*operands), jax.block_until_ready)

  def __call__(self) -> Any:
    for _ in range(self.calls):
      results = self._start()
    self._wait(results)
    return results


def race(queues: Mapping[str, Queue], seconds: float) -> dict[str, float]:
  """Seconds for each single call."""
  return {name: time / queues[name].calls for name, time in timing.race(queues, seconds).items()}
