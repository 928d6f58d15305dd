"""Machine code reaches a new process in JAX's compilation cache, or in a serialised executable."""

import json
import shutil

import pytest

from fresh_process import run_python
from jax_linalg._plugin import platforms

START = """
  import json, os, pathlib, pickle, jax, numpy as np
  from jax.experimental import serialize_executable
  from accuracy import assert_close
  from everyday_operands import advance, definite, normal
  from generated_code import loading, lower_with_regions

  args = definite(40, 3), normal(40, 3)
  stored = pathlib.Path(os.environ["STORED_EXECUTABLE"])
  report = {}

  def check(executable):
    a, x = args
    for _ in range(5):
      x = np.tanh(0.3 * np.einsum("bij,bj->bi", a, x)) + 0.1
    assert_close(executable(*args), x)
"""

LOAD = """
  with loading() as loaded:
    check(serialize_executable.deserialize_and_load(*pickle.loads(stored.read_bytes())))
  report["stored code ran"] = bool(loaded)
"""

COMPILE = """
  from jax_linalg._regions.emit.llvm import machine_code

  events, object_file = [], machine_code.object_file
  machine_code.object_file = lambda *args: events.append("llvm") or object_file(*args)
  jax.monitoring.register_event_listener(lambda event, **details: events.append(event))
  f = jax.vmap(lambda a, x: jax.lax.fori_loop(0, 5, lambda _, x: advance(a, x), x))
  with loading() as loaded:
    check(executable := lower_with_regions(f, *args).compile())
  report["LLVM compiled"] = "llvm" in events
  report["XLA compiled"] = not any(event.endswith("cache_hits") for event in events)
  report["code ran"] = bool(loaded)
"""

STORE = "stored.write_bytes(pickle.dumps(serialize_executable.serialize(executable)))"


def report_of(directory, *scripts, **environment):
  stdout, _ = run_python(
    START,
    *scripts,
    "print(json.dumps(report))",
    STORED_EXECUTABLE=str(directory / "executable"),
    JAX_COMPILATION_CACHE_DIR=str(directory / "cache"),
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES="-1",
    **environment,
  )
  return {fact for fact, holds in json.loads(stdout).items() if holds}


@pytest.fixture(scope="module")
def left_by_a_first_process(tmp_path_factory):
  directory = tmp_path_factory.mktemp("first")
  assert report_of(directory, COMPILE, STORE) == {"LLVM compiled", "XLA compiled", "code ran"}
  return directory


@pytest.fixture
def directory(left_by_a_first_process, tmp_path):
  return shutil.copytree(left_by_a_first_process, tmp_path / "copy")


def test_a_second_process_runs_the_code_and_compiles_nothing(directory):
  assert report_of(directory, LOAD, COMPILE) == {"stored code ran", "code ran"}


@pytest.mark.skipif(
  platforms.loaded["cpu"].instruction_set not in ("avx2", "avx512"),
  reason="no processor has less than this one",
)
def test_a_lesser_processor_interprets_a_stored_executable_and_takes_no_cached_code(directory):
  report = report_of(directory, LOAD, COMPILE, JAX_LINALG_ISA="baseline")
  assert report == {"LLVM compiled", "XLA compiled", "code ran"}


def test_a_damaged_entry_in_the_cache_is_compiled_again(directory):
  (entry,) = (directory / "cache").glob("jax_linalg_region-*-cache")
  damaged = bytearray(entry.read_bytes())
  damaged[len(damaged) // 2] ^= 1
  entry.write_bytes(damaged)
  assert report_of(directory, COMPILE) == {"LLVM compiled", "code ran"}
