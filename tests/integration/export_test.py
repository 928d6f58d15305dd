"""Programs that leave this process or this platform hold none of our kernels."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax import export

from accuracy import assert_close
from jax_linalg import disabled
from op_examples import EXAMPLES, Example, loss_of
from serving import run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("forced")

CASES = {**EXAMPLES, "trimmed": Example(partial(jnp.linalg.qr, mode="r"), EXAMPLES["qr"].operands)}


# Stock JAX does not vouch for this target of its own.
export_jitted = partial(
  export.export, disabled_checks=[export.DisabledSafetyCheck.custom_call("lapack_dormqr_ffi")]
)


def call_all(args):
  return {name: CASES[name].f(*args[name]) for name in args}


def custom_calls(text):
  return set(re.findall(r"custom_call @(\w+)", text))


def assert_exports_as_stock(f, specs, args, **options):
  exported = export_jitted(jax.jit(f), **options)(specs)
  with disabled():
    stock = export_jitted(jax.jit(f), **options)(specs)
  assert not served_ops(exported.mlir_module())
  assert custom_calls(exported.mlir_module()) == custom_calls(stock.mlir_module())
  assert_close(exported.call(args), run_stock(f, args))


def test_export_neither_takes_nor_spoils_the_lowering_of_jit():
  f, args = jax.jit(call_all), {name: case.args(3) for name, case in CASES.items()}
  assert served_ops(f.lower(args).as_text()) == set(EXAMPLES)
  assert not served_ops(export_jitted(f)(args).mlir_module())
  assert served_ops(f.lower(args).as_text()) == set(EXAMPLES)


def test_export_with_a_symbolic_batch():
  args = {name: case.args(3) for name, case in CASES.items()}
  assert_exports_as_stock(call_all, export.symbolic_args_specs(args, "b, ..."), args)


def test_export_for_several_platforms():
  # Stock JAX has the other ops on some platforms only.
  args = {name: CASES[name].args(3) for name in ("cholesky", "lu", "qr", "trimmed")}
  assert_exports_as_stock(call_all, args, args, platforms=("tpu", "cpu", "cuda"))


@pytest.mark.parametrize("serialise", [False, True])
def test_exported_program_runs_and_differentiates(serialise):
  f, args = loss_of(CASES["trimmed"].f), CASES["trimmed"].args(3)
  exported = export.export(jax.jit(f))(*args)
  if serialise:
    pytest.importorskip("flatbuffers")
    exported = export.deserialize(exported.serialize(vjp_order=1))
  expected = run_kernel("qr", jax.value_and_grad(f), *args)
  assert_close(jax.jit(jax.value_and_grad(exported.call))(*args), expected)


def lowered_for(platform, f, *args):
  """The StableHLO, or the error where stock JAX has no rule."""
  try:
    return jax.jit(f).trace(*args).lower(lowering_platforms=(platform,)).as_text()
  except NotImplementedError as error:
    return str(error)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_other_platforms_lower_as_stock(name, platform):
  f, args = CASES[name].f, CASES[name].args(3)
  text = lowered_for(platform, f, *args)
  assert "@jax_linalg" not in text
  with disabled():
    assert custom_calls(text) == custom_calls(lowered_for(platform, f, *args))
