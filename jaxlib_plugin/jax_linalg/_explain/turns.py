"""Timing that stays fair on a noisy machine."""

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

Contender = Callable[[], Any]  # Returns only when its work is done.

_MIN_ROUNDS = 3
_BURST_SECONDS = 0.008
# Long enough for the last contender's threads to stop spinning, and for this one's to wake.
_WARM_UP_SECONDS = 0.002
# Two compilations of one program can differ by this much, as their arrays lie elsewhere in memory.
_LEAST_REAL_RATIO = 1.05


def take_turns(contenders: Mapping[str, Contender], seconds: float) -> dict[str, list[float]]:
  """Each contender's seconds per call in each of its turns, which take about `seconds` altogether.

  Each round starts with the next contender, so that a slow spell hits them all. A turn counts its
  fastest call, since noise only adds time.
  """
  names = list(contenders)
  turns: dict[str, list[float]] = {name: [] for name in names}
  rounds, deadline = 0, perf_counter() + seconds
  while rounds < _MIN_ROUNDS or perf_counter() < deadline:
    for name in names:
      turns[name].append(_turn(contenders[name]))
    names.append(names.pop(0))
    rounds += 1
  return turns


def usual_time(turns: Sequence[float]) -> float:
  """The lower quartile. A long call seldom escapes noise, so the median would flatter us."""
  return sorted(turns)[len(turns) // 4]


def differ_only_by_noise(one: Sequence[float], other: Sequence[float]) -> bool:
  """Whether the usual times are close, or the slower's is within the middle half of the other's."""
  faster, slower = sorted([one, other], key=usual_time)
  upper_quartile = sorted(faster)[3 * len(faster) // 4]
  return usual_time(slower) <= max(upper_quartile, _LEAST_REAL_RATIO * usual_time(faster))


def time_call(contender: Contender) -> float:
  start = perf_counter()
  contender()
  return perf_counter() - start


def _turn(contender: Contender) -> float:
  warm_up = _fastest_call(contender, _WARM_UP_SECONDS)
  if warm_up > 10 * _WARM_UP_SECONDS:  # So long a call hardly notices a cold start.
    return warm_up
  return _fastest_call(contender, _BURST_SECONDS)


def _fastest_call(contender: Contender, seconds: float) -> float:
  deadline = perf_counter() + seconds
  fastest = time_call(contender)
  while perf_counter() < deadline:
    fastest = min(fastest, time_call(contender))
  return fastest
