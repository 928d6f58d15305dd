"""Timing that stays fair on a noisy machine."""

import functools
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

import jax

import jax_linalg

Contender = Callable[[], Any]  # Returns only when its work is done.

_MIN_ROUNDS = 3
_BURST_SECONDS = 0.008
# Long enough for the last contender's threads to stop spinning, and for this one's to wake.
_WARM_UP_SECONDS = 0.002


def compiled(f: Callable[..., Any], operands: Sequence[Any]) -> Contender:
  """`f(*operands)`, with the compilation and the transfers done beforehand."""
  operands = jax.device_put(list(operands))
  executable = jax.jit(functools.partial(f)).lower(*operands).compile()
  return lambda: jax.block_until_ready(executable(*operands))


def stock_and_plugin(f: Callable[..., Any], operands: Sequence[Any]) -> dict[str, Contender]:
  with jax_linalg.disabled():
    stock = compiled(f, operands)
  return {"stock": stock, "plugin": compiled(f, operands)}


def race(contenders: Mapping[str, Contender], seconds: float) -> dict[str, float]:
  """Each contender's seconds per call, measured in about `seconds` altogether.

  They take turns, each round starting with the next, so that a slow spell hits them all. A turn
  counts its fastest call, since noise only adds time. The result is the lower quartile of the
  turns: a long call escapes noise less often than a short one, so the median would flatter us.
  """
  names = list(contenders)
  turns: dict[str, list[float]] = {name: [] for name in names}
  rounds, deadline = 0, perf_counter() + seconds
  while rounds < _MIN_ROUNDS or perf_counter() < deadline:
    for name in names:
      turns[name].append(_turn(contenders[name]))
    names.append(names.pop(0))
    rounds += 1
  return {name: sorted(times)[len(times) // 4] for name, times in turns.items()}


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
