"""Times a kernel against stock JAX inside a compiled loop, where dispatch hides nothing."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import jax_linalg
from jax_linalg._routing import decision
from jax_linalg._tools import timing
from jax_linalg._tools.cases import Case
from jax_linalg.ops import OPS, Problem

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
  with unrouted(case.op) as verdicts:
    executable = jax.jit(program).lower(True, 1, *arrays).compile()

  def loop(use_kernel: bool, count: int) -> timing.Contender:
    args = *jax.device_put((use_kernel, count)), *arrays
    return lambda: jax.block_until_ready(executable(*args))

  sides = {"stock": False, "kernel": True}
  counts = {name: _calibrate(functools.partial(loop, side)) for name, side in sides.items()}
  times = timing.race({name: loop(sides[name], counts[name]) for name in sides}, seconds)
  stock, kernel = (times[name] / counts[name] for name in sides)
  # With no verdict, the call went to stock before the routes were asked.
  return Duel(stock, kernel, routed_to_stock=not verdicts or any(verdicts))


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


@contextlib.contextmanager
def unrouted(op: str | None = None) -> Iterator[list[str | None]]:
  """Sends every call to its kernel, and collects what the routes say of the op meanwhile."""
  routes, verdicts = dict(decision._STOCK_IS_FASTER), []

  def overrule(problem: Problem, platform: Any) -> None:
    if op and problem.target in OPS[op].targets:
      verdicts.append(routes[platform.vendor](problem, platform))

  with mock.patch.dict(decision._STOCK_IS_FASTER, dict.fromkeys(routes, overrule)):
    yield verdicts
