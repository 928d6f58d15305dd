"""Branches and loops that constants switch off count for nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_linalg
from everyday_operands import advance, definite, normal
from jax_linalg._jax import dispatching
from jax_linalg._regions import rewrite
from regions import assert_like_stock, forcing_regions, run_in_one_region
from serving import lower, served_ops

A, X = definite(200, 3), normal(200, 3)


def steps(a, x):
  return lax.fori_loop(0, 100_000, lambda _, x: jax.vmap(advance)(a, x), x)


def unheld(a, x):
  return lax.igamma(abs(x), abs(x))


def is_small(constant):
  return jnp.abs(jnp.asarray(constant)).max() < 1


def dead_branch(a, x):
  return lax.cond(is_small([0.5, -2.0]), steps, lambda a, x: jnp.cos(x), a, x)


def dead_loop(a, x):
  count = (3 * jnp.zeros(()) + 0.5).astype(np.int32)
  return lax.fori_loop(0, count, lambda _, x: jax.vmap(advance)(a, x), x) + 1


def dead_branch_in_a_loop(a, x):
  flag = is_small(2.0)
  return lax.fori_loop(0, 2, lambda _, x: lax.cond(flag, steps, lambda a, x: x + 1, a, x), x)


@pytest.mark.parametrize("f", [dead_branch, dead_loop, dead_branch_in_a_loop])
def test_dead_work_does_not_move_a_short_program_to_another_thread(f, monkeypatch):
  long = []
  monkeypatch.setattr(dispatching, "note_long_program", long.append)
  lower(f, A, X)
  assert not long
  lower(steps, A, X)
  assert long


@pytest.mark.parametrize("f", [dead_branch, dead_loop, dead_branch_in_a_loop])
def test_what_is_left_has_the_values_of_stock(f):
  assert_like_stock(f, A, X, held="case")


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 7])
def test_a_dead_branch_does_not_end_a_region(index):
  def f(a, x):
    branches = [unheld] * 3
    branches[np.clip(index, 0, 2)] = jax.vmap(advance)
    return lax.switch(jnp.zeros((), np.int32) + index, branches, a, x)

  np.testing.assert_array_equal(
    run_in_one_region(f, A, X), run_in_one_region(jax.vmap(advance), A, X)
  )


def test_a_constant_that_a_loop_changes_settles_nothing():
  def step(state, _):
    flag, x = state
    return (~flag, lax.cond(flag, jax.vmap(advance), lambda a, x: -x, A, x)), None

  assert_like_stock(lambda x: lax.scan(step, (is_small(2.0), x), length=3)[0][1], X)


def test_a_loop_that_constants_start_takes_all_its_steps():
  def f(a, x):
    count = jnp.ones((), np.int32) + 2
    return lax.fori_loop(0, count, lambda _, x: jax.vmap(advance)(a, x), x)

  assert_like_stock(f, A, X)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_of_one_step_becomes_that_step(reverse):
  def step(carry, y):
    x, _ = carry
    return (jax.vmap(advance)(A, x) + y, x), (x * y, 1.5)

  def f(x, ys):
    return lax.scan(step, (x, unheld(A, x)), ys, reverse=reverse)

  with forcing_regions():
    assert "igamma" not in lower(f, X, X[None]).as_text(debug_info=True)
  assert_like_stock(f, X, X[None])


@pytest.mark.parametrize(
  "test, steps",
  [
    (lambda i, x: i < 2, 2),
    (lambda i, x: (i < 3) & (x.max() > 0) & (i < 1), 1),
    (lambda i, x: (i < 2) | (x.max() > 0), None),
    (lambda i, x: ~((i < 2) & (x.max() < 0)), None),
    (lambda i, x: x.max() < 2, None),
    (lambda i, x: i < 100, None),
  ],
)
def test_a_while_is_known_to_be_short_only_if_its_test_needs_a_small_count(test, steps):
  def f(x):
    return lax.while_loop(lambda c: test(*c), lambda c: (c[0] + 1, c[1] - 1), (0, x))

  with rewrite.recording() as rewrites, forcing_regions():
    lower(jax.vmap(f), X)
  assert [x.likely_steps for x in rewrites[0].before.nodes if x.name == "while"] == [steps]


def test_a_constant_that_is_split_among_devices_settles_no_branch():
  mesh = jax.make_mesh((4,), ("x",), axis_types=(jax.sharding.AxisType.Auto,))

  @jax.shard_map(mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))
  def on_each_device(number, a, x):
    return lax.cond(number[0] == 0, jax.vmap(advance), lambda a, x: -x, a, x)

  assert_like_stock(lambda a, x: on_each_device(jnp.arange(4), a, x), A, X)


def test_the_place_of_the_extreme_of_one_entry_needs_no_entry():
  def f(a, x):
    return jax.vmap(advance)(a, x), jnp.argmax(unheld(a, x)[:, :1], 1)

  with forcing_regions():
    assert "igamma" not in lower(f, A, X).as_text(debug_info=True)
  assert_like_stock(f, A, X)


def test_the_live_branch_keeps_its_effects_and_its_switches():
  seen = []

  def f(a, x):
    lax.cond(is_small(0.5), lambda: jax.debug.callback(lambda: seen.append(1)), lambda: None)
    with jax_linalg.disabled():
      factor = lax.cond(is_small(0.5), jnp.linalg.cholesky, jnp.sin, a)
    return factor, jax.vmap(advance)(a, x)

  with forcing_regions():
    lowered = lower(f, A, X)
  jax.block_until_ready(lowered.compile()(A, X))
  jax.effects_barrier()
  assert seen == [1]
  assert "potrf" in lowered.as_text() and served_ops(lowered.as_text()) == {"region"}
