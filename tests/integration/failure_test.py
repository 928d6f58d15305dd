"""A failure turns off only its own op or feature, and the program's own exceptions arrive."""

import contextlib
import ctypes
import functools
import signal
import threading
import types
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from accuracy import assert_close
from fused_layer import layer, operands
from jax_linalg import _jax
from jax_linalg._derivatives import eigh
from jax_linalg._jax import cudnn
from jax_linalg._lowering import trimming
from jax_linalg._plugin import failure
from jax_linalg._routing import decision
from op_examples import EXAMPLES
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


def test_an_action_that_fails_runs_once(said):
  attempts = []
  assert failure.contain("region", lambda: attempts.append(1) or moved()) is None
  assert attempts == [1] and failure.problems.keys() == {"region"}


@pytest.mark.parametrize("fault", [AssertionError, NotImplementedError, StopIteration])
def test_a_fault_without_a_message_is_ours(fault, said):
  def action():
    raise fault

  assert failure.contain("region", action, fallback=lambda: "stock") == "stock"


def test_each_cause_warns_once_and_turns_nothing_off(said):
  first, second = object(), object()
  for cause, message in (first, "one"), (first, "one, in other words"), (second, "two"):
    failure.warn_once(cause, message)
  assert [str(warning.message) for warning in said] == ["one", "two"] and not failure.problems


def raise_error(error, *signal_and_frame):
  raise error("the user's")


@contextlib.contextmanager
def handling_a_signal(handler):
  previous = signal.signal(signal.SIGUSR1, handler)
  try:
    yield
  finally:
    signal.signal(signal.SIGUSR1, previous)


def send_signal(*args):
  signal.raise_signal(signal.SIGUSR1)


def assert_arrives(error, interrupt, match="the user's"):
  with pytest.MonkeyPatch.context() as patch, pytest.raises(error, match=match):
    before_each_kernel(patch, interrupt)
    lower(factor, A)
  assert served(factor) == ALL


@pytest.mark.parametrize(
  "error", [TimeoutError, AttributeError, AssertionError, RuntimeError, KeyboardInterrupt]
)
def test_a_signal_handlers_exception_arrives(error):
  with handling_a_signal(functools.partial(raise_error, error)):
    assert_arrives(error, send_signal)


class Alarm:
  def __call__(self, number, frame):
    raise LookupError("the user's")

  def ring(self, number, frame):
    raise LookupError("the user's")

  @staticmethod
  def ring_once(number, frame):
    signal.signal(number, signal.SIG_IGN)
    raise LookupError("the user's")


@pytest.mark.parametrize(
  "handler", [Alarm(), Alarm().ring, Alarm.ring_once], ids=["object", "method", "removes itself"]
)
def test_any_kind_of_handler_is_recognised(handler):
  with handling_a_signal(handler):
    assert_arrives(LookupError, send_signal)


def test_an_exception_that_another_thread_throws_in_arrives():
  def throw_in(target):
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(KeyError)
    other = threading.Thread(target=ctypes.pythonapi.PyThreadState_SetAsyncExc, args=arguments)
    other.start()
    other.join()

  assert_arrives(KeyError, throw_in, match=None)


def test_an_interruption_is_not_taken_for_an_expected_refusal(monkeypatch):
  # Routing catches TypeError here, where it means an unfamiliar parameter.
  monkeypatch.setattr(decision, "inspect", types.SimpleNamespace(signature=send_signal))
  handler = functools.partial(raise_error, TypeError)
  with handling_a_signal(handler), pytest.raises(TypeError, match="the user's"):
    lower(lax.linalg.lu, A)
