"""Times a call as programs use it: between elementwise neighbours, and inside a `scan`.

A kernel that wins alone can lose there, since XLA fuses its own code with those neighbours and may
compile a small loop into one function.
"""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jax_linalg._tools import timing

_ROUNDS = 6
_ENOUGH_SECONDS = 0.1


class TimedLoop:
  """A compiled loop of `steps` calls of `f`."""

  def __init__(self, f: Callable[..., Any], operands: Sequence[Any], steps: int):
    def program(gains: jax.Array, *operands: jax.Array) -> Any:
      def step(totals: Any, gain: jax.Array) -> tuple[Any, None]:
        results = f(*(gain.astype(x.dtype) * x for x in operands))
        return jax.tree.map(jnp.add, totals, results), None

      zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(f, *operands))
      return jax.lax.scan(step, zeros, gains)[0]

    self.steps = steps
    # XLA cannot know that the gains are ones, so it hoists nothing out of the loop.
    self.run = timing.compiled(program, [np.ones(steps, np.int32), *operands])


def seconds_per_step(*loops: TimedLoop) -> list[float]:
  """The loops take turns, and each counts its fastest run, since noise only adds time."""
  for loop in loops:
    loop.run()  # The first run may load libraries.
  rounds, deadline = [], perf_counter() + _ENOUGH_SECONDS
  for _ in range(_ROUNDS):
    rounds.append([timing.time_call(loop.run) / loop.steps for loop in loops])
    if perf_counter() > deadline:
      break
  return [min(times) for times in zip(*rounds, strict=True)]
