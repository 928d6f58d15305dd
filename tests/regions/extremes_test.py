"""Programs at the ends of what a region can hold run, in a region or outside."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, vmap

from accuracy import assert_close
from everyday_operands import advance, definite, normal, place_of
from regions import assert_like_stock, forcing_regions
from serving import lower, run_stock

A, X = definite(5, 3), normal(5, 3)


def assert_runs(f, *args):
  with forcing_regions():
    lowered = lower(f, *args)
  assert_close(lowered.compile()(*args), run_stock(f, *args))


def test_more_carried_entries_than_one_instruction_can_name():
  def f(x, arrays):
    def step(carry, _):
      x, arrays = carry
      return (jnp.sin(x), [*arrays[1:], arrays[0][::-1] + x[0]]), None

    return lax.scan(step, (x, arrays), length=3)[0]

  assert_runs(vmap(f), X, [normal(5, 2300, seed=i) for i in range(30)])


def test_loops_nested_more_deeply_than_the_interpreter_allows():
  def nest(depth, a, x):
    return (
      lax.scan(lambda x, _: (nest(depth - 1, a, x), None), x, length=1)[0]
      if depth
      else advance(a, x)
    )

  limit = sys.getrecursionlimit()
  sys.setrecursionlimit(5 * limit)  # Stock JAX needs that too.
  try:
    assert_runs(lambda a, x: nest(66, a, x), A, X)
  finally:
    sys.setrecursionlimit(limit)


def test_an_empty_batch_and_empty_examples():
  def f(a, x):
    return lax.scan(lambda x, _: (advance(a, x), x.sum(0)), x, length=3)

  assert_runs(lambda *args: [f(*x) for x in args], (A[:0], X[:0]), (A[:, :0, :0], X[:, :0]))


def test_more_batch_axes_than_a_region_has():
  def f(a, x):
    def step(_, x):
      return jnp.linalg.solve(a, advance(a, x)[..., None])[..., 0]

    return lax.fori_loop(0, 2, step, x)

  assert_like_stock(f, definite(96, 2).reshape(2, 3, 2, 2, 2, 2, 2, 2), normal(2, 3, 2, 2, 2, 2, 2))


def test_indices_at_the_ends_of_their_dtypes_into_long_arrays():
  def f(table, i):
    wide = table * 2
    return (
      table[i],
      wide.at[i].get(mode="fill", fill_value=1),
      wide.at[i].add(1),
      wide.at[i].set(1, mode="clip"),
    )

  def indices(dtype):
    info = np.iinfo(dtype)
    return np.array([info.min, info.max, info.max // 2 + 1, info.max // 4 + 2, 7], dtype)

  each = [indices(dtype) for dtype in ("int32", "uint32", "int64", "uint64")]
  assert_like_stock(
    lambda table, each: [vmap(f)(table, i) for i in each],
    normal(5, 1500, 4),
    each,
    held="gather scatter",
  )


def test_an_example_that_has_left_a_loop_cannot_hold_up_an_inner_one():
  def f(x):
    def shrink(i, carry):
      x, log = carry
      # It would never end for an example that went on past its own count.
      inner = lax.while_loop(
        lambda y: y[0] < 1, lambda y: y.at[place_of(y[1], 1)].add(1), log.at[0].set(-2)
      )
      return x / 2, inner.at[i + 2].set(x[0])

    return lax.fori_loop(0, place_of(x[0], 4), shrink, (x, jnp.zeros(50, x.dtype)))

  assert_like_stock(vmap(f), normal(19, 3))


@pytest.mark.parametrize(
  "setting",
  [
    lambda: jax.numpy_dtype_promotion("strict"),
    lambda: jax.numpy_rank_promotion("raise"),
    lambda: jax.enable_checks(True),
    lambda: jax.enable_x64(False),
    lambda: jax.transfer_guard("disallow"),
  ],
  ids=["dtypes", "ranks", "checks", "32 bits", "transfers"],
)
def test_strict_settings_do_not_trip_what_the_pass_traces(setting):
  def loss(w, a, key):
    def step(carry, key):
      x, total = carry
      x = advance(a, jnp.einsum("ij,bj->bi", w, x)) + jax.random.uniform(key, x.shape, x.dtype)
      return (x, total.at[place_of(x[:, 0], 9)].add(x[:, 1])), None

    return lax.scan(step, (a[:, 0], jnp.zeros(9, a.dtype)), jax.random.split(key, 3))[0][1].var()

  args = jax.device_put((A[0], definite(40, 3), jax.random.key(0)))
  with setting(), forcing_regions():
    lowered = lower(jax.value_and_grad(loss), *args)
  assert "jax_linalg_region" in lowered.as_text()
  assert_close(lowered.compile()(*args), run_stock(jax.value_and_grad(loss), *args), 1e-4)
