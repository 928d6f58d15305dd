"""Cuts a `while` in two where a vote within it dies. `planning/votes.py` explains votes."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from jax_linalg._jax.graphs import Node, literal
from jax_linalg._jax.loops import Loop
from jax_linalg._jax.reading import identity, nodes_of
from jax_linalg._regions.analysis.axes import DyingVote


def peel(node: Node, dying: DyingVote) -> tuple[Node, Node]:
  """Returns two loops: one that runs while some example has the flag, and one without the vote."""
  loop, (vote, flag) = Loop.of(node), dying
  assert loop.test
  between = [carry.final.fresh() for carry in loop.carried]

  (wanted,) = loop.test.outputs
  goes_on = wanted.fresh()
  added = nodes_of(
    _while_some, [wanted, loop.tested(loop.carried[flag])], goes_on, vote.replace(inlined_calls=0)
  )
  test = dataclasses.replace(
    loop.test, nodes=[*loop.test.nodes, *added], outputs=[goes_on], is_rewritten=True
  )
  first = node.replace(outputs=between, bodies=[test, node.bodies[1]], likely_steps=1)

  failed = identity(literal(np.array(False)), vote.outputs[0], vote)
  carried = [
    carry._replace(initial=value) for carry, value in zip(loop.carried, between, strict=True)
  ]
  return first, loop.replace(
    carried=carried, nodes=[failed if x is vote else x for x in loop.nodes]
  ).as_node(node)


def _while_some(goes_on: Any, flags: Any) -> Any:
  return goes_on & jnp.any(flags)
