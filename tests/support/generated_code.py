"""Running regions as machine code and in the interpreter, with proof of which it was."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np

import jax_linalg
from jax_linalg._regions.emit.llvm import doubling
from regions import count_regions, forcing_regions
from serving import lower


class LoadedCode(NamedTuple):
  start: int
  size: int
  name: str


def perf_map():
  return Path(f"/tmp/perf-{os.getpid()}.map")


@contextlib.contextmanager
def loading():
  """Gives a list that holds, after the block, the machine code that handlers accepted in it.

  A handler tells profilers of exactly the code that it will run, so this reads their file.
  """
  loaded = []
  perf_map().unlink(missing_ok=True)
  try:
    with mock.patch.dict(os.environ, JAX_LINALG_PERF_MAP="1"):
      yield loaded
    lines = perf_map().read_text().splitlines() if perf_map().exists() else []
    for start, size, name in map(str.split, lines):
      loaded.append(LoadedCode(int(start, 16), int(size, 16), name))
  finally:
    perf_map().unlink(missing_ok=True)


def doubling_small_batches():
  """Within this block, machine code may take two packs at once even if the batch has few."""
  return mock.patch.object(doubling, "_FEWEST_PACKS", 1)


def count_generated(text):
  """How many regions of a StableHLO text come with machine code."""
  return len(re.findall(r"custom_call @jax_linalg_region\b.*\bcode = ", text))


def lower_with_regions(f, *args):
  with forcing_regions():
    lowered = lower(f, *args)
  assert count_regions(lowered.as_text())
  return lowered


def run_generated(f, *args):
  """`f(*args)` as NumPy arrays, having checked that each of its regions ran as machine code."""
  lowered = lower_with_regions(f, *args)
  with loading() as loaded:
    results = jax.tree.map(np.asarray, lowered.compile()(*args))
  assert len(loaded) >= count_generated(lowered.as_text()) == count_regions(lowered.as_text())
  return results


def run_interpreted(f, *args):
  with jax_linalg.disabled("machine_code"):
    lowered = lower_with_regions(f, *args)
  assert not count_generated(lowered.as_text())
  return jax.tree.map(np.asarray, lowered.compile()(*args))


def assert_same_numbers(generated, interpreted):
  """Every bit must agree, except that all NaNs are alike: LLVM may swap a sum's operands."""
  pairs = zip(jax.tree.leaves(generated), jax.tree.leaves(interpreted), strict=True)
  for i, (x, y) in enumerate(pairs):
    for part in (np.real, np.imag):
      message = f"result {i} as machine code and interpreted"
      np.testing.assert_array_equal(part(x), part(y), message, strict=True)
      is_zero = part(y) == 0
      np.testing.assert_array_equal(*(np.signbit(part(z))[is_zero] for z in (x, y)), message)
