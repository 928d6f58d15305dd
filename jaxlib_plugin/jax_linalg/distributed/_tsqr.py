"""Tall matrices sharded by rows, by TSQR (Demmel, Grigori, Hoemmen & Langou, arXiv:0808.2664)."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding

from jax_linalg.distributed._layout import (
  MeshAxes,
  MeshLayout,
  matmul,
  on_matrices,
  row_layout,
  solve_on_matrices,
)


def qr(a: Array, *, mode: str = "reduced", sharding: NamedSharding | None = None) -> Any:
  """Factors a tall `a[..., m, n]` as Q R and returns both, or R alone if `mode="r"`.

  Q is sharded like `a`. Every device has R, whose diagonal is not negative.
  """
  if mode not in ("reduced", "r"):
    raise ValueError(f"mode must be 'reduced' or 'r', not {mode!r}")
  return _qr(a, _tall_layout(a, sharding), mode == "reduced")


def svd(a: Array, *, compute_uv: bool = True, sharding: NamedSharding | None = None) -> Any:
  """The thin SVD U, s, Vᴴ of a tall `a[..., m, n]`, or s alone. U is sharded like `a`."""
  return _svd(a, _tall_layout(a, sharding), compute_uv)


def lstsq(
  a: Array, b: Array, *, rcond: float | None = None, sharding: NamedSharding | None = None
) -> Array:
  """The shortest x that minimises ‖a x - b‖, for `b[..., m]` or `b[..., m, k]`.

  Singular values up to `rcond` times the largest count as zero. The default is ε max(n, √m):
  NumPy's ε m would discard all of them in single precision from 8 million rows on.
  """
  return _lstsq(a, b, rcond, _tall_layout(a, sharding))


def _tall_layout(a: Array, sharding: NamedSharding | None) -> MeshLayout:
  layout = row_layout(a, sharding)
  if a.shape[-2] < a.shape[-1]:
    raise ValueError(f"expected at least as many rows as columns, not shape {a.shape}")
  return layout


def _replicated(layout: MeshLayout, ndim: int) -> MeshLayout:
  return layout.with_splits(*layout.splits[:-2], *[()] * ndim)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _qr(a: Array, layout: MeshLayout, with_q: bool) -> Any:
  over, r = layout.splits[-2], _replicated(layout, 2)
  if with_q:
    return on_matrices(lambda a: _tsqr(a, over), layout, (layout, r), a)
  return on_matrices(lambda a: _tsqr(a, over)[1], layout, r, a)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _svd(a: Array, layout: MeshLayout, compute_uv: bool) -> Any:
  def factor(a: Array) -> Any:
    q, r = _tsqr(a, layout.splits[-2])
    if not compute_uv:
      return jnp.linalg.svd(r, compute_uv=False)
    u, s, vh = jnp.linalg.svd(r, full_matrices=False)
    return matmul(q, u), s, vh

  s, vh = _replicated(layout, 1), _replicated(layout, 2)
  return on_matrices(factor, layout, (layout, s, vh) if compute_uv else s, a)


@functools.partial(jax.jit, static_argnums=3)
def _lstsq(a: Array, b: Array, rcond: float | None, layout: MeshLayout) -> Array:
  over, (m, n) = layout.splits[-2], a.shape[-2:]

  def solve(a: Array, b: Array) -> Array:
    q, r = _tsqr(a, over)
    u, s, vh = jnp.linalg.svd(lax.stop_gradient(r))
    cutoff = s[0] * (jnp.finfo(s.dtype).eps * max(n, math.sqrt(m)) if rcond is None else rcond)
    inverse = jnp.where(s <= cutoff, 0, 1 / s).astype(r.dtype)[:, None]
    # The SVD's own derivative is not finite where singular values repeat.
    return lax.custom_linear_solve(
      lambda x: matmul(r, x),
      lax.psum(matmul(q.conj().T, b), over),
      solve=lambda _, c: matmul(vh.conj().T, inverse * matmul(u.conj().T, c)),
      transpose_solve=lambda _, c: matmul(u.conj(), inverse * matmul(vh.conj(), c)),
    )

  return solve_on_matrices(solve, layout, _replicated(layout, 2), a, b)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _tsqr(a: Array, over: MeshAxes) -> tuple[Array, Array]:
  q, r = jnp.linalg.qr(a)
  height = len(r)
  mixer, r = jnp.linalg.qr(lax.all_gather(r, over, tiled=True, to="invarying"))
  mixer = lax.dynamic_slice_in_dim(mixer, lax.axis_index(over) * height, height)
  # Otherwise the signs would depend on the number of devices.
  signs = jnp.where(jnp.diagonal(r).real < 0, -1, 1).astype(r.dtype)
  return matmul(q, mixer * signs[None, :]), signs[:, None] * r


@_tsqr.defjvp
def _tsqr_jvp(over: MeshAxes, primals: tuple[Array], tangents: tuple[Array]) -> Any:
  # The rule for the whole matrix, since one device's rows need not have full rank. With
  # B = dA R⁻¹, QᴴB is the sum of the skew-Hermitian QᴴdQ and of U = dR R⁻¹, which is upper
  # triangular with a real diagonal (Walter, Lehmann & Lamour, arXiv:1001.1654).
  q, r = _tsqr(*primals, over)
  b = lax.linalg.triangular_solve(r, *tangents)
  c = lax.psum(matmul(q.conj().T, b), over)
  hermitian = c + c.conj().T
  u = (jnp.triu(hermitian) + jnp.triu(hermitian, 1)) / 2
  return (q, r), (b - matmul(q, u), matmul(u, r))
