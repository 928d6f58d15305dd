"""The stress runs on programs: for their values, and for their speed."""

import collections
import dataclasses
import math
import time

import jax

from random_programs import functions
from random_programs.batches import draw
from random_programs.comparing import check, check_back_ends, check_sharded
from random_programs.scopes import FOR_SHARDING, FOR_TIMING, FOR_VALUES
from random_programs.shrinking import shrink
from regions import count_regions, verifying, without_fallback

_SLOWEST_RATIO = 0.8
_LEAST_LOSS = 5e-6  # In seconds, like the next.
_FIRST_TIMING, _SECOND_TIMING = 0.05, 0.6
_PROGRAMS_BETWEEN_REPORTS = 50


def _report_progress(done, count, text):
  if done % _PROGRAMS_BETWEEN_REPORTS == 0 or done == count:
    print(f"{done} programs, {text}", flush=True)
    jax.clear_caches()


def _outcome(program, is_sharded=False):
  """How many regions the program has, or else what is wrong with it."""
  try:
    with verifying(), without_fallback():
      if is_sharded:
        return check_sharded(program)
      regions = check(program, forced=(True, False))
      check_back_ends(program)
      return regions
  except Exception as error:
    return error


def check_values(seeds, show, *, is_sharded=False):
  """Prints each program that fails, the first `show` of them shrunk, and returns how many do."""
  failures = with_regions = 0
  for done, seed in enumerate(seeds, 1):
    program = draw(seed, FOR_SHARDING if is_sharded else FOR_VALUES)
    if isinstance(outcome := _outcome(program, is_sharded), Exception):
      failures += 1
      print(f"FAILED: seed {seed}: {type(outcome).__name__}: {outcome}", flush=True)
      if failures <= show:
        kind = type(outcome)
        smallest = shrink(program, lambda x, kind=kind: type(_outcome(x, is_sharded)) is kind)
        print(smallest, flush=True)
    else:
      with_regions += bool(outcome)
    _report_progress(done, len(seeds), f"{with_regions} with regions, {failures} failed")
  return failures


def check_functions(count, seed, show):
  """Prints each function that fails and what ends regions, and returns how many fail."""
  names = functions.sample(count, seed)
  failures, uncalled, endings = 0, [], collections.defaultdict(list)
  for done, name in enumerate(names, 1):
    if (program := functions.program_for(name, seed)) is None:
      uncalled.append(name)
    elif isinstance(outcome := _outcome(program), Exception):
      failures += 1
      print(
        f"FAILED: {name}: {type(outcome).__name__}: {outcome}",
        *[program] * (failures <= show),
        sep="\n",
        flush=True,
      )
    else:
      for reason in functions.endings_of(program):
        endings[reason].append(name)
    _report_progress(done, len(names), f"{len(uncalled)} not called, {failures} failed")
  print("Not called:", *uncalled)
  for reason, ended in sorted(endings.items(), key=lambda item: -len(item[1])):
    print(f"Regions end at {reason}:", *ended)
  return failures


@dataclasses.dataclass(frozen=True)
class Timing:
  """The shortest times, in seconds."""

  ours: float
  stock: float

  @property
  def ratio(self):
    return self.stock / self.ours

  @property
  def loses(self):
    return self.ratio < _SLOWEST_RATIO and self.ours - self.stock >= _LEAST_LOSS

  def __str__(self):
    times = f"{1e6 * self.ours:.0f} µs, stock {1e6 * self.stock:.0f} µs"
    return f"{self.ratio:.2f} times stock's speed ({times})"


def timed_in_turns(programs, args, seconds):
  """The shortest time of each of two compiled programs, which both run at least three times."""
  best, rounds, deadline = [math.inf, math.inf], 0, time.perf_counter() + seconds
  while rounds < 3 or time.perf_counter() < deadline:
    rounds += 1
    for i, compiled in enumerate(programs):
      start = time.perf_counter()
      jax.block_until_ready(compiled(*args))
      best[i] = min(best[i], time.perf_counter() - start)
  return Timing(*best)


def timing_of(program):
  """A program that loses is timed again, for longer. None if it has no region."""
  lowered = program.lower()
  if not count_regions(lowered.as_text()):
    return None
  programs = lowered.compile(), program.lower_as_stock().compile()
  with program.settings():
    args = jax.device_put(program.args)
    try:
      jax.block_until_ready(programs[1](*args))
    except jax.errors.JaxRuntimeError:  # See `comparing.Reference.results`.
      return None
    timing = timed_in_turns(programs, args, _FIRST_TIMING)
    return timed_in_turns(programs, args, _SECOND_TIMING) if timing.loses else timing


def _loses(program):
  timing = timing_of(program)
  return timing is not None and timing.loses


def check_speed(seeds, show):
  """Prints each program that loses, then the worst `show` shrunk, and returns how many lose."""
  timings = {}
  for done, seed in enumerate(seeds, 1):
    if timing := timing_of(draw(seed, FOR_TIMING)):
      timings[seed] = timing
      if timing.loses:
        print(f"SLOW: seed {seed}: {timing}", flush=True)
    losers = [seed for seed in timings if timings[seed].loses]
    mean = math.exp(sum(math.log(x.ratio) for x in timings.values()) / max(len(timings), 1))
    summary = f"{len(timings)} with regions at {mean:.2f} times stock's speed, {len(losers)} slow"
    _report_progress(done, len(seeds), summary)
  for seed in sorted(losers, key=lambda seed: timings[seed].ratio)[:show]:
    small = shrink(draw(seed, FOR_TIMING), _loses)
    print(f"\n# Seed {seed}, shrunk: {timing_of(small)}\n{small}", flush=True)
  return len(losers)
