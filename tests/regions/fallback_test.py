"""A fault in forming regions costs one program its regions, and nothing else."""

import warnings

import jax
import jax.numpy as jnp
import pytest
from jax.extend.core import Primitive
from jax.interpreters import mlir

import jax_linalg
from accuracy import assert_close
from everyday_operands import definite
from jax_linalg._plugin import failure
from regions import count_regions, forcing_regions
from serving import lower, run_stock, served_ops

A = definite(200, 4)


def whiten(a):
  return jnp.tanh(jnp.linalg.cholesky(a)) @ a


@pytest.fixture
def warned(monkeypatch):
  """The messages of the warnings so far. Regions are forced."""
  monkeypatch.setattr(failure, "_causes_warned_of", set())
  with warnings.catch_warnings(record=True) as caught, forcing_regions():
    warnings.simplefilter("always")
    yield lambda: [str(warning.message) for warning in caught]


def raising(error):
  def broken(*args, **keywords):
    raise error

  return broken


def break_stage(stage, error, monkeypatch):
  stock = jax.ffi.ffi_lowering

  def ffi_lowering(target, **options):
    return raising(error) if target == "jax_linalg_region" else stock(target, **options)

  if stage == "a pass":
    monkeypatch.setattr("jax_linalg._regions.compile.observers", [raising(error)])
  else:
    monkeypatch.setattr(jax.ffi, "ffi_lowering", ffi_lowering)


@pytest.mark.parametrize("stage", ["a pass", "the lowering"])
def test_the_original_is_lowered_with_one_warning_and_the_next_program_gets_regions(
  stage, warned, monkeypatch
):
  with monkeypatch.context() as patches:
    break_stage(stage, KeyError("it has moved"), patches)
    lowered = [lower(whiten, a) for a in (A, A[1:])]
  (message,) = warned()
  assert "forms no regions in one program" in message and "it has moved" in message
  assert [served_ops(x.as_text()) for x in lowered] == [{"cholesky", "matmul"}] * 2
  assert_close(lowered[0].compile()(A), run_stock(whiten, A))
  assert count_regions(lower(whiten, A).as_text()) == 1


@pytest.mark.parametrize("stage", ["a pass", "the lowering"])
def test_an_interruption_is_not_taken_for_a_fault(stage, warned, monkeypatch):
  break_stage(stage, KeyboardInterrupt(), monkeypatch)
  with pytest.raises(KeyboardInterrupt):
    lower(whiten, A)
  assert not warned()


@pytest.mark.parametrize(
  "rule", [raising(ZeroDivisionError("theirs")), mlir.lower_fun(raising(KeyError("theirs"))), None]
)
def test_a_users_error_arrives_as_with_stock(rule, warned):
  primitive = Primitive("someone's")
  primitive.def_abstract_eval(lambda x: x)
  if rule:
    mlir.register_lowering(primitive, rule)

  def error():
    with pytest.raises(Exception, match=r"theirs|someone's") as caught:
      lower(lambda a: whiten(primitive.bind(whiten(a))), A)
    return type(caught.value), str(caught.value), type(caught.value.__context__)

  ours = error()
  with jax_linalg.disabled():
    assert ours == error()
  assert not warned() and count_regions(lower(whiten, A).as_text()) == 1
