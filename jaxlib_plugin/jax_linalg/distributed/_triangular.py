"""Triangular solves with a matrix sharded by rows."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding

from jax_linalg.distributed._layout import MeshLayout, matmul, solve_on_matrices
from jax_linalg.distributed._panels import Panels, square_layout

_TRANS: dict[int | str, str] = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


def solve_triangular(
  a: Array,
  b: Array,
  *,
  trans: int | str = 0,
  lower: bool = False,
  unit_diagonal: bool = False,
  sharding: NamedSharding | None = None,
) -> Array:
  """SciPy's `solve_triangular`, for `b[..., n]` or `b[..., n, k]`. All are sharded by rows."""
  if trans not in _TRANS:
    raise ValueError(f"trans must be one of {list(_TRANS)}, not {trans!r}")
  return _solve_triangular(a, b, square_layout(a, sharding), _TRANS[trans], lower, unit_diagonal)


def cho_solve(
  factor_and_lower: tuple[Array, bool], b: Array, *, sharding: NamedSharding | None = None
) -> Array:
  """SciPy's `cho_solve`: `cho_solve((cholesky(a), True), b)` is a⁻¹ b, sharded by rows."""
  factor, lower = factor_and_lower
  return _cho_solve(factor, b, square_layout(factor, sharding), bool(lower))


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _solve_triangular(
  a: Array, b: Array, layout: MeshLayout, trans: str, lower: bool, unit_diagonal: bool
) -> Array:
  panels = Panels.of(layout, a.shape[-1])

  def local(a: Array, b: Array) -> Array:
    a = panels.deal_triangle(a, lower, unit_diagonal)
    if trans != "N":
      a = panels.transpose(a.conj() if trans == "C" else a)
    return panels.collect(solve(panels, a, panels.deal(b), lower == (trans == "N")))

  return solve_on_matrices(local, layout, layout, a, b)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _cho_solve(factor: Array, b: Array, layout: MeshLayout, lower: bool) -> Array:
  panels = Panels.of(layout, factor.shape[-1])

  def local(factor: Array, b: Array) -> Array:
    factor = panels.deal_triangle(factor, lower)
    adjoint = panels.transpose(factor.conj())
    l, u = (factor, adjoint) if lower else (adjoint, factor)
    y = solve(panels, l, panels.deal(b), lower=True)
    return panels.collect(solve(panels, u, y, lower=False))

  return solve_on_matrices(local, layout, layout, factor, b)


def solve(panels: Panels, a: Array, b: Array, lower: bool) -> Array:
  """a⁻¹ b for operands that have been dealt, with derivatives that do not enter the loops."""
  return lax.custom_linear_solve(
    lambda x: panels.multiply(a, x),
    b,
    solve=lambda _, b: _substitute(panels, a, b, lower),
    transpose_solve=lambda _, b: _substitute(panels, panels.transpose(a), b, not lower),
  )


@functools.partial(jax.jit, static_argnums=(0, 3))  # Derivatives trace it many times over.
def _substitute(panels: Panels, a: Array, b: Array, lower: bool) -> Array:
  """Block substitution by columns (Golub & Van Loan, §3.1.4)."""

  def step(i: Array, b: Array) -> Array:
    k = i if lower else panels.count - 1 - i
    columns = panels.columns(a, k)

    # xₖ = Aₖₖ⁻¹ bₖ, on every device.
    both = panels.gather(jnp.hstack([panels.rows(columns, k), panels.rows(b, k)]))
    diagonal, x = both[:, : panels.width], both[:, panels.width :]
    x = lax.linalg.triangular_solve(diagonal, x, left_side=True, lower=lower)

    # bᵢ -= Aᵢₖ xₖ
    def update(row: Array, b: Array) -> Array:
      left, band = (lax.dynamic_slice_in_dim(y, row, panels.band_height) for y in (columns, b))
      return lax.dynamic_update_slice_in_dim(b, band - matmul(left, x), row, axis=0)

    b = panels.for_bands(k + 1 if lower else 0, panels.count if lower else k, update, b)
    return panels.store(b, k, x)

  return lax.fori_loop(0, panels.count, step, b)
