"""A long axis forms a roll, unless that would cut a large product or solve into slow pieces."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest

from accuracy import assert_close
from jax_linalg._regions.ir import instructions as ir
from regions import compiled_programs, run_in_one_region

BATCH = 70


def normal(*shape):
  return np.random.default_rng(shape).standard_normal((BATCH, *shape))


def instructions_of(kind, f, *args):
  (program,) = compiled_programs(f, *args)
  return [x for x in ir.walk(program.instructions) if isinstance(x, kind)]


@pytest.mark.parametrize("depth, columns, tiled_depths", [(60, 16, [60]), (60, 4, [])])
def test_only_a_product_with_few_sums_is_rolled_along_its_depth(depth, columns, tiled_depths):
  x, weights = normal(depth, columns), normal(depth)
  f = jax.vmap(lambda x, weights: (x.T * jnp.tanh(weights)) @ x)
  assert [y.a.shape[2] for y in instructions_of(ir.Product, f, x, weights)] == tiled_depths
  expected = np.einsum("bki,bk,bkj->bij", x, np.tanh(weights), x)
  assert_close(run_in_one_region(f, x, weights), expected, 1e-12)


def test_a_large_stack_of_products_is_rolled_along_the_stack():
  a, b = normal(8, 24, 6), normal(8, 6, 24)
  f = jax.vmap(lambda a, b: (a @ b).sum(0))
  assert [x.a.shape[:3] for x in instructions_of(ir.Product, f, a, b)] == [(1, 24, 6)]
  assert_close(run_in_one_region(f, a, b), (a @ b).sum(1), 1e-12)


@pytest.mark.parametrize("stack", [(), (9,)])
@pytest.mark.parametrize("order, sides_in_a_call", [(14, 40), (4, 1)])
def test_a_large_solve_takes_all_its_right_hand_sides_at_once(stack, order, sides_in_a_call):
  a, b = np.tril(normal(*stack, order, order)) + 9 * np.eye(order), normal(*stack, order, 40)

  def f(a, b):  # The running sums keep every other axis from joining the batch.
    sums = jsl.solve_triangular(a, jnp.sin(b), lower=True).cumsum(-1)
    return sums.cumsum(0)

  f = jax.vmap(f)
  (kernel,) = instructions_of(ir.Kernel, f, a, b)
  assert kernel.call.operands[-1][1] == (order, sides_in_a_call)
  expected = np.linalg.solve(a, np.sin(b)).cumsum(-1).cumsum(1)
  assert_close(run_in_one_region(f, a, b), expected, 1e-12)
