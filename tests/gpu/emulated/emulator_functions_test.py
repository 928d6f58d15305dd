"""The kernels of the public functions, with the emulator standing in for the device."""

import functools

import numpy as np
import pytest

import jax_linalg
from accuracy import assert_close
from function_cases import CALLS, operand
from launches import give_the_least_shared_memory
from matrices import eps, random
from serving import run_kernel, run_stock

pytestmark = pytest.mark.usefixtures("default_gpu_routes")


@pytest.fixture
def _least_shared_memory(monkeypatch):
  give_the_least_shared_memory(monkeypatch)


def assert_matches_stock(op, f, a):
  assert {call.reason for call in jax_linalg.explain(f, a) if call.op == op} == {None}
  assert_close(run_kernel(op, f, a), run_stock(f, a), 30 * max(a.shape[1:]) * eps(a.dtype))


@pytest.mark.usefixtures("_least_shared_memory")
@pytest.mark.parametrize("n, dtype", [(3, np.float32), (10, np.complex128), (32, np.float64)])
@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"hermitian_function"}))
def test_the_scratch_that_a_kernel_asks_for_is_enough(name, n, dtype):
  assert_matches_stock(*CALLS[name], operand(n, dtype, batch=200 if n == 3 else 2))


@pytest.mark.usefixtures("_least_shared_memory")
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("shape", [(18, 2), (2, 18)])
def test_polar_of_a_rectangle(shape, side):
  f = functools.partial(jax_linalg.polar, side=side)
  assert_matches_stock("polar", f, random((2, *shape), np.float32))


def test_subnormal_pivots_keep_their_logarithm():
  a = np.diag(np.full(16, 2.0**-140, np.float32))[None]
  sign, log = run_kernel("det", jax_linalg.slogdet, a)
  assert sign == 1
  np.testing.assert_allclose(log, -140 * 16 * np.log(2), rtol=4 * np.finfo(np.float32).eps)
