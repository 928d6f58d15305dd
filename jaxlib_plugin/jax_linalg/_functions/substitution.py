"""Substitution by products and elementwise arithmetic, which keep any sharding of b."""

import jax.numpy as jnp
from jax import Array, lax

_WIDEST_PANEL = 16


def solve_factored(lower: Array, upper: Array, b: Array, row_order: Array | None = None) -> Array:
  """U⁻¹ L⁻¹ b[row_order]. Each factor is read in its triangle, and its batch broadcasts to b's."""
  n = b.shape[-2]
  panels = -(-n // _WIDEST_PANEL)
  width = -(-n // panels) if isinstance(n, int) else _WIDEST_PANEL
  indices = jnp.arange(panels * width)

  def padded(t: Array) -> Array:  # With rows and columns of the identity.
    return jnp.pad(t, [(0, 0)] * (t.ndim - 2) + [(0, indices.size - n)] * 2) + jnp.diag(
      indices >= n
    )

  # With the rows first, each step works on contiguous numbers.
  if row_order is None:
    x = jnp.moveaxis(b, -2, 0)
  elif row_order.size == n:
    x = jnp.moveaxis(b, -2, 0).at[row_order.ravel()].get(mode="promise_in_bounds")
  else:  # A gather with batch axes of its own might not stay sharded.
    x = jnp.einsum("...ij,...jk->i...k", (row_order[..., None] == indices[:n]).astype(b.dtype), b)
  x = jnp.pad(x, [(0, indices.size - n)] + [(0, 0)] * (x.ndim - 1))
  x = _substitute(padded(lower), x, width, forward=True)
  x = _substitute(padded(upper), x, width, forward=False)
  return jnp.moveaxis(x[:n], 0, -2)


def _substitute(t: Array, x: Array, width: int, forward: bool) -> Array:
  """Solves for `width` rows of x at a time, each of those panels row by row."""
  steps = x.shape[0] // width

  def solve_step(step: Array, x: Array) -> Array:
    start = (step if forward else steps - 1 - step) * width
    rows = lax.dynamic_slice_in_dim(t, start, width, axis=-2)
    block = lax.dynamic_slice_in_dim(rows, start, width, axis=-1)
    rest = lax.dynamic_slice_in_dim(x, start, width)
    if steps != 1:
      columns = jnp.arange(x.shape[0])
      is_solved = columns < start if forward else columns >= start + width
      rest -= jnp.einsum("...ij,j...k->i...k", jnp.where(is_solved, rows, 0), x)
    solved = rest / block[..., 0] if width == 1 else _substitute(block, rest, 1, forward)
    return lax.dynamic_update_slice_in_dim(x, solved, start, axis=0)

  solution: Array = lax.fori_loop(0, steps, solve_step, x)
  return solution
