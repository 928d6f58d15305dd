"""What a program says of how its arrays are split, and running a kernel on each device's part."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax._src import core, sharding_impls

from jax_linalg._jax.graphs import Graph, Node, Value
from jax_linalg._jax.lowering import Context, lower_fun
from jax_linalg._jax.primitives import without_mesh
from jax_linalg._jax.programs import Lowering

# For each axis of an array, the axes of the mesh along which it is split. None leaves that open.
Layout = Sequence[tuple[str, ...] | None]


class Annotation(NamedTuple):
  """The layout is None if the array may be split in any way."""

  value: Value
  mesh: Any
  layout: Layout | None


def annotations(graph: Graph, lowering: Lowering) -> Iterator[Annotation]:
  for value, sharding in zip(graph.inputs, lowering.argument_shardings, strict=True):
    yield from map(_only_where_split, _annotations_of(value, sharding))
  for value, sharding in zip(graph.outputs, lowering.result_shardings, strict=True):
    yield from _annotations_of(value, sharding)
  yield from _annotations_within(graph)


def _annotations_within(graph: Graph) -> Iterator[Annotation]:
  for value in graph.inputs:
    yield from _annotations_of_type(value)
  for node in graph.nodes:
    for value, sharding in _shardings_named_by(node):
      yield from _annotations_of(value, sharding)
    for value in node.outputs:
      yield from _annotations_of_type(value)
    for body in node.bodies if node.name != "shard_map" else ():
      yield from _annotations_within(body)


def _shardings_named_by(node: Node) -> Iterator[tuple[Value, Any]]:
  params = node.params
  if node.name == "sharding_constraint":
    yield node.outputs[0], params["sharding"]
  elif node.name == "jit":
    yield from zip(node.values, (*params["in_shardings"], *params["out_shardings"]), strict=True)
  elif node.name == "device_put":
    yield from zip(node.outputs, params["devices"], strict=True)
  elif node.name == "shard_map":
    specs = zip(node.values, (*params["in_specs"], *params["out_specs"]), strict=True)
    yield from ((value, jax.NamedSharding(params["mesh"], spec)) for value, spec in specs)
  elif node.name.startswith("custom_partitioning"):
    yield from ((value, node) for value in node.values)


def _annotations_of_type(value: Value) -> Iterator[Annotation]:
  """A type shows only the explicit axes of its mesh."""
  if value.shape and value.aval.sharding.mesh.explicit_axes:
    yield from map(_only_where_split, _annotations_of(value, value.aval.sharding))


def _only_where_split(annotation: Annotation) -> Annotation:
  """Each device can take its part of a whole array without asking any other."""
  layout = annotation.layout
  return annotation._replace(layout=layout and [axes or None for axes in layout])


def _annotations_of(value: Value, sharding: Any) -> Iterator[Annotation]:
  if sharding is None or isinstance(sharding, sharding_impls.UnspecifiedValue):
    return
  if isinstance(sharding, jax.NamedSharding) and not (
    sharding.spec.unreduced or sharding.spec.reduced
  ):
    yield Annotation(value, sharding.mesh.abstract_mesh, _layout_of(sharding, len(value.shape)))
  else:
    is_whole = getattr(sharding, "is_fully_replicated", False) and not isinstance(
      sharding, jax.NamedSharding
    )
    yield Annotation(value, None, [()] * len(value.shape) if is_whole else None)


def _layout_of(sharding: Any, rank: int) -> Layout:
  def axes_of(entry: Any) -> tuple[str, ...] | None:
    if entry is jax.P.UNCONSTRAINED:
      return None
    names = () if entry is None else entry if isinstance(entry, tuple) else (entry,)
    return tuple(name for name in names if sharding.mesh.shape[name] > 1)

  entries = getattr(sharding.spec, "partitions", sharding.spec)
  return [*map(axes_of, entries), *[()] * rank][:rank]


def has_type_for(value: Value, layout: Layout) -> bool:
  """Whether an array that is split like this can stand for the value."""
  sharding = value.aval.sharding
  explicit = [
    tuple(name for name in axes or () if name in sharding.mesh.explicit_axes) for axes in layout
  ]
  return explicit == list(_layout_of(sharding, len(value.shape)))


def lower_for_each_device(
  ctx: Context,
  operands: Sequence[Any],
  function: Callable[..., Sequence[Any]],
  finish: Callable[..., Sequence[Any]],
  mesh: Any,
  layouts: tuple[Sequence[Layout], Sequence[Layout]],
) -> Sequence[Any]:
  """Lowers `finish(*function(*operands))`, where each device applies `function` to its own parts.

  Both see random keys as their words. The layouts are those of `function`'s operands and results.
  Without a mesh, there is one device.
  """
  if mesh is not None:
    mesh = jax.sharding.AbstractMesh(
      mesh.axis_sizes, mesh.axis_names, (jax.sharding.AxisType.Auto,) * len(mesh.axis_names)
    )
    taken, given = (tuple(jax.P(*(axes or None for axes in x)) for x in side) for side in layouts)
    local = function
    function = jax.shard_map(
      lambda *x: tuple(local(*x)), mesh=mesh, in_specs=taken, out_specs=given, check_vma=False
    )
  avals_in, avals_out = (list(map(_physical_type, x)) for x in (ctx.avals_in, ctx.avals_out))
  with without_mesh(), jax.enable_x64(True):
    results: Sequence[Any] = lower_fun(lambda *x: finish(*function(*x)))(
      ctx.replace(avals_in=avals_in, avals_out=avals_out), *operands
    )
  return results


def _physical_type(aval: Any) -> core.ShapedArray:
  """The type without its sharding, and with random keys as their data."""
  physical = core.physical_aval(aval)
  return core.ShapedArray(physical.shape, physical.dtype)
