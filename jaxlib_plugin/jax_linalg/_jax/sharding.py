"""What can be known about shardings before XLA has settled them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
from jax._src import core

from jax_linalg._jax.jaxprs import Equation, Jaxpr
from jax_linalg._jax.lowering import Context
from jax_linalg._jax.versions import CAN_PARTITION


def known_sharding(array: Any) -> Any:
  """That of an array, of a stand-in for one or of a type. A tracer has only its type's."""
  return getattr(array.aval if isinstance(array, core.Tracer) else array, "sharding", None)


def partition_count(ctx: Context) -> int:
  """Over how many devices the compiler may yet split the operands."""
  axes: Any = ctx.module_context.axis_context
  if not CAN_PARTITION and hasattr(axes, "manual_axes"):
    return math.prod(n for axis, n in axes.mesh.shape.items() if axis not in axes.manual_axes)
  return getattr(axes, "num_devices", 1)


def has_auto_axes(aval: Any, partitions: int) -> bool:
  """Whether the compiler may split the array in ways that its type does not show."""
  if not CAN_PARTITION:  # Types say nothing of shardings.
    return partitions > 1
  grid = aval.sharding.mesh
  return (partitions > 1 and grid.empty) or any(grid.shape[axis] > 1 for axis in grid.auto_axes)


def may_be_sharded_along(
  avals: Sequence[Any], axes: Sequence[Iterable[int]], partitions: int
) -> bool:
  """Whether the types leave it open that some array is split along one of its given axes."""
  if not CAN_PARTITION:
    return partitions > 1
  for aval, own_axes in zip(avals, axes, strict=True):
    if has_auto_axes(aval, partitions):
      return True
    spec = aval.sharding.spec
    if any(getattr(spec, "partitions", spec)[axis] is not None for axis in own_axes):
      return True
    if getattr(spec, "unreduced", None) or getattr(spec, "reduced", None):
      return True
  return False


def partition_count_within(equation: Equation, outside: int) -> int:
  """What `partition_count` will be in the equation's subjaxprs."""
  if equation.primitive.name != "shard_map":
    return outside
  automatic = () if CAN_PARTITION else equation.params["auto"]
  return math.prod(equation.params["mesh"].shape[axis] for axis in automatic)


def devices_named_in(jaxpr: Jaxpr) -> int:
  """Over how many devices the shardings and meshes within a program spread it."""
  counts = [1, *map(devices_named_in, core.subjaxprs(jaxpr))]
  params = (param for equation in jaxpr.eqns for param in equation.params.values())
  for value in (v for param in params for v in (param if type(param) is tuple else [param])):
    if isinstance(value, jax.sharding.Sharding):
      counts.append(value.num_devices)
    elif isinstance(value, jax.sharding.Mesh | jax.sharding.AbstractMesh):
      counts.append(value.size)
  return max(counts)
