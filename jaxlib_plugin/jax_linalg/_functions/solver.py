"""Solvers that are written in plain JAX for one problem, and that a region runs for a batch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.kernel import RoutedFunction
from jax_linalg.ops import Op

State = TypeVar("State")
# loop(goes_on, step, state, most) takes steps while `goes_on(state)`, but at most so many.
Loop = Callable[[Callable[[State], Array], Callable[[State], State], State, int], State]


def like(matrices: Any) -> tuple[Any, tuple[int, ...]]:
  """The dtype and the shape of one of them."""
  return matrices.dtype, matrices.shape[-2:]


def solver(
  op: Op | str,
  solve_one: Callable[..., Any],
  core_ranks: Sequence[int] | None = None,
  results: Callable[[Any], Sequence[tuple[Any, tuple[int, ...]]]] = lambda x: [like(x)],
) -> RoutedFunction:
  """The function of a batch, whose last operand is a matrix.

  Args:
    op: how its kernel is routed, or only a name if it has none.
    solve_one: takes a `Loop`, and one problem's operands and parameters. If its first result is not
      all finite, the problem has failed and gives NaN.
    core_ranks: how many axes of each operand belong to one problem, unless all are matrices.
    results: takes the last operand, and gives each result's dtype and shape for one problem.
  """

  @standard_arithmetic()
  def plain(loop: Loop[Any], *operands: Array, **params: Any) -> list[Array]:
    def all_or_nothing(*problem: Array) -> list[Array]:
      x, *others = jax.tree.leaves(solve_one(loop, *problem, **params))
      return [jnp.where(jnp.isfinite(x).all(), x, _not_a_number(x)), *others]

    if operands[-1].size == 0:
      batch = operands[-1].shape[:-2]
      return [jnp.zeros(batch + shape, dtype) for dtype, shape in results(operands[-1])]
    solve = all_or_nothing
    for _ in operands[-1].shape[:-2]:
      solve = jax.vmap(solve)
    return solve(*operands)

  return RoutedFunction(
    op,
    lambda *operands, **params: results(operands[-1]),
    functools.partial(plain, _until_done),
    functools.partial(plain, _to_the_limit),
    lambda *operands: with_one_batch(operands, core_ranks or [2] * len(operands)),
  )


def only_if(
  loop: Loop[Any], is_needed: Array, compute: Callable[[], State], otherwise: State
) -> State:
  """Like `lax.cond`, but under `vmap` it still skips the work if no problem needs it."""
  result: State = loop(lambda _: is_needed, lambda _: compute(), otherwise, 1)
  return result


def _not_a_number(like: Array) -> complex:
  return complex(jnp.nan, jnp.nan) if jnp.iscomplexobj(like) else jnp.nan


def _until_done(
  goes_on: Callable[[State], Array], step: Callable[[State], State], state: State, most: int
) -> State:
  _, state = lax.while_loop(
    lambda pair: (pair[0] < most) & goes_on(pair[1]),
    lambda pair: (pair[0] + 1, step(pair[1])),
    (jnp.int32(0), state),
  )
  return state


def _to_the_limit(
  goes_on: Callable[[State], Array], step: Callable[[State], State], state: State, most: int
) -> State:
  """Gives the same. Devices that share a batch would have to agree on stopping any sooner."""

  def masked_step(_: Array, old: State) -> State:
    new: State = jax.tree.map(functools.partial(jnp.where, goes_on(old)), step(old), old)
    return new

  last: State = lax.fori_loop(jnp.int32(0), jnp.int32(most), masked_step, state)
  return last
