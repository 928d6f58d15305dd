"""A loop that tests the whole batch joins a region only if packs may leave it on their own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jax_linalg._regions.ir import instructions as ir
from regions import assert_like_stock, compiled_programs

# Whole packs need no pass at all, and others few.
SIZES = np.repeat([0.1, 3, 1000, 0.2, 40], 16) * np.random.default_rng(0).uniform(1, 2, 80)
A = SIZES[:, None, None] * np.eye(3)


def wants(a):
  return jnp.abs(a).sum((-2, -1)) > 4


def roots(a, fault=None, most_steps=99):
  """Takes the Cholesky factor of each matrix until it is small."""

  def goes_on(state):
    step, _, a, _ = state
    vote = jnp.all(wants(a)) if fault == "all must want to" else jnp.any(wants(a))
    return (vote | (step < 2) if fault == "it has a least count" else vote) & (step < most_steps)

  def once(state):
    step, flag, a, count = state
    new = jnp.linalg.cholesky(a)
    if fault == "examples meet":
      new = new + new.mean(0) / 1000
    kept = a / 2 if fault == "an update is not masked" else a
    count = count + 1 if fault == "a count is not masked" else jnp.where(flag, count + 1, count)
    next_flag = {
      "the flag outlasts the wish": flag,
      "the flag is for the old state": flag & wants(a),
      "the flag comes back": ~flag | wants(new),
    }.get(fault, flag & wants(new))
    return step + 1, next_flag, jnp.where(flag[..., None, None], new, kept), count

  first = jnp.ones_like(wants(a)) if fault == "the flag starts set" else wants(a)
  step, _, a, count = lax.while_loop(goes_on, once, (0, first, a, jnp.zeros_like(first, int)))
  return (a, count, step) if fault == "the steps are read" else (a, count)


def loops_that_packs_leave(f, a):
  """How many `while` loops regions hold for a batch, having checked the results."""
  assert_like_stock(f, a, tolerance=1e-13, held="")
  held = (
    x
    for program in compiled_programs(f, a)
    if program.batch > 1
    for x in ir.walk(program.instructions)
  )
  return sum(isinstance(x, ir.Loop) and x.length is None for x in held)


@pytest.mark.parametrize(
  "batch, most_steps", [((80,), 0), ((80,), 2), ((5, 16), 99), ((40, 2), 99)]
)
def test_a_masked_loop_joins_whole(batch, most_steps):
  assert loops_that_packs_leave(lambda a: roots(a, None, most_steps), A.reshape(*batch, 3, 3)) == 1


def test_it_joins_within_another_loop():
  def f(a):
    return lax.scan(lambda a, _: (9 * roots(a)[0], roots(2 * a)[1]), a, length=3)

  assert loops_that_packs_leave(f, A) == 2


@pytest.mark.parametrize(
  "fault",
  [
    "all must want to",
    "it has a least count",
    "examples meet",
    "an update is not masked",
    "a count is not masked",
    "the flag outlasts the wish",
    "the flag is for the old state",
    "the flag comes back",
    "the flag starts set",
    "the steps are read",
  ],
)
def test_no_pack_leaves_any_other_loop_on_its_own(fault):
  assert loops_that_packs_leave(lambda a: roots(a, fault), A) == 0


def test_loops_that_are_mapped_again_keep_their_own_counts():
  loops_that_packs_leave(jax.vmap(lambda a: roots(a, "the steps are read")), A.reshape(5, 16, 3, 3))


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_vote_within_the_body_is_left_behind_only_if_its_flag_stays_clear(comes_back):
  def f(a):
    def once(state):
      step, is_new, a = state
      a = jnp.where(jnp.any(is_new), a + jnp.eye(3), jnp.linalg.cholesky(a))
      return step + 1, (is_new | (comes_back & (step == 3))) & (a[:, 0, 0] < 3), a

    return lax.while_loop(lambda state: state[0] < 7, once, (0, wants(a) | (a[:, 0, 0] < 1), a))

  assert loops_that_packs_leave(f, A) == (not comes_back)
