"""Regions work without llvmlite, with one that is too old, and beside Numba, which shares it."""

import sys
import types

import jax
import numpy as np
import pytest
from jax import lax

from accuracy import assert_close
from everyday_operands import advance, definite, normal
from fresh_process import run_python
from generated_code import count_generated, lower_with_regions, run_generated
from jax_linalg._regions.emit.llvm import processors
from serving import run_stock

A, X = definite(19, 3), normal(19, 3)


def iterated(steps):
  return jax.vmap(lambda a, x: lax.fori_loop(0, steps, lambda _, x: advance(a, x), x))


def test_without_llvmlite_regions_are_interpreted():
  script = """
    import sys
    sys.modules["llvmlite"] = None  # Python then takes it for missing.

    import jax
    from accuracy import assert_close
    from everyday_operands import advance, definite, normal
    from generated_code import count_generated, lower_with_regions
    from serving import run_stock

    args = definite(19, 3), normal(19, 3)
    lowered = lower_with_regions(advance, *args)
    assert_close(lowered.compile()(*args), run_stock(advance, *args))
    print(count_generated(lowered.as_text()))
  """
  stdout, stderr = run_python(script)
  assert stdout == "0\n" and "Warning" not in stderr


def test_with_too_old_an_llvmlite_regions_are_interpreted(monkeypatch):
  old = types.SimpleNamespace(__spec__="found", __version__="0.45.1")
  monkeypatch.setitem(sys.modules, "llvmlite", old)
  monkeypatch.setattr(processors, "llvmlite_version", processors.llvmlite_version.__wrapped__)
  lowered = lower_with_regions(iterated(3), A, X)
  assert not count_generated(lowered.as_text())
  assert_close(lowered.compile()(A, X), run_stock(iterated(3), A, X))


def test_we_and_numba_take_turns_to_compile():
  numba = pytest.importorskip("numba", reason="only the oldest JAX's environment has Numba")
  for steps in (4, 5):
    assert_close(run_generated(iterated(steps), A, X), run_stock(iterated(steps), A, X))
    assert_close(numba.njit(lambda x: np.tanh(x) + x)(X), np.tanh(X) + X)
