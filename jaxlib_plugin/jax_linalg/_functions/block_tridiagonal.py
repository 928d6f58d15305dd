"""`solve_block_tridiagonal`."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import adjoint, hermitian_part, standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.solver import Loop, solver
from jax_linalg.ops import functions

_left_solve = functools.partial(lax.linalg.triangular_solve, left_side=True)


def solve_block_tridiagonal(
  dl: ArrayLike,
  d: ArrayLike,
  du: ArrayLike | None,
  b: ArrayLike,
  *,
  assume_a: Literal["gen", "pos"] = "gen",
) -> Array:
  """Solves `dl[i - 1] @ x[i - 1] + d[i] @ x[i] + du[i] @ x[i + 1] = b[i]` for all N blocks.

  Args:
    dl: the blocks below the diagonal, `(..., N - 1, n, n)`. All batch axes broadcast.
    d: those on it, `(..., N, n, n)`.
    du: those above it, like `dl`; or None for the adjoints of `dl`.
    b: one vector in blocks, `(N, n)`, or matrices `(..., N, n, k)`.
    assume_a: "gen" for partial pivoting, also between blocks, so that any of them may be singular.
      Or "pos" for Cholesky's method, on the Hermitian part, which must be positive definite.

  Returns:
    `x`, of shape `(..., N, n)` or `(..., N, n, k)`. It is NaN where the matrix is singular, or is
    wrongly assumed to be positive definite.

  Example:
    >>> dl, d = jnp.array([[[2.0]]]), jnp.array([[[4.0]], [[5.0]]])
    >>> jax_linalg.solve_block_tridiagonal(dl, d, None, jnp.array([[8.0], [12.0]])).tolist()
    [[1.0], [2.0]]
  """
  function = "solve_block_tridiagonal"
  arguments.check_assumption(function, assume_a)
  d = arguments.shaped(function, "d", d, ("N", "n", "n"))
  count, n, _ = d.shape[-3:]
  if count == 0:
    raise ValueError(f"{function}: `d` must hold at least one block, but has shape {d.shape}")
  dl = arguments.shaped(function, "dl", dl, (count - 1, n, n))
  du = None if du is None else arguments.shaped(function, "du", du, (count - 1, n, n))
  b = arguments.right_hand_sides(function, b, (count, n))
  upper = {} if du is None else {"du": (du, 3)}
  arguments.check_batches(function, dl=(dl, 3), d=(d, 3), **upper, b=(b, min(b.ndim, 3)))
  x: Array = _solve(dl, d, du, b, positive_definite=assume_a == "pos")
  return x


@functools.partial(jax.jit, static_argnames="positive_definite")
@standard_arithmetic()
def _solve(dl: Array, d: Array, du: Array | None, b: Array, *, positive_definite: bool) -> Array:
  # Without `du`, the kernel mirrors `dl` as it reads. That spares a long system a copy.
  form = {"positive_definite": positive_definite, "mirrored": du is None}
  arrays = dl, d, dl if du is None else du, b[..., None] if b.ndim == 2 else b
  dtype = arguments.result_dtype(*arrays)
  *blocks, sides = with_one_batch([arguments.widen(x, dtype) for x in arrays], (3, 3, 3, 3))
  lower, main, upper = lax.stop_gradient(blocks)

  def solve(*operands: Array) -> Array:
    stacked = (x.reshape(*x.shape[:-3], x.shape[-3] * x.shape[-2], x.shape[-1]) for x in operands)
    return _SOLVER(*stacked, **form)[0].reshape(sides.shape)

  transposed = (
    (lower.conj(), main.mT, upper.conj()) if du is None else (upper.mT, main.mT, lower.mT)
  )
  diagonals = _diagonals(blocks[0], blocks[1], blocks[2], **form)
  x: Array = lax.custom_linear_solve(
    functools.partial(_product, *diagonals),
    sides,
    lambda _, sides: solve(lower, main, upper, sides),
    lambda _, sides: solve(*transposed, sides),
  )
  return (x[..., 0] if b.ndim == 2 else x).astype(dtype)


def _diagonals(
  dl: Array, d: Array, du: Array, *, positive_definite: bool, mirrored: bool
) -> tuple[Array, Array, Array]:
  """The blocks of the matrix that is solved."""
  du = adjoint(du) if mirrored else du
  if not positive_definite:
    return dl, d, du
  lower = dl / 2 + adjoint(du) / 2
  return lower, hermitian_part(d), adjoint(lower)


def _product(dl: Array, d: Array, du: Array, x: Array) -> Array:
  from_before, from_after = dl @ x[..., :-1, :, :], du @ x[..., 1:, :, :]
  zero = jnp.zeros_like(x[..., :1, :, :])
  return jnp.concatenate([zero, from_before], -3) + d @ x + jnp.concatenate([from_after, zero], -3)


def _solve_one(loop: Loop[Any], *stacked: Array, positive_definite: bool, mirrored: bool) -> Array:
  """Each operand has its blocks one above another."""
  n = stacked[1].shape[1]
  *blocks, b = (x.reshape(x.shape[0] // n, n, x.shape[1]) for x in stacked)
  dl, d, du = _diagonals(*blocks, positive_definite=positive_definite, mirrored=mirrored)
  x = _by_cholesky(dl, d, b) if positive_definite else _by_lu(dl, d, du, b)
  return x.reshape(stacked[-1].shape)


def _by_cholesky(dl: Array, d: Array, b: Array) -> Array:
  n = d.shape[-1]
  factor = functools.partial(lax.linalg.cholesky, symmetrize_input=False)

  def eliminate(state: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, Any]:
    (pivot, rhs), (lower, next_pivot, next_rhs) = state, row
    root = factor(pivot)
    solved = _left_solve(root, jnp.hstack([adjoint(lower), rhs]), lower=True)
    update = adjoint(solved[:, :n]) @ solved
    return (next_pivot - update[:, :n], next_rhs - update[:, n:]), (root, solved)

  def substitute(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
    root, solved = row
    x = _left_solve(adjoint(root), solved[:, n:] - solved[:, :n] @ later)
    return x, x

  (pivot, rhs), rows = lax.scan(eliminate, (d[0], b[0]), (dl, d[1:], b[1:]))
  root = factor(pivot)
  last = _left_solve(adjoint(root), _left_solve(root, rhs, lower=True))
  _, x = lax.scan(substitute, last, rows, reverse=True)
  return jnp.concatenate([x, last[None]])


def _by_lu(dl: Array, d: Array, du: Array, b: Array) -> Array:
  """Each step factors a column of two blocks. Its exchanges fill a second diagonal above."""
  n = d.shape[-1]
  du = jnp.concatenate([du, jnp.zeros_like(d[:1])])

  def reduce(rows: Array) -> tuple[Array, Array, Array]:
    """U, the rows of L⁻¹ P [the other columns] that go with it, and those that are left."""
    lu, _, order = lax.linalg.lu(rows[:, :n])
    others = rows[:, n:].at[order.astype(jnp.uint32)].get(mode="promise_in_bounds")
    done = _left_solve(lu[:n], others[:n], lower=True, unit_diagonal=True)
    return lu[:n], done, others[n:] - lu[n:] @ done

  def eliminate(rest: Array, row: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
    widened = jnp.hstack([rest[:, : 2 * n], jnp.zeros_like(row[0]), rest[:, 2 * n :]])
    upper, done, rest = reduce(jnp.vstack([widened, jnp.hstack(row)]))
    return rest, (upper, done)

  def substitute(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
    upper, done = row
    x = _left_solve(upper, done[:, 2 * n :] - done[:, : 2 * n] @ later)
    return jnp.vstack([x, later[:n]]), x

  rest, rows = lax.scan(eliminate, jnp.hstack([d[0], du[0], b[0]]), (dl, d[1:], du[1:], b[1:]))
  upper, done, _ = reduce(jnp.hstack([rest[:, :n], rest[:, 2 * n :]]))
  last = _left_solve(upper, done)
  _, x = lax.scan(substitute, jnp.vstack([last, jnp.zeros_like(last)]), rows, reverse=True)
  return jnp.concatenate([x, last[None]])


_SOLVER = solver(functions.BLOCK_TRIDIAGONAL, _solve_one)
