"""What a GPU's or TPU's program offloads to the host is left to stock JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
from accuracy import assert_close
from op_examples import EXAMPLES
from serving import lower, served_ops
from sharded import on_host

pytestmark = pytest.mark.usefixtures("forced")

OPERANDS = {op: example.args(256, dtype=np.float32) for op, example in EXAMPLES.items()}


def everything(operands):
  (a,) = operands["lu"]
  trimmed, functions = jnp.linalg.qr(a, mode="r"), (jax_linalg.inv(a), jax_linalg.expm(a))
  return a @ a, trimmed, functions, [EXAMPLES[op].f(*args) for op, args in operands.items()]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_host_gets_none_of_our_targets(platform):
  traced = jax.jit(on_host(everything)).trace(OPERANDS)
  text = traced.lower(lowering_platforms=(platform,)).as_text()
  assert "@lapack_" in text and not served_ops(text)


def test_a_program_for_the_cpu_keeps_them():
  (a,) = OPERANDS["cholesky"]
  lowered = lower(on_host(jnp.linalg.cholesky), a)
  assert served_ops(lowered.as_text()) == {"cholesky"}
  assert_close(lowered.compile()(a), np.linalg.cholesky(a))
