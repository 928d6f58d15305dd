"""The Cholesky factorisation of a matrix sharded by rows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding

from jax_linalg.distributed._layout import MeshLayout, matmul, on_matrices
from jax_linalg.distributed._panels import Panels, square_layout
from jax_linalg.distributed._triangular import solve


def cholesky(a: Array, *, sharding: NamedSharding | None = None) -> Array:
  """Factors Hermitian `a[..., n, n]` as L Lᴴ and returns L, sharded like `a`.

  Only the lower triangle is read. If `a` is not positive definite, L's last columns are NaN.
  """
  return _cholesky(a, square_layout(a, sharding))


@functools.partial(jax.jit, static_argnums=1)
def _cholesky(a: Array, layout: MeshLayout) -> Array:
  panels = Panels.of(layout, a.shape[-1])

  def local(a: Array) -> Array:
    return panels.collect(_factor(panels, panels.deal_triangle(a, lower=True))[:, : panels.n])

  return on_matrices(local, layout, layout, a)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _factor(panels: Panels, a: Array) -> Array:
  """The right-looking block algorithm (Golub & Van Loan, §4.2.9)."""
  width, height = panels.width, panels.band_height

  def step(k: Array, a: Array) -> Array:
    columns = panels.columns(a, k)

    # Lₖₖ Lₖₖᴴ = Aₖₖ, on every device.
    diagonal = lax.linalg.cholesky(panels.gather(panels.rows(columns, k)), symmetrize_input=False)

    # Lᵢₖ = Aᵢₖ Lₖₖ⁻ᴴ
    columns = lax.linalg.triangular_solve(diagonal.conj().T, columns)
    columns = jnp.where(panels.indices()[0] >= k * width, panels.store(columns, k, diagonal), 0)
    a = lax.dynamic_update_slice_in_dim(a, columns, k * width, axis=1)
    whole = panels.gather(columns)

    # Aᵢⱼ -= Lᵢₖ Lⱼₖᴴ, for i ≥ j > k.
    def update_columns(j: Array, a: Array) -> Array:
      right = lax.dynamic_slice_in_dim(whole, j * width, width).conj().T

      def update(row: Array, a: Array) -> Array:
        left, corner = lax.dynamic_slice_in_dim(columns, row, height), (row, j * width)
        tile = lax.dynamic_slice(a, corner, (height, width))
        return lax.dynamic_update_slice(a, tile - matmul(left, right), corner)

      return panels.for_bands(j, panels.count, update, a)

    return lax.fori_loop(k + 1, panels.count, update_columns, a)

  return lax.fori_loop(0, panels.count, step, a)


@_factor.defjvp
def _factor_jvp(panels: Panels, primals: tuple[Array], tangents: tuple[Array]) -> Any:
  # dL = L Φ(L⁻¹ dA L⁻ᴴ), where Φ keeps the lower triangle and halves the diagonal (Murray,
  # arXiv:1602.07527). The tangent is only the lower triangle T, so dA = Φ(T) + Φ(T)ᴴ.
  i, j = panels.indices()

  def phi(x: Array) -> Array:
    return jnp.where(i > j, x, jnp.where(i == j, x / 2, 0))

  l, half = _factor(panels, *primals), phi(*tangents)
  x = solve(panels, l, half + panels.transpose(half.conj()), lower=True)
  x = solve(panels, l, panels.transpose(x.conj()), lower=True)
  return l, panels.multiply(l, phi(x))
