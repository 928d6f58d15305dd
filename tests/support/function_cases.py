"""A call of each public function, for the tests that treat them alike."""

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
import matrices

# For each: its kernel, and a function of positive definite matrices.
CALLS = {
  "solve": ("solve", lambda a: jax_linalg.solve(a, a[..., :2] ** 2)),
  "solve_pos": ("solve", lambda a: jax_linalg.solve(a, a[..., :2] ** 2, assume_a="pos")),
  "inv": ("solve", jax_linalg.inv),
  "det": ("det", jax_linalg.det),
  "slogdet": ("det", jax_linalg.slogdet),
  "expm": ("expm", jax_linalg.expm),
  "sqrtm": ("sqrtm", jax_linalg.sqrtm),
  "polar": ("polar", jax_linalg.polar),
  "hermitian_function": ("eigh", lambda a: jax_linalg.hermitian_function(a, jnp.log)),
}


def operand(n, dtype, batch=16):
  return matrices.ordinary(matrices.positive_definite, (n, n), dtype, batch)


def assert_close(actual, expected, tolerance):
  """Each array is within `tolerance` of its largest expected entry."""
  for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
    assert np.shape(x) == np.shape(y)
    assert np.abs(np.asarray(x) - y).max() <= tolerance * np.abs(y).max()
