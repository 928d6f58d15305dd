"""How an operand is spread over a mesh, and running a function on its shards."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

MeshAxes = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class MeshLayout:
  """A mesh, and for each axis of an array the mesh axes that split it."""

  mesh: Mesh | AbstractMesh
  splits: tuple[MeshAxes, ...]

  @property
  def spec(self) -> PartitionSpec:
    return PartitionSpec(*(split or None for split in self.splits))

  def devices(self, axis: int) -> int:
    return math.prod(self.mesh.shape[name] for name in self.splits[axis])

  def with_splits(self, *splits: MeshAxes) -> Self:
    return dataclasses.replace(self, splits=splits)

  def unsupported(self, problem: str, axis: int) -> ValueError:
    """An error that suggests splitting `axis` alone."""
    names = sum(self.splits, ()) or tuple(self.mesh.axis_names)
    supported = self.with_splits(*(names if i == axis else () for i in range(len(self.splits))))
    return ValueError(
      f"{problem}, but the sharding is {self.spec}. "
      f"A supported one is NamedSharding(mesh, {supported.spec})."
    )

  def check_divides(self, shape: Sequence[int]) -> None:
    for axis, size in enumerate(shape):
      if size == 0 or size % self.devices(axis):
        raise ValueError(
          f"the sharding {self.spec} needs axis {axis} of shape {tuple(shape)} "
          f"to be a positive multiple of {self.devices(axis)}"
        )


def layout_of(x: Array, sharding: NamedSharding | None) -> MeshLayout:
  example = "NamedSharding(mesh, P('x')), with mesh = jax.make_mesh((jax.device_count(),), ('x',))"
  found: Any = sharding
  if found is None and isinstance(x, jax.core.Tracer):
    found = jax.typeof(x).sharding
    if found.mesh.empty or any(found.mesh.shape[name] > 1 for name in found.mesh.auto_axes):
      raise ValueError(f"tracing hides the operand's sharding: pass one, as in sharding={example}")
  elif found is None:
    found = getattr(x, "sharding", None)
  if not isinstance(found, NamedSharding):
    raise ValueError(f"the sharding is {found}. A supported one is {example}.")
  if len(found.spec) > x.ndim:
    raise ValueError(f"the sharding {found.spec} has more axes than shape {x.shape}")
  return MeshLayout(found.mesh, _splits(found.spec, x.ndim))


def _splits(spec: PartitionSpec, ndim: int) -> tuple[MeshAxes, ...]:
  entries = (*spec, *[None] * (ndim - len(spec)))
  return tuple((entry,) if isinstance(entry, str) else tuple(entry or ()) for entry in entries)


def row_layout(a: Array, sharding: NamedSharding | None) -> MeshLayout:
  """The layout of `a[..., m, n]`, which must be sharded by rows."""
  if a.ndim < 2:
    raise ValueError(f"expected a matrix or a batch of them, not shape {a.shape}")
  layout = layout_of(a, sharding)
  if layout.splits[-1] or not layout.splits[-2]:
    raise layout.unsupported("the matrix must be sharded by rows and not by columns", a.ndim - 2)
  layout.check_divides(a.shape)
  return layout


def on_shards(f: Callable[..., Any], layout: MeshLayout, results: Any, *operands: Array) -> Any:
  """Maps `f` over the operands' shards, in their common floating type. `results` holds layouts."""
  dtype = jnp.result_type(*operands, float)
  dtype = jnp.promote_types(dtype, jnp.float32)  # There are no factorisations in half precision.
  out_specs = jax.tree.map(lambda result: result.spec, results)
  mapped = jax.shard_map(f, mesh=layout.mesh, in_specs=layout.spec, out_specs=out_specs)
  return mapped(*(_placed(x.astype(dtype), layout) for x in operands))


def _placed(x: Array, layout: MeshLayout) -> Array:
  # shard_map moves an operand along Auto axes by itself, but not along Explicit ones.
  explicit = layout.mesh.explicit_axes
  wanted = layout.with_splits(*(tuple(n for n in s if n in explicit) for s in layout.splits))
  if _splits(jax.typeof(x).sharding.spec, x.ndim) == wanted.splits:
    return x
  return jax.sharding.reshard(x, NamedSharding(layout.mesh, wanted.spec))


def on_matrices(f: Callable[..., Any], layout: MeshLayout, results: Any, *operands: Array) -> Any:
  """Like `on_shards`, for an `f` that takes one device's rows of one matrix from each operand."""
  for _ in layout.splits[:-2]:
    f = jax.vmap(f)
  return on_shards(f, layout, results, *operands)


def solve_on_matrices(
  f: Callable[[Array, Array], Array], layout: MeshLayout, result: MeshLayout, a: Array, b: Array
) -> Array:
  """Like `on_matrices`, where `b` may hold vectors."""
  if b.shape == a.shape[:-1]:
    return on_matrices(f, layout, result, a, b[..., None])[..., 0]
  if b.shape[:-1] != a.shape[:-1]:
    raise ValueError(f"b must have shape {a.shape[:-1]}, or that and one more axis, not {b.shape}")
  return on_matrices(f, layout, result, a, b)


def matmul(a: Array, b: Array) -> Array:
  # By default, GPUs and TPUs round the operands to fewer bits.
  return jnp.matmul(a, b, precision="highest")
