"""A failure turns off only its own op or feature, and the program's own exceptions arrive."""

import functools
import signal
import types
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from fused_layer import layer, operands
from jax_linalg import _jax
from jax_linalg._derivatives import eigh
from jax_linalg._jax import cudnn
from jax_linalg._lowering import trimming
from jax_linalg._plugin import failure
from jax_linalg._routing import decision
from op_examples import EXAMPLES, assert_close
from serving import lower, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("forced")

(A,) = EXAMPLES["cholesky"].args(3)
ALL = {"cholesky", "lu", "qr"}


def factor(a):
  return jnp.linalg.qr(a, mode="r"), lax.linalg.lu(a), lax.linalg.cholesky(a)


def served(f):
  return served_ops(lower(f, A).as_text())


def moved(*args, **kwargs):
  raise AttributeError("it has moved")


@pytest.fixture
def said(monkeypatch):
  """The warnings of a test that provokes failures, none of which later tests inherit."""
  monkeypatch.setattr(failure, "problems", {})
  jax.clear_caches()
  with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    yield caught
  jax.clear_caches()


def before_each_kernel(monkeypatch, hook):
  def custom_call(ctx, target, *args):
    hook(target)
    return original(ctx, target, *args)

  original = _jax.custom_call
  monkeypatch.setattr(_jax, "custom_call", custom_call)


@pytest.mark.parametrize("op", ["lu", "qr"])
def test_an_op_that_fails_is_the_only_one_to_turn_off(op, said, monkeypatch):
  before_each_kernel(monkeypatch, lambda target: target == f"jax_linalg_{op}" and moved())
  for _ in range(2):
    lowered = lower(factor, A)
    assert served_ops(lowered.as_text()) & ALL == ALL - {op}
  assert_close(lowered.compile()(A), run_stock(factor, A))
  (warning,) = said
  assert f"off for {op}" in str(warning.message) and "it has moved" in str(warning.message)
  (reason,) = (call.reason for call in jax_linalg.explain(factor, A) if call.op == op)
  assert "it has moved" in reason


@pytest.mark.parametrize("name", ["custom_call", "marks_of"])
def test_one_cause_gives_one_warning(name, said, monkeypatch):
  expected = run_stock(factor, A)
  monkeypatch.setattr(_jax, name, moved)
  lowered = lower(factor, A)
  assert not served_ops(lowered.as_text()) and len(said) == 1
  assert_close(lowered.compile()(A), expected)


def test_failure_in_dead_code_elimination(said, monkeypatch):
  monkeypatch.setattr(trimming, "Trimmed", moved)
  assert served(factor) >= {"cholesky", "lu"}
  assert failure.problems.keys() == {"qr"} and len(said) == 1


def test_a_derivative_that_fails_gives_way_to_jaxs(said, monkeypatch):
  def tangent(a):
    return jax.jvp(jnp.linalg.eigvalsh, (a,), (a,))[1]

  monkeypatch.setattr(eigh, "differences", moved)
  assert "eigh" in served(tangent)
  assert_close(tangent(A), np.linalg.eigvalsh(A))
  assert failure.problems.keys() == {"the derivative of eigh"} and len(said) == 1


def test_fusion_that_fails_is_the_plain_function(said, monkeypatch):
  monkeypatch.setattr(cudnn, "lower_fused", moved)
  traced = jax.jit(jax_linalg.fusion(layer)).trace(*operands())
  text = traced.lower(lowering_platforms=("cuda",)).as_text()
  assert "dot_general" in text and "cudnn$" not in text
  assert failure.problems.keys() == {"fusion"} and len(said) == 1
  assert served(factor) == ALL


def test_nothing_turns_off_if_the_fallback_fails_too(said):
  with pytest.raises(ZeroDivisionError):
    failure.contain("region", moved, fallback=lambda: 1 / 0)
  assert not failure.problems and not said
  assert failure.contain("region", moved, fallback=lambda: "stock") == "stock"
  assert failure.contain("region", lambda: "ours", fallback=lambda: "stock") == "stock"
  assert len(said) == 1


def _raise(error, *signal_and_frame):
  raise error("the user's")


@pytest.mark.parametrize("error", [TimeoutError, AttributeError, RuntimeError, KeyboardInterrupt])
def test_a_signal_handlers_exception_arrives(error, monkeypatch):
  previous = signal.signal(signal.SIGUSR1, functools.partial(_raise, error))
  try:
    with monkeypatch.context() as patch, pytest.raises(error, match="the user's"):
      before_each_kernel(patch, lambda target: signal.raise_signal(signal.SIGUSR1))
      lower(factor, A)
  finally:
    signal.signal(signal.SIGUSR1, previous)
  assert served(factor) == ALL


def test_an_exception_that_does_not_repeat_arrives(monkeypatch):
  # As one that another thread throws in, it leaves no trace of a handler.
  pending = [KeyError]
  before_each_kernel(monkeypatch, lambda target: pending and _raise(pending.pop()))
  with pytest.raises(KeyError, match="the user's"):
    lower(factor, A)
  assert served(factor) == ALL


def test_an_interruption_is_not_taken_for_an_expected_refusal(monkeypatch):
  # Routing catches TypeError here, where it means an unfamiliar parameter.
  interrupted = types.SimpleNamespace(signature=lambda f: signal.raise_signal(signal.SIGUSR1))
  monkeypatch.setattr(decision, "inspect", interrupted)
  previous = signal.signal(signal.SIGUSR1, functools.partial(_raise, TypeError))
  try:
    with pytest.raises(TypeError, match="the user's"):
      lower(lax.linalg.lu, A)
  finally:
    signal.signal(signal.SIGUSR1, previous)
