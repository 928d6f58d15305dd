"""The life of a region's machine code: when it is made, when it is run, and when it is freed."""

import gc
import platform
import re
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from accuracy import assert_close
from everyday_operands import advance, definite, normal
from generated_code import (
  assert_same_numbers,
  count_generated,
  loading,
  lower_with_regions,
  perf_map,
  run_generated,
  run_interpreted,
)
from jax_linalg._jax import caching
from jax_linalg._regions import call, compile, format, targets
from jax_linalg._regions.emit.llvm import processors
from jax_linalg._regions.ir import instructions as ir
from regions import observing
from serving import run_stock

A, X = definite(19, 3), normal(19, 3)
HEADER_WORDS = len(format.LAYOUTS["CodeHeader"][1])


def iterated(steps=5):
  return jax.vmap(lambda a, x: lax.fori_loop(0, steps, lambda _, x: advance(a, x), x))


def change_code(monkeypatch, change):
  """`change` takes a region and the words of its machine code, and gives the words to use."""
  monkeypatch.setattr(call, "machine_code", lambda x: change(x, compile.machine_code(x)))


def test_it_is_the_generated_code_that_runs(monkeypatch):
  module_text = compile.module_text
  monkeypatch.setattr(compile, "module_text", lambda *x: module_text(*x).replace("fadd", "fsub"))
  x, y = normal(2, 40)
  np.testing.assert_array_equal(run_generated(jnp.add, x, y), x - y)
  np.testing.assert_array_equal(run_interpreted(jnp.add, x, y), x + y)


PROCESSORS = {**processors.X86, "neon": processors.NEON}


@pytest.mark.parametrize("name", PROCESSORS)
def test_code_compiles_and_links_for_every_processor_whatever_this_one_is(name, monkeypatch):
  def f(a, x):  # The sine has constants and a function of its own, which must be linked.
    return lax.linalg.lu(a), jnp.sin(iterated()(a, x))

  monkeypatch.setattr(targets, "processor_for", lambda *args, **options: PROCESSORS[name])
  for dtype in "float32", "float64":
    assert count_generated(lower_with_regions(f, A.astype(dtype), X.astype(dtype)).as_text())


def test_code_for_another_architecture_is_never_run(monkeypatch):
  other = processors.NEON if platform.machine() == "x86_64" else processors.X86["avx512"]
  monkeypatch.setattr(targets, "processor_for", lambda *args, **options: other)
  architectures = []

  def note_architecture(region, words):
    architectures.append(words[format.LAYOUTS["CodeHeader"][1].index("architecture")])
    return words

  change_code(monkeypatch, note_architecture)
  with loading() as loaded:
    results = lower_with_regions(iterated(), A, X).compile()(A, X)
    assert_same_numbers(np.asarray(results), run_interpreted(iterated(), A, X))
  assert architectures == [format.ARCHITECTURES[other.architecture]] and not loaded


def test_a_program_too_large_to_compile_in_time_is_interpreted_outside_its_hot_loop(monkeypatch):
  def f(a, x, wide):
    for _ in range(100):  # XLA would fuse all these, and so compile them quickly.
      wide = abs(wide - x[0])
    return lax.fori_loop(0, 1000, lambda _, x: advance(a, x), x + wide[0, :3]), wide

  regions = []
  change_code(monkeypatch, lambda region, words: regions.append(region) or words)
  args = A, X, normal(19, 8, 8)
  assert_same_numbers(run_generated(jax.vmap(f), *args), run_interpreted(jax.vmap(f), *args))
  (region,) = regions
  instructions, generated = region.program.instructions, region.coverage.generated
  (loop,) = (x for x in instructions if isinstance(x, ir.Loop))
  maps = [x for x in instructions if isinstance(x, ir.Map)]
  assert all(x in generated for x in (loop, *loop.body))
  assert sum(x not in generated for x in maps) > len(maps) / 3


