"""FFTs of slabs and pencils.

The whole axes are transformed first. Then each sharded axis hands its split to the next of the
transform's axes, cyclically, and is transformed in turn: P(x, y, None) ends as P(None, x, y), the
*transposed* layout. Where no axis is whole, each is transformed by the four-step method.
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import NamedSharding
from numpy.lib.array_utils import normalize_axis_tuple

from jax_linalg.distributed import _four_step
from jax_linalg.distributed._exchange import move_split, resize
from jax_linalg.distributed._layout import MeshLayout, layout_of, on_shards


def fftn(
  x: Array,
  *,
  axes: Sequence[int] | None = None,
  norm: str | None = None,
  transposed: bool = False,
  sharding: NamedSharding | None = None,
) -> Array:
  """`jnp.fft.fftn` of a sharded array. The result is sharded like `x`.

  `transposed=True` skips the exchanges that only restore the layout. Each split then ends on the
  next of `axes`. If all of `axes` are sharded, the order changes instead: device d of p holds
  frequencies d, d + p, d + 2 p and so on.
  """
  plan = _Transform(layout_of(x, sharding), x.shape, _axes(x, axes), norm, transposed, real=False)
  return _forward(x, plan)


def rfftn(
  x: Array,
  *,
  axes: Sequence[int] | None = None,
  norm: str | None = None,
  transposed: bool = False,
  sharding: NamedSharding | None = None,
) -> Array:
  """Like `fftn`, for a real array that is not sharded along the last of `axes`.

  If `transposed=True` leaves a split on that axis, its n // 2 + 1 entries are padded with zeros.
  """
  plan = _Transform(layout_of(x, sharding), x.shape, _axes(x, axes), norm, transposed, real=True)
  return _forward(x, plan)


def ifftn(
  x: Array,
  *,
  axes: Sequence[int] | None = None,
  norm: str | None = None,
  transposed: bool = False,
  sharding: NamedSharding | None = None,
) -> Array:
  """The inverse of `fftn` with the same options. `sharding` is the result's."""
  axes = _axes(x, axes)
  layout = _signal_layout(x, axes, transposed, sharding)
  return _inverse(x, _Transform(layout, x.shape, axes, norm, transposed, real=False))


def irfftn(
  x: Array,
  *,
  n: int | None = None,
  axes: Sequence[int] | None = None,
  norm: str | None = None,
  transposed: bool = False,
  sharding: NamedSharding | None = None,
) -> Array:
  """The inverse of `rfftn` with the same options. `sharding` is the result's.

  `n` is the result's length along the last of `axes`, as in `jnp.fft.irfft`.
  """
  axes = _axes(x, axes)
  layout, last = _signal_layout(x, axes, transposed, sharding), axes[-1]
  if n is None and transposed and _rotated(layout, axes, 1).splits[last]:
    raise ValueError("pass n, the length of the real axis: this transposed spectrum may be padded")
  shape = (*x.shape[:last], 2 * (x.shape[last] - 1) if n is None else n, *x.shape[last + 1 :])
  return _inverse(x, _Transform(layout, shape, axes, norm, transposed, real=True))


def _axes(x: Array, axes: Sequence[int] | None) -> tuple[int, ...]:
  normalised = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim, "axes")
  if not normalised:
    raise ValueError("there is no axis to transform")
  return tuple(normalised)


def _rotated(layout: MeshLayout, axes: tuple[int, ...], shift: int) -> MeshLayout:
  if all(layout.splits[axis] for axis in axes):  # The four-step method moves no split.
    return layout
  splits = list(layout.splits)
  for i, axis in enumerate(axes):
    splits[axes[(i + shift) % len(axes)]] = layout.splits[axis]
  return layout.with_splits(*splits)


def _signal_layout(
  spectrum: Array, axes: tuple[int, ...], transposed: bool, sharding: NamedSharding | None
) -> MeshLayout:
  layout = layout_of(spectrum, sharding)
  return _rotated(layout, axes, -1) if transposed and sharding is None else layout


