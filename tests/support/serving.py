"""Running a function through our kernels, with proof that they served it, or through stock JAX."""

import os
import re

import jax
import numpy as np

import jax_linalg
from jax_linalg._tools.cases import CASES
from jax_linalg.ops import OPS

DTYPES = (np.float32, np.float64, np.complex64, np.complex128)
IS_EMULATED = "JL_EMULATE" in os.environ
GPU_CASES = [name for name, case in CASES.items() if not OPS[case.op].is_everywhere]
SECOND_BODIES = {op.second_body.kernel: op.name for op in OPS.values() if op.second_body}


def called_kernels(text):
  """The kernels that a StableHLO or HLO text calls."""
  return set(re.findall(r'(?:custom_call @|custom_call_target=")jax_linalg_(\w+)', text))


def served_ops(text):
  """The same, with a second body counted as its op."""
  return {SECOND_BODIES.get(kernel, kernel) for kernel in called_kernels(text)}


def lower(f, *args):
  # A new function each time, so that no lowering is left over from other routes.
  return jax.jit(lambda *args: f(*args)).lower(*args)


def assert_calls_kernel(op, f, *args):
  """The call may come from a region. Returns the lowered program."""
  lowered = lower(f, *args)
  served = served_ops(lowered.as_text())
  if "region" in served and op not in served:
    served = {call.op for call in jax_linalg.explain(f, *args) if call.region is not None}
  assert op in served
  return lowered


def run_kernel(op, f, *args):
  """`f(*args)` as NumPy arrays, having checked that it calls the kernel for `op` and no LAPACK."""
  lowered = assert_calls_kernel(op, f, *args)
  text = lowered.as_text()
  if "@lapack_" in text:  # Only the emulated GPU may turn a call away, and only for want of room.
    reasons = {call.reason for call in jax_linalg.explain(f, *args)}
    assert reasons == {None, "too large for shared memory"}
  return jax.tree.map(np.asarray, lowered.compile()(*args))


def run_second_body(op, f, *args):
  """As `run_kernel`, having checked that the op's second body serves it, and never its first."""
  with jax_linalg.forced("all", "second_body"):
    lowered = lower(f, *args)
  assert called_kernels(lowered.as_text()) & {op, *SECOND_BODIES} == {OPS[op].second_body.kernel}
  return jax.tree.map(np.asarray, lowered.compile()(*args))


def run_stock(f, *args):
  # LAPACK is the reference wherever the kernels run.
  with jax_linalg.disabled(), jax.default_device(jax.devices("cpu")[0]):
    lowered = lower(f, *args)
    assert not served_ops(lowered.as_text())
    return jax.tree.map(np.asarray, lowered.compile()(*args))
