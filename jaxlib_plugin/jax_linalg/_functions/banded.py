"""Banded systems, in LAPACK's storage: entry (i, j) of the matrix is `ab[u + i - j, j]`."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_linalg._derivatives.algebra import standard_arithmetic
from jax_linalg._functions import arguments
from jax_linalg._functions.batches import with_one_batch
from jax_linalg._functions.solver import Loop, solver
from jax_linalg.ops import functions


def solve_banded(
  l_and_u: tuple[int, int],
  ab: ArrayLike,
  b: ArrayLike,
  overwrite_ab: bool = False,
  overwrite_b: bool = False,
  check_finite: bool = True,
) -> Array:
  """Solves `a @ x = b` for banded `a`, with partial pivoting, like `scipy.linalg.solve_banded`.

  Args:
    l_and_u: how many diagonals lie below and above the main one. They are static under `jit`.
    ab: `(..., l + u + 1, n)`, with `ab[u + i - j, j] == a[i, j]`. Its corners are not read.
    b: one vector `(n,)`, or matrices `(..., n, k)` whose batch axes broadcast with those of `ab`.
    overwrite_ab: ignored, as are `overwrite_b` and `check_finite`.

  Returns:
    `x`, of shape `(..., n)` or `(..., n, k)`. It is NaN where `a` is singular.

  Example:
    >>> ab = jnp.array([[1.0, 2.0, 4.0], [1.0, 1.0, 0.0]])
    >>> jax_linalg.solve_banded((1, 0), ab, jnp.array([1.0, 5.0, 14.0])).tolist()
    [1.0, 2.0, 3.0]
  """
  try:
    below, above = map(operator.index, l_and_u)
  except (TypeError, ValueError):
    raise TypeError(
      f"solve_banded: `l_and_u` must be two static integers, not {l_and_u!r}"
    ) from None
  if min(below, above) < 0:
    raise ValueError(f"solve_banded: `l_and_u` must not be negative, but is {l_and_u!r}")
  ab = arguments.shaped("solve_banded", "ab", ab, (below + above + 1, "n"))
  x: Array = _solve_general(ab, _checked_sides("solve_banded", ab, b), below=below)
  return x


def solveh_banded(
  ab: ArrayLike,
  b: ArrayLike,
  overwrite_ab: bool = False,
  overwrite_b: bool = False,
  lower: bool = False,
  check_finite: bool = True,
) -> Array:
  """Solves `a @ x = b` for positive definite banded `a`, like `scipy.linalg.solveh_banded`.

  Args:
    ab: `(..., u + 1, n)`, with `ab[u + i - j, j] == a[i, j]` for i ≤ j. Its corner is not read.
    b: one vector `(n,)`, or matrices `(..., n, k)` whose batch axes broadcast with those of `ab`.
    lower: whether `ab[i - j, j] == a[i, j]` for i ≥ j instead.
    overwrite_ab: ignored, as are `overwrite_b` and `check_finite`.

  Returns:
    `x`, of shape `(..., n)` or `(..., n, k)`. It is NaN where `a` is not positive definite.

  Example:
    >>> ab = jnp.array([[0.0, 2.0], [4.0, 5.0]])
    >>> jax_linalg.solveh_banded(ab, jnp.array([8.0, 12.0])).tolist()
    [1.0, 2.0]
  """
  ab = arguments.shaped("solveh_banded", "ab", ab, ("u + 1", "n"))
  if ab.shape[-2] == 0:
    raise ValueError(f"solveh_banded: `ab` must hold the main diagonal, but has shape {ab.shape}")
  x: Array = _solve_hermitian(ab, _checked_sides("solveh_banded", ab, b), lower=bool(lower))
  return x


def _checked_sides(function: str, ab: Array, b: ArrayLike) -> Array:
  b = arguments.right_hand_sides(function, b, ab.shape[-1:])
  arguments.check_batches(function, ab=(ab, 2), b=(b, min(b.ndim, 2)))
  return b


@functools.partial(jax.jit, static_argnames="below")
@standard_arithmetic()
def _solve_general(ab: Array, b: Array, *, below: int) -> Array:
  dtype, above = arguments.result_dtype(ab, b), ab.shape[-2] - 1 - below
  ab, sides = _prepared(ab, b, dtype)
  fixed = lax.stop_gradient(ab)

  def solve(ab: Array, below: int, sides: Array) -> Array:
    # A kernel's attributes are truths, so it learns the number from the length of an operand.
    return _GENERAL(ab, jnp.zeros(below + 1, ab.dtype), sides)[0]

  x: Array = lax.custom_linear_solve(
    lambda x: _product(_transposed(ab, above), below, x),
    sides,
    lambda _, sides: solve(fixed, below, sides),
    lambda _, sides: solve(_transposed(fixed, above), above, sides),
  )
  return (x[..., 0] if b.ndim == 1 else x).astype(dtype)


@functools.partial(jax.jit, static_argnames="lower")
@standard_arithmetic()
def _solve_hermitian(ab: Array, b: Array, *, lower: bool) -> Array:
  dtype, width = arguments.result_dtype(ab, b), ab.shape[-2] - 1
  ab, sides = _prepared(ab, b, dtype)
  fixed = lax.stop_gradient(ab)
  x: Array = lax.custom_linear_solve(
    lambda x: _product(_both_triangles(ab, lower).conj(), width, x),
    sides,
    lambda _, sides: _HERMITIAN(fixed, sides, lower=lower)[0],
    lambda _, sides: _HERMITIAN(fixed.conj(), sides, lower=lower)[0],
  )
  return (x[..., 0] if b.ndim == 1 else x).astype(dtype)


def _prepared(ab: Array, b: Array, dtype: Any) -> list[Array]:
  sides = b[:, None] if b.ndim == 1 else b
  return with_one_batch([arguments.widen(x, dtype) for x in (ab, sides)], (2, 2))


def _pad_last(x: Array, before: int, after: int) -> Array:
  return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)])


def _skewed(x: Array, start: int) -> Array:
  """Moves row p to the right by p - start, and fills with zeros."""
  *batch, rows, n = x.shape
  # Rows that are cut one entry shorter than they were laid out each begin one entry later.
  flat = _pad_last(x, 0, rows).reshape(*batch, rows * (n + rows))
  return flat[..., :-rows].reshape(*batch, rows, n + rows - 1)[..., start : start + n]


def _transposed(ab: Array, above: int) -> Array:
  """The band of Aᵀ, with zeros in its corners. Its column i is row i of A, from the left."""
  return _skewed(ab, above)[..., ::-1, :]


def _both_triangles(ab: Array, lower: bool) -> Array:
  """The whole band of a Hermitian matrix, with zeros in its corners."""
  width = ab.shape[-2] - 1
  mirrored = _transposed(ab, 0 if lower else width).conj()
  own = _transposed(mirrored, width if lower else 0).conj()
  top, bottom = (mirrored, own) if lower else (own, mirrored)
  main = bottom[..., :1, :].real.astype(ab.dtype)
  return jnp.concatenate([top[..., :-1, :], main, bottom[..., 1:, :]], axis=-2)


def _product(rows: Array, below: int, x: Array) -> Array:
  """A X, given the band of Aᵀ."""
  count, n = rows.shape[-2:]
  padded = _pad_last(x.mT, below, count - 1 - below)
  terms = (rows[..., p : p + 1, :] * padded[..., p : p + n] for p in range(count))
  return functools.reduce(operator.add, terms).mT


def _general_of_one(loop: Loop[Any], ab: Array, below_and_main: Array, b: Array) -> Array:
  below = below_and_main.size - 1
  return _eliminate(_transposed(ab, ab.shape[0] - 1 - below), below, b, positive_definite=False)


def _hermitian_of_one(loop: Loop[Any], ab: Array, b: Array, *, lower: bool) -> Array:
  return _eliminate(_both_triangles(ab, lower).conj(), ab.shape[0] - 1, b, positive_definite=True)


def _eliminate(rows: Array, below: int, b: Array, *, positive_definite: bool) -> Array:
  """Solves A X = B, given the band of Aᵀ. Without pivoting, this is Cholesky's method less roots.

  A window slides down the diagonal, with the rows of [A, B] that reach its first column. Rows of
  the identity before and after A spare the ends any steps of their own.
  """
  width, sides = rows.shape[0], b.shape[1]
  leading = jnp.pad(jnp.eye(below, width, dtype=b.dtype), [(0, 0), (0, sides)])
  trailing = jnp.zeros_like(leading).at[:, below].set(1)
  places = jnp.arange(below + 1)[:, None]

  def advance(window: Array, row: Array) -> tuple[Array, Array]:
    window = jnp.vstack([window, row])
    if positive_definite:
      pivot = jnp.where(window[0, 0].real > 0, window[0], jnp.nan)
    else:
      is_pivot = places == abs(window[:, 0]).argmax()
      pivot = jnp.where(is_pivot, window, 0).sum(0)
      window = jnp.where(is_pivot, window[0], window)
    rest = window[1:] - window[1:, :1] / pivot[0] * pivot
    return jnp.hstack([rest[:, 1:width], jnp.zeros_like(rest[:, :1]), rest[:, width:]]), pivot

  def substitute(later: Array, row: Array) -> tuple[Array, Array]:
    x = (row[width:] - (row[1:width, None] * later).sum(0)) / row[0]
    return jnp.vstack([x, later])[:-1], x

  _, upper = lax.scan(advance, leading, jnp.vstack([jnp.hstack([rows.T, b]), trailing]))
  _, x = lax.scan(substitute, jnp.zeros((width - 1, sides), b.dtype), upper[below:], reverse=True)
  return x


_GENERAL = solver(functions.SOLVE_BANDED, _general_of_one, (2, 1, 2))
_HERMITIAN = solver(functions.SOLVEH_BANDED, _hermitian_of_one, (2, 2))
