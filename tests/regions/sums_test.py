"""Loops that sum over the batch are split, and every piece gets what it needs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from everyday_operands import advance, definite, normal, place_of
from regions import assert_like_stock

# Each maps a total, the batch and the step's number to the next total and the value to stack.
USES = {
  "accumulated": lambda total, x, t: (total - x.mean(0) / 3, None),
  "stacked twice": lambda total, x, t: (total, (x.sum(0),) * 2),
  "accumulated and stacked": lambda total, x, t: (total + x.sum(0), (total, x.sum(0))),
  "with a constant term": lambda total, x, t: (total + x.sum(0) + 1, None),
  "with a factor for each step": lambda total, x, t: (total + t * x.sum(0), None),
  "damped": lambda total, x, t: (0.9 * total + jnp.tanh(x.T @ x)[0], None),
  "replaced": lambda total, x, t: (x.sum(0), total),
  "twice the same": lambda total, x, t: (total + x.sum(0) + x.sum(0)[::-1], None),
  "scattered": lambda total, x, t: (total.at[place_of(x[:, 0], 5) - 1].add(x[:, 1]), None),
  "scattered and stacked": lambda total, x, t: (
    total,
    jax.ops.segment_sum(x, place_of(x[:, 0], 9), 7),
  ),
  "in an inner loop": lambda total, x, t: (
    lax.fori_loop(0, 3, lambda i, s: s + (x * i).sum(0), total),
    None,
  ),
  "in a checkpoint": lambda total, x, t: (jax.checkpoint(lambda: total + x.sum(0))(), None),
}


@pytest.mark.parametrize("batch, reverse", [(5, False), (1100, True)])
def test_each_use_of_a_sum_in_a_scan(batch, reverse):
  def f(a, x, ts):
    def run(use):
      def step(carry, t):
        total, stacked = use(carry[1], carry[0], t)
        return (advance(a, carry[0] + t), total), stacked

      return lax.scan(step, (x, ts[:3]), ts, reverse=reverse)

    return {name: run(use) for name, use in USES.items()}

  assert_like_stock(f, definite(batch, 3), normal(batch, 3), normal(6), held="tanh")


def test_each_use_of_a_sum_in_a_while_loop():
  def f(a, x, count):
    def run(use):
      def step(i, carry):
        return advance(a, carry[0]), use(carry[1], carry[0], i.astype(x.dtype))[0]

      return [lax.fori_loop(0, end, step, (x, x[0])) for end in (count, count - 4)]

    return {name: run(use) for name, use in USES.items()}

  assert_like_stock(f, definite(37, 3), normal(37, 3), np.int32(4), held="")


def test_a_sum_that_the_examples_read_is_whole_by_then():
  def f(a, x):
    def step(carry, _):
      x, mean = carry
      x = advance(a, x - mean)
      return (x - x.mean(0), x.mean(0)), mean

    return lax.scan(step, (x, x[0]), length=4)

  assert_like_stock(f, definite(37, 3), normal(37, 3), held="tanh")


def test_a_scatter_sum_whose_result_has_the_axes_of_another_batch():
  def f(start, x):
    total = start.at[place_of(x[:, 0], 20), place_of(x[:, 1], 20)].add(x[:, 2])
    return jnp.sin(start) * start, jnp.cos(total) * total

  assert_like_stock(f, normal(20, 20), normal(50, 3), held="scatter")
