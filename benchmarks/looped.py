"""Times a kernel against stock JAX inside a compiled loop, where dispatch hides nothing."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
from jax_linalg._tools import timing
from jax_linalg._tools.cases import Case

_LOOP_SECONDS = 0.002  # Dispatch is then about a hundredth of a loop's time.


@dataclasses.dataclass(frozen=True)
class Duel:
  """Seconds per call, and what the routes would have chosen."""

  stock: float
  kernel: float
  routed_to_stock: bool

  @property
  def speed_up(self) -> float:
    return self.stock / self.kernel


def duel(case: Case, operands: Sequence[np.ndarray], seconds: float) -> Duel:
  # One program holds both loops and takes their length, so that a duel costs one compilation.
  def program(use_kernel: jax.Array, count: jax.Array, *operands: jax.Array) -> Any:
    loops = (functools.partial(_repeat, f) for f in (case.call, jax_linalg.disabled()(case.call)))
    return jax.lax.cond(use_kernel, *loops, count, operands)

  arrays = jax.device_put(list(operands))
  with forced():
    executable = jax.jit(program).lower(True, 1, *arrays).compile()

  def loop(use_kernel: bool, count: int) -> timing.Contender:
    args = *jax.device_put((use_kernel, count)), *arrays
    return lambda: jax.block_until_ready(executable(*args))

  sides = {"stock": False, "kernel": True}
  counts = {name: _calibrate(functools.partial(loop, side)) for name, side in sides.items()}
  times = timing.race({name: loop(sides[name], counts[name]) for name in sides}, seconds)
  stock, kernel = (times[name] / counts[name] for name in sides)
  return Duel(stock, kernel, routed_to_stock=case.reason_for_stock(operands) is not None)


def _repeat(f: Callable[..., Any], count: jax.Array, operands: Sequence[jax.Array]) -> Any:
  """Calls `f` `count` times. Each step seems to change the operands, so XLA can hoist nothing."""
  zero = count < 0

  def step(_: jax.Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
    touched = [x.at[(0,) * x.ndim].add(zero.astype(x.dtype)) for x in state[0]]
    return touched, f(*touched)

  results = jax.tree.map(jnp.zeros_like, jax.eval_shape(f, *operands))
  return jax.lax.fori_loop(0, count, step, (list(operands), results))[1]


def _calibrate(loop: Callable[[int], timing.Contender]) -> int:
  """The number of steps that fill a loop's time."""
  loop(1)()  # The first call may load libraries.
  count = 1
  while (elapsed := timing.time_call(loop(count))) < _LOOP_SECONDS:
    count = math.ceil(1.5 * count * _LOOP_SECONDS / elapsed)
  return count


def forced() -> contextlib.AbstractContextManager[Any]:
  """Sends every call that is lowered meanwhile to its kernel."""
  return mock.patch.dict(os.environ, JAX_LINALG_FORCE="all")
