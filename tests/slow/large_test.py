"""Batches whose offsets do not fit in 32 bits.

Large arrays are made and consumed inside one program, and no test holds more than one of them.
"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import matrices
from ratios import THRESHOLD
from serving import run_kernel

pytestmark = pytest.mark.usefixtures("forced")

N = 32
BATCH = 2**31 // N**2 + 1003
TOLERANCE = THRESHOLD * matrices.eps(np.float32)


def memory_in_gb():
  total = int(Path("/proc/meminfo").read_text().split()[1]) * 1024
  limit = Path("/sys/fs/cgroup/memory.max")
  if limit.exists() and limit.read_text().strip().isdigit():
    total = min(total, int(limit.read_text()))
  return total / 1e9


def needs_gb(amount):
  return pytest.mark.skipif(memory_in_gb() < amount, reason=f"needs {amount} GB of memory")


def labels():
  """A number for each matrix. The period is prime, so an offset that wraps finds another."""
  return (np.arange(BATCH) % 251 + 1).astype(np.float32)


@needs_gb(12)
def test_an_operand_of_more_than_2_to_the_31_elements_is_read():
  def f(scales):
    a = scales[:, None, None] * jnp.eye(N, dtype=np.float32)
    x = lax.linalg.triangular_solve(a, jnp.ones((BATCH, N), np.float32), left_side=True)
    return x.min(axis=1), x.max(axis=1)

  for x in run_kernel("triangular_solve", f, labels()):
    np.testing.assert_allclose(x, 1 / labels(), rtol=TOLERANCE)


@needs_gb(12)
def test_a_result_of_more_than_2_to_the_31_elements_is_written():
  def f(tops):
    a = jnp.ones((BATCH, N, 1), np.float32).at[:, 0, 0].set(tops)
    q, _ = lax.linalg.qr(a, full_matrices=True)
    return q[:, 0, 0], q[:, -1, -1]

  first, last = run_kernel("qr", f, labels())
  # Q is the reflector that takes the column to -length e₀.
  tops = labels().astype(np.float64)
  length = np.sqrt(tops**2 + N - 1)
  np.testing.assert_allclose(first, -tops / length, atol=TOLERANCE, rtol=0)
  np.testing.assert_allclose(last, 1 - 1 / (length * (length + tops)), atol=TOLERANCE, rtol=0)


@needs_gb(8)
def test_millions_of_determinants_are_all_right():
  # Each operand and result takes more than 2³¹ bytes.
  def f(scales):
    return jnp.linalg.det(scales[:, None, None] * jnp.eye(16, dtype=np.float32))

  determinants = run_kernel("lu", f, np.full(2_100_000, 2, np.float32))
  # JAX takes the exponential of a sum of logarithms, which magnifies its rounding by that sum.
  np.testing.assert_allclose(determinants, 65536, rtol=np.log(65536) * TOLERANCE)
  assert (determinants == determinants[0]).all()
