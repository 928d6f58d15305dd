"""`peel` cuts a `while` in two where a vote within it dies."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import jaxpr_as_fun

import jax_linalg
from jax_linalg._jax.reading import read_graph
from jax_linalg._jax.writing import write_graph
from jax_linalg._regions.analysis.axes import DyingVote
from jax_linalg._regions.analysis.peeling import peel

STEPS = 6


def warming_up(step, is_new, last_new_step, x):
  """It adds 100 while any example is new, and 1 from then on."""

  def once(state):
    step, is_new, x = state
    return step + 1, is_new & (step < last_new_step), x + jnp.where(jnp.any(is_new), 100, 1)

  return lax.while_loop(lambda state: state[0] < STEPS, once, (step, is_new, x))


def has_vote(loop):
  return any(node.name == "reduce_or" for node in loop.bodies[1].nodes)


@pytest.mark.parametrize(
  "is_new, last_new_steps, steps_with_vote",
  [([True, True], [0, 2], 3), ([False, False], [9, 9], 0), ([False, True], [0, 9], STEPS)],
  ids=["it dies on the way", "it starts dead", "it outlives the loop"],
)
def test_the_first_loop_ends_with_the_vote_and_the_second_goes_on_without(
  is_new, last_new_steps, steps_with_vote
):
  args = np.int32(0), np.array(is_new), np.int32(last_new_steps), np.int32([0, 7])
  graph = read_graph(jax.make_jaxpr(warming_up)(*args), "cpu", is_split=False, screen=print)
  (loop,) = graph.nodes
  (vote,) = (node for node in loop.bodies[1].nodes if node.name == "reduce_or")
  first, rest = peel(loop, DyingVote(vote, flag=1))
  assert has_vote(first) and not has_vote(rest)

  outputs = [first.outputs[0], *graph.outputs]
  peeled = dataclasses.replace(graph, nodes=[first, rest], outputs=outputs, is_rewritten=True)
  with jax_linalg.disabled():
    steps_in_first, *results = jax.jit(jaxpr_as_fun(write_graph(peeled)))(*args)
    np.testing.assert_equal(jax.device_get(results), jax.device_get(warming_up(*args)))
  assert steps_in_first == steps_with_vote
