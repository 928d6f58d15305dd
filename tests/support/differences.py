"""Checks derivatives against finite differences."""

import jax
import numpy as np

from accuracy import assert_close
from matrices import random

# Fourth-order differences with this step are off by its fourth power, and by ε over it.
STEP = 1e-3
TOLERANCE = 1e-8


def difference(f, x, dx):
  at = [f(x + k * STEP * dx) for k in (-2, -1, 1, 2)]
  return jax.tree.map(lambda a, b, c, d: (a - 8 * b + 8 * c - d) / (12 * STEP), *at)


def check_derivatives(f, x):
  """Forward and reverse against differences of f; reverse twice against differences of that."""
  dx = random(x.shape, x.dtype, seed=1) / 2

  def loss(x):
    return sum((y * random(y.shape, y.dtype, seed=2)).real.sum() for y in jax.tree.leaves(f(x)))

  @jax.jit
  def evaluate(x):
    (value, gradient), pull_back = jax.vjp(jax.value_and_grad(loss), x)
    return value, gradient, jax.jvp(loss, (x,), (dx,))[1], pull_back((0.0, dx))[0]

  _, gradient, forward, second = evaluate(x)
  slope, curvature = difference(lambda x: jax.tree.map(np.asarray, evaluate(x)[:2]), x, dx)
  assert_close([forward, (gradient * dx).real.sum(), second], [slope, slope, curvature], TOLERANCE)