def test_a_program_with_only_large_steps_is_wholly_interpreted():
  def f(a):
    return a @ a @ a

  a = definite(19, 20)
  lowered = lower_with_regions(f, a)
  assert not count_generated(lowered.as_text())
  assert_close(lowered.compile()(a), run_stock(f, a))


def flipped(place):
  return lambda words: words ^ (np.arange(len(words)) == place % len(words)).astype(words.dtype)


DAMAGES = {
  **{name: flipped(i) for i, name in enumerate(format.LAYOUTS["CodeHeader"][1])},
  "first instruction": flipped(HEADER_WORDS),
  "last word": flipped(-1),
  "cut short": lambda words: words[:-1],
  "only a header": lambda words: words[:HEADER_WORDS],
  "half a header": lambda words: words[: HEADER_WORDS // 2],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_code_is_an_error(damage, monkeypatch):
  change_code(monkeypatch, lambda region, words: DAMAGES[damage](words))
  lowered = lower_with_regions(iterated(), A, X)
  with pytest.raises(jax.errors.JaxRuntimeError, match=r"is damaged|ends too early"):
    jax.block_until_ready(lowered.compile()(A, X))


def test_the_code_of_another_program_is_an_error(monkeypatch):
  codes = []
  change_code(monkeypatch, lambda region, words: codes.append(words) or codes[0])
  _, second = (lower_with_regions(iterated(steps), A, X) for steps in (5, 6))
  with pytest.raises(jax.errors.JaxRuntimeError, match="is damaged"):
    jax.block_until_ready(second.compile()(A, X))


def is_executable(address):
  mappings = re.findall(r"(?m)^(\w+)-(\w+) ..x", Path("/proc/self/maps").read_text())
  return any(int(start, 16) <= address < int(end, 16) for start, end in mappings)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_code_and_ir_are_freed_with_their_executable():
  programs = weakref.WeakSet()
  with loading() as loaded, observing(lambda program: programs.add(program.cells)):
    executable = lower_with_regions(iterated(), A, X).compile()
    jax.block_until_ready(executable(A, X))
    assert programs
  assert any(is_executable(code.start) for code in loaded)
  del executable
  jax.clear_caches()
  gc.collect()
  assert not any(is_executable(code.start) for code in loaded)
  assert not programs


def test_only_the_latest_object_files_are_kept(monkeypatch):
  monkeypatch.setattr(caching, "_MOST_BYTES_IN_PROCESS", 1000)
  made = []
  for key in "abcab" + "defa":
    caching.cached(f"test-{key}", lambda key=key: made.append(key) or bytes(300))
  assert "".join(made) == "abc" + "defa"


def test_several_threads_lower_at_once():
  functions = [iterated(steps) for steps in range(11, 15)]
  together = threading.Barrier(len(functions))

  def run(f):
    together.wait()
    return np.asarray(lower_with_regions(f, A, X).compile()(A, X))

  with loading() as loaded, ThreadPoolExecutor(len(functions)) as threads:
    results = list(threads.map(run, functions))
  assert len({code.name for code in loaded}) == len(functions)
  assert_same_numbers(results, run_interpreted(lambda *x: [f(*x) for f in functions], A, X))


def test_profilers_are_told_of_a_region_only_on_request(monkeypatch):
  sizes = []
  change_code(monkeypatch, lambda _, words: sizes.append(words[HEADER_WORDS:].nbytes) or words)
  with loading() as loaded:
    lower_with_regions(iterated(), A, X).compile()(A, X)
  assert {code.size for code in loaded} == set(sizes)
  assert all(re.fullmatch(r"jax_linalg_region_[0-9a-f]{8}", code.name) for code in loaded)

  monkeypatch.delenv("JAX_LINALG_PERF_MAP", raising=False)
  lower_with_regions(iterated(6), A, X).compile()(A, X)
  assert not perf_map().exists()
