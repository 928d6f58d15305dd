"""Runs one example program in several ways, in a process of its own.

So each program has its own precision and number of devices, and its first result is timed as a
user would see it, with nothing left over from the program before.
"""

import contextlib
import dataclasses
import functools
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import numpy as np

import jax_linalg
from benchmarks.catalogue import EXAMPLES
from jax_linalg._tools import timing

_SWITCHES: dict[str, Callable[[], contextlib.AbstractContextManager[Any]]] = {
  "stock": jax_linalg.disabled,
  "no regions": functools.partial(jax_linalg.disabled, "region"),
  "interpreted": functools.partial(jax_linalg.disabled, "machine_code"),
  "plugin": contextlib.nullcontext,
}


@dataclasses.dataclass(frozen=True)
class Outcome:
  """Of one way to run a program."""

  seconds: float
  first_seconds: float  # To trace, compile and run it once.
  difference: float  # From stock's result.
  regions: int


def largest_difference(results: Any, expected: Any) -> float:
  """Relative to each array's largest finite entry. Infinite if a NaN or an infinity differs."""
  largest = 0.0
  for pair in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
    got, wanted = (np.asarray(x, np.result_type(x.dtype, float)) for x in pair)
    is_finite = np.isfinite(got) & np.isfinite(wanted)
    if not np.array_equal(got[~is_finite], wanted[~is_finite], equal_nan=True):
      return np.inf
    got, wanted = got[is_finite], wanted[is_finite]
    largest = max(largest, abs(got - wanted).max(initial=0) / (abs(wanted).max(initial=0) or 1))
  return float(largest)


def _under_shard_map(f: Callable[..., Any], args: Sequence[jax.Array]) -> Callable[..., Any]:
  """For a program whose arguments and results are all sharded alike."""
  sharding: Any = args[0].sharding
  mesh, spec = sharding.mesh, sharding.spec
  return jax.shard_map(f, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)


def _wait_for(executable: Callable[..., Any], args: Sequence[Any]) -> Any:
  return jax.block_until_ready(executable(*args))


def _measure(name: str, ways: Sequence[str], seconds: float, shrink: int) -> dict[str, Outcome]:
  example = EXAMPLES[name]
  jax.config.update("jax_platforms", "cpu")
  jax.config.update("jax_enable_x64", example.in_double)
  jax.config.update("jax_num_cpu_devices", example.devices)
  with jax_linalg.disabled():  # So that the plugin's first result pays for all that it loads.
    f, args = example.shrunk(shrink)
    args = jax.block_until_ready(jax.device_put(args))
    jax.eval_shape(f, *args)  # So that stock's does not pay for what a library loads.
  variants = {way: (f, _SWITCHES[way]) for way in ("stock", *ways)}
  if example.devices > 1:
    variants["shard_map"] = _under_shard_map(f, args), _SWITCHES["plugin"]

  contenders, first_seconds, results, regions = {}, {}, {}, {}
  for way, (function, switch) in variants.items():
    jax.clear_caches()
    start = time.perf_counter()
    with switch():
      lowered = jax.jit(functools.partial(function)).lower(*args)
      contenders[way] = functools.partial(_wait_for, lowered.compile(), args)
    results[way] = contenders[way]()
    first_seconds[way] = time.perf_counter() - start
    regions[way] = lowered.as_text().count("custom_call @jax_linalg_region")

  outcomes = {}
  for way, each_run in timing.race(contenders, seconds).items():
    difference = largest_difference(results[way], results["stock"])
    outcomes[way] = Outcome(each_run, first_seconds[way], difference, regions[way])
  return outcomes


def outcomes_of(
  names: Sequence[str], ways: Sequence[str], seconds: float, shrink: int
) -> Iterator[tuple[str, dict[str, Outcome]]]:
  """Each program's outcomes by way, with "stock" always, and "shard_map" if it is sharded.

  A program that fails, or lacks its library, is reported and left out.
  """
  for name in names:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
      trial = process.submit(_measure, name, ways, seconds, shrink)
    if error := trial.exception():
      print(f"{name} did not run: {type(error).__name__}: {error}", flush=True)
    else:
      yield name, trial.result()
