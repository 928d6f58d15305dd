"""Square matrices with their rows in cyclic order, for use inside `shard_map`.

In blocks, the last device would own most of a lower triangle. In cyclic order every device owns an
equal share of each *panel* of consecutive rows, so all do the same work at every step.
"""

import dataclasses
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding

from jax_linalg.distributed._exchange import ceil_div, resize, swap, to_blocks, to_cyclic
from jax_linalg.distributed._layout import MeshAxes, MeshLayout, matmul, row_layout

# Wider panels need fewer collectives, but every device stores one and factors its diagonal block.
_WIDEST = 128
# Shapes in a loop are fixed, so updates follow the triangle in this many bands of rows.
_BANDS = 8


def square_layout(a: Array, sharding: NamedSharding | None) -> MeshLayout:
  layout = row_layout(a, sharding)
  if a.shape[-2] != a.shape[-1]:
    raise ValueError(f"expected square matrices, not shape {a.shape}")
  return layout


@dataclasses.dataclass(frozen=True)
class Panels:
  """A matrix of order n, padded with the identity to `count` panels of `width` rows."""

  over: MeshAxes
  n: int
  devices: int
  count: int
  share: int  # The rows of a panel that one device holds.

  @classmethod
  def of(cls, layout: MeshLayout, n: int) -> Self:
    p = layout.devices(-2)
    count = _BANDS * ceil_div(n // p, _BANDS * max(1, _WIDEST // p))
    return cls(layout.splits[-2], n, p, count, ceil_div(n // p, count))

  @property
  def width(self) -> int:
    return self.share * self.devices

  @property
  def band_height(self) -> int:
    return self.share * self.count // _BANDS

  def deal(self, x: Array) -> Array:
    """Puts rows in cyclic order, and pads them with zeros."""
    return resize(to_cyclic(x, self.over), 0, self.count * self.share)

  def collect(self, x: Array) -> Array:
    """The inverse of `deal`."""
    return to_blocks(x[: self.n // self.devices], self.over)

  def deal_triangle(self, a: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    """Deals one triangle of a matrix, and pads it with the identity."""
    a = resize(self.deal(a), 1, self.count * self.width)
    i, j = self.indices()
    a = jnp.where(i >= j if lower else i <= j, a, 0)
    return jnp.where((i == j) & (unit_diagonal | (i >= self.n)), 1, a)

  def indices(self) -> tuple[Array, Array]:
    """The row and the column, in the whole matrix, of this device's entries."""
    rows = jnp.arange(self.count * self.share) * self.devices + lax.axis_index(self.over)
    return rows[:, None], jnp.arange(self.count * self.width)[None, :]

  def rows(self, x: Array, k: Array) -> Array:
    """This device's rows of panel k."""
    return lax.dynamic_slice_in_dim(x, k * self.share, self.share)

  def columns(self, a: Array, k: Array) -> Array:
    return lax.dynamic_slice_in_dim(a, k * self.width, self.width, axis=1)

  def gather(self, rows: Array) -> Array:
    """These rows of every device, in their true order."""
    return lax.collapse(lax.all_gather(rows, self.over).swapaxes(0, 1), 0, 2)

  def store(self, x: Array, k: Array, panel: Array) -> Array:
    """Overwrites this device's rows of panel k, given the whole panel."""
    panel = panel.reshape(self.share, self.devices, panel.shape[1])
    rows = lax.dynamic_index_in_dim(panel, lax.axis_index(self.over), axis=1, keepdims=False)
    return lax.dynamic_update_slice_in_dim(x, rows, k * self.share, axis=0)

  def for_bands(
    self, start: Array | int, stop: Array | int, update: Callable[[Array, Array], Array], x: Array
  ) -> Array:
    """Runs `x = update(first row, x)` for each band that meets panels `start` to `stop - 1`."""
    panels = self.count // _BANDS
    bounds = start // panels, (stop + panels - 1) // panels
    return lax.fori_loop(*bounds, lambda band, x: update(band * self.band_height, x), x)

  def transpose(self, a: Array) -> Array:
    pieces = a.reshape(len(a), len(a), self.devices).transpose(2, 1, 0)
    return swap(pieces, self.over).transpose(1, 2, 0).reshape(a.shape)

  def multiply(self, a: Array, x: Array) -> Array:
    """The product, a panel of `x` at a time."""

    @jax.checkpoint  # Without it, the gradient would keep every gathered panel.
    def term(columns: Array, rows: Array) -> Array:
      return matmul(columns, self.gather(rows))

    columns = a.reshape(len(a), self.count, self.width).swapaxes(0, 1)
    rows = x.reshape(self.count, self.share, x.shape[1])
    return lax.scan(lambda y, k: (y + term(*k), None), jnp.zeros_like(x), (columns, rows))[0]
