"""A sum over the batch keeps its digits through a long loop, though its shares cancel."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from matrices import eps, generator
from regions import operations_outside, run_with_regions

STEPS, BATCH = 20_000, 50
IDENTITIES = np.tile(np.eye(3, dtype=np.float32), (BATCH, 1, 1))
SQUARES = np.float32((10 + 0.01 * generator(0).standard_normal((STEPS, BATCH))) ** 2)
ROOTS = np.sqrt(SQUARES.astype(float))
# Each step rounds its term, and those errors add up as a random walk does.
TOLERANCE = 4 * eps(np.float32) * 10 * BATCH * STEPS**0.5


def roots(a, squares):
  return jnp.linalg.cholesky(a * squares[:, None, None])[:, 0, 0]


def run_without_loops(f, *args):
  result, text = run_with_regions(f, *args)
  assert "while" not in operations_outside(text)
  return result


@pytest.mark.parametrize("unit", [np.float32(1), np.complex64(1 - 1j)])
def test_in_a_scan(unit):
  def total(a, series):
    def step(total, squares):
      return total + ((roots(a, squares) * unit).sum() - 10 * BATCH * unit), None

    return lax.scan(step, unit, series)[0]

  expected = (1 + (ROOTS - 10).sum()) * unit
  assert abs(run_without_loops(total, IDENTITIES, SQUARES) - expected) < TOLERANCE


def test_in_a_while_loop():
  signs = np.float32(np.resize([1, -1], BATCH))

  def total(a, squares, steps):
    def step(_, total):
      return total - (signs * roots(a, squares)).sum()

    return lax.fori_loop(0, steps, step, np.float32(0))

  term = -(signs * np.sqrt(SQUARES[0]).astype(float)).sum()
  ours = run_without_loops(total, IDENTITIES, SQUARES[0], np.int32(STEPS))
  assert abs(ours - STEPS * term) < STEPS * BATCH * 10 * eps(np.float32)


def test_a_gradient_whose_examples_pull_opposite_ways():
  signs = np.float32(np.resize([1, -1], BATCH))

  def loss(weight, a, series):
    def step(totals, squares):
      return totals + signs * weight * roots(a, squares), None

    return lax.scan(step, np.zeros(BATCH, np.float32), series)[0].sum()

  slope = run_without_loops(jax.grad(loss), np.float32(1), IDENTITIES, SQUARES)
  assert abs(slope - (signs * ROOTS).sum()) < TOLERANCE


def test_an_infinite_term_leaves_it_infinite():
  def total(a, series):
    return lax.scan(lambda t, x: (t + (x * roots(a, x**0)).sum(), None), np.float32(0), series)[0]

  series = SQUARES[:200].copy()
  series[7, 3] = -np.inf
  assert run_without_loops(total, IDENTITIES, series) == -np.inf
