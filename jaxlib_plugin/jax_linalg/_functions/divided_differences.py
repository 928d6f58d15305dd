"""First and second divided differences that stay accurate as their points run together.

A divided difference is a quotient, and also a mean of a derivative (the Hermite-Genocchi formula).
The quotient cancels at close points, and quadrature fails at distant ones. What is close depends
on the function, so both are computed and compared.

A function here acts on each entry of an array shaped like the points `w[..., n]`.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Function = Callable[[Array], Array]

# Gauss-Legendre on [0, 1]. No node is in the middle, where 1/x has its pole between -x and x.
_NODES = (0.06943184420297371, 0.33000947820757187, 0.6699905217924281, 0.9305681557970262)
_WEIGHTS = (0.17392742256872692, 0.32607257743127305, 0.32607257743127305, 0.17392742256872692)
_ROUNDINGS = 8  # How far off we expect the values of a function to be.


def first(f: Function, w: Array, like: Function | None = None) -> Array:
  """f[wᵢ, wⱼ] at `[..., i, j]`. It is linear in f if the method is chosen for another, `like`."""
  x, y = w[..., :, None], w[..., None, :]

  def rise_and_mean(f: Function, gap: Array) -> tuple[Array, Array]:
    values = f(w)
    points = y + _along_first_axis(_NODES, gap) * gap
    slopes = _anywhere(_derivative(f), points, rank=w.ndim)
    mean = (_along_first_axis(_WEIGHTS, gap) * slopes).sum(0)
    return values[..., :, None] - values[..., None, :], mean

  guide, gap = like or f, x - y
  rise, mean = rise_and_mean(guide, gap)
  sizes, slopes = abs(guide(w)), _derivative(guide)(w)
  is_close = _prefers_mean(
    mean,
    rough_mean=(slopes[..., :, None] + slopes[..., None, :]) / 2,
    rise=rise,
    gap=gap,
    size_of_values=sizes[..., :, None] + sizes[..., None, :],
    size_of_points=abs(x) + abs(y),
  )
  if like:
    rise, mean = rise_and_mean(f, gap)
  return jnp.where(is_close, mean, rise / jnp.where(is_close, 1, gap))


def second(f: Function, w: Array) -> Array:
  """f[wᵢ, wⱼ, wₖ] at `[..., i, j, k]`."""
  x, y, z = w[..., :, None, None], w[..., None, :, None], w[..., None, None, :]
  table = first(f, w)
  xy, yz, xz = table[..., :, :, None], table[..., None, :, :], table[..., :, None, :]

  # The order of the points is free, so divide by the widest gap.
  gap, upper, lower = x - z, xy, yz
  for other in (x - y, xz, yz), (y - z, xy, xz):
    is_wider = abs(other[0]) > abs(gap)
    pairs = zip(other, (gap, upper, lower), strict=True)
    gap, upper, lower = (jnp.where(is_wider, new, old) for new, old in pairs)

  # ∫∫ s f″(x + s (y - x) + s t (z - y)) dt ds over the unit square.
  curvature = _derivative(_derivative(f))
  s, t = (_along_first_axis(nodes.ravel(), gap) for nodes in np.meshgrid(_NODES, _NODES))
  weights = s * _along_first_axis(np.outer(_WEIGHTS, _WEIGHTS).ravel(), gap)
  mean = (weights * _anywhere(curvature, x + s * (y - x) + s * t * (z - y), rank=w.ndim)).sum(0)

  corner = curvature(w) / 6
  is_close = _prefers_mean(
    mean,
    rough_mean=corner[..., :, None, None] + corner[..., None, :, None] + corner[..., None, None, :],
    rise=upper - lower,
    gap=gap,
    size_of_values=abs(upper) + abs(lower),
    size_of_points=abs(x) + abs(y) + abs(z),
  )
  return jnp.where(is_close, mean, (upper - lower) / jnp.where(is_close, 1, gap))


def _prefers_mean(
  mean: Array,
  rough_mean: Array,
  rise: Array,
  gap: Array,
  size_of_values: Array,
  size_of_points: Array,
) -> Array:
  eps = float(jnp.finfo(gap.dtype).eps)
  # Within the quotient's own rounding error, the mean cannot be much worse, and may be far better.
  noise = _ROUNDINGS * eps * (size_of_values + size_of_points * abs(mean))
  agrees = jnp.isfinite(mean) & (abs(mean * gap - rise) <= noise)
  # A function such as log(1 + x) rounds worse than that, so trust a rule that has converged.
  # Only over a short gap, or a steep step might lie between all of its nodes.
  is_short = abs(gap) <= eps**0.25 * jnp.maximum(size_of_points, 1)
  has_converged = abs(mean - rough_mean) < eps ** (1 / 3) * abs(mean)
  return (gap == 0) | agrees | (is_short & has_converged)


def _derivative(f: Function) -> Function:
  return lambda w: jax.jvp(f, (w,), (jnp.ones_like(w),))[1]


def _along_first_axis(values: tuple[float, ...] | np.ndarray, before: Array) -> Array:
  return lax.expand_dims(jnp.asarray(values, before.dtype), range(1, before.ndim + 1))


def _anywhere(f: Function, points: Array, rank: int) -> Array:
  """Applies `f`, which takes `rank` axes, to points with one more before and some after those."""
  for _ in range(points.ndim - rank - 1):
    f = jax.vmap(f, in_axes=-1, out_axes=-1)
  return jax.vmap(f)(points)