@dataclasses.dataclass(frozen=True)
class _Transform:
  """A transform in either direction. The layout and the shape are the signal's."""

  layout: MeshLayout
  shape: tuple[int, ...]
  axes: tuple[int, ...]
  norm: str | None
  transposed: bool
  real: bool

  def __post_init__(self) -> None:
    last = self.axes[-1]
    if self.real and self.layout.splits[last]:
      problem = "a real transform cannot be sharded along its last axis (fftn and ifftn can)"
      if len(self.shape) == 1:
        raise ValueError(f"{problem}: n // 2 + 1 frequencies do not divide among the devices")
      raise self.layout.unsupported(problem, 0 if last else 1)
    self.layout.check_divides(self.shape)
    for axis in self.axes[:-1] if self.real else self.axes:
      if self.shape[axis] % (p := self.spectrum_layout.devices(axis)):
        raise ValueError(
          f"transposed=True would split axis {axis} of shape {self.shape} among {p} devices, "
          "which do not divide it. transposed=False takes any length."
        )

  @property
  def spectrum_layout(self) -> MeshLayout:
    return _rotated(self.layout, self.axes, 1) if self.transposed else self.layout

  @property
  def whole(self) -> list[int]:
    return [axis for axis in self.axes if not self.layout.splits[axis]]

  @property
  def moves(self) -> list[tuple[int, int]]:
    """Each split's source and target, in an order in which the target is whole."""
    start = self.axes.index(self.whole[-1])
    ring = [self.axes[start - i] for i in range(len(self.axes))]
    pairs = zip(ring[1:], ring, strict=False)
    return [(source, target) for source, target in pairs if self.layout.splits[source]]

  def frequencies(self, axis: int) -> int:
    halved = self.real and axis == self.axes[-1]
    return self.shape[axis] // 2 + 1 if halved else self.shape[axis]

  def move(self, x: Array, source: int, target: int) -> Array:
    return move_split(x, self.layout.splits[source], source, target)

  def move_back(self, x: Array, source: int, target: int) -> Array:
    x = move_split(x, self.layout.splits[source], target, source)
    return resize(x, target, self.frequencies(target))


@functools.partial(jax.jit, static_argnums=1)
def _forward(x: Array, plan: _Transform) -> Array:
  def transform(x: Array) -> Array:
    if not plan.whole:
      for axis in plan.axes:
        x = _four_step.forward(x, axis, plan.layout.splits[axis], plan.norm, plan.transposed)
      return x
    x = (jnp.fft.rfftn if plan.real else jnp.fft.fftn)(x, axes=plan.whole, norm=plan.norm)
    for source, target in plan.moves:
      x = jnp.fft.fft(plan.move(x, source, target), axis=source, norm=plan.norm)
    if not plan.transposed:
      for source, target in reversed(plan.moves):
        x = plan.move_back(x, source, target)
    return x

  return on_shards(transform, plan.layout, plan.spectrum_layout, x)


@functools.partial(jax.jit, static_argnums=1)
def _inverse(x: Array, plan: _Transform) -> Array:
  def transform(x: Array) -> Array:
    if not plan.whole:
      for axis in plan.axes:
        x = _four_step.inverse(x, axis, plan.layout.splits[axis], plan.norm, plan.transposed)
      return x
    if not plan.transposed:
      x = resize(x, plan.axes[-1], plan.frequencies(plan.axes[-1])) if plan.real else x
      for source, target in plan.moves:
        x = plan.move(x, source, target)
    for source, target in reversed(plan.moves):
      x = plan.move_back(jnp.fft.ifft(x, axis=source, norm=plan.norm), source, target)
    lengths = [plan.shape[axis] for axis in plan.whole]
    return (jnp.fft.irfftn if plan.real else jnp.fft.ifftn)(x, lengths, plan.whole, plan.norm)

  return on_shards(transform, plan.spectrum_layout, plan.layout, x)
