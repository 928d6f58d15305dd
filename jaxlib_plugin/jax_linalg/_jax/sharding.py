"""What can be known about shardings before XLA has settled them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from jax._src import core

from jax_linalg._jax.lowering import Context
from jax_linalg._jax.versions import CAN_PARTITION


def known_sharding(array: Any) -> Any:
  """That of an array, of a stand-in for one or of a type. A tracer has only its type's."""
  return getattr(array.aval if isinstance(array, core.Tracer) else array, "sharding", None)


def partition_count(ctx: Context) -> int:
  """Over how many devices the compiler may yet split the operands."""
  return partition_count_in(ctx.module_context)


def partition_count_in(module_context: Any) -> int:
  axes = module_context.axis_context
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
  for aval, its_axes in zip(avals, axes, strict=True):
    if has_auto_axes(aval, partitions):
      return True
    spec = aval.sharding.spec
    if any(getattr(spec, "partitions", spec)[axis] is not None for axis in its_axes):
      return True
    if getattr(spec, "unreduced", None) or getattr(spec, "reduced", None):
      return True
  return False
