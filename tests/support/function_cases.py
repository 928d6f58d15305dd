"""The catalogue's call of each public function, for the tests that treat them alike."""

import jax
import numpy as np

import matrices
from jax_linalg._tools.cases import CASES, FUNCTION_CASES
from jax_linalg._tools.inputs import Inputs


def _of_one_matrix(name):
  case = CASES[name]
  if len(case.operands(Inputs(np.float32, 1, 2))) == 1:
    return case.op, case.call
  return case.op, lambda a: case.call(a, a[..., :2] ** 2)


# For each: its kernel, and a function of positive definite matrices.
CALLS = {function: _of_one_matrix(name) for function, name in FUNCTION_CASES.items()}


def operand(n, dtype, batch=16):
  return matrices.ordinary(matrices.positive_definite, (n, n), dtype, batch)


def assert_close(actual, expected, tolerance):
  """Each array is within `tolerance` of its largest expected entry."""
  for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    assert np.shape(x) == np.shape(y)
    assert np.abs(np.asarray(x) - y).max() <= tolerance * np.abs(y).max()
