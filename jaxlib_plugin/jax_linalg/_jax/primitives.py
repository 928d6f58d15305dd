"""JAX's linear algebra primitives, and defining our own."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
from jax._src import dispatch, mesh
from jax._src.interpreters import ad, batching
from jax._src.lax import linalg

from jax_linalg._jax.jaxprs import Primitive
from jax_linalg._jax.lowering import Aval, Context, lower_fun, register_lowering
from jax_linalg._jax.sharding import partition_count
from jax_linalg._jax.versions import CAN_PARTITION, keep_replicas_equal

# For each of our functions that has no kernel, the plain JAX that computes it on one device.
PLAIN_FUNCTIONS: dict[Primitive, Callable[..., Sequence[Any]]] = {}


@functools.cache
def primitives_by_name() -> dict[str, Primitive]:
  """Those of `jax.lax` and its linear algebra, and those behind our own functions."""
  found = (*(p for name, p in vars(jax.lax).items() if name.endswith("_p")), *vars(linalg).values())
  return {p.name: p for p in found if isinstance(p, Primitive)}


def is_linalg_primitive(primitive: Primitive) -> bool:
  """Whether it is one of `jax.lax.linalg`'s."""
  return vars(linalg).get(f"{primitive.name}_p") is primitive


def define_batching(primitive: Primitive, rule: Callable[..., Any]) -> None:
  """`rule(operands, axes, **params)` gives results and their axes, if some operand is mapped."""

  def batch(axis: Any, operands: Sequence[Any], axes: Sequence[int | None], **params: Any) -> Any:
    if any(mapped is not None for mapped in axes):
      return rule(operands, axes, **params)
    results = primitive.bind(*operands, **params)
    return results, [None] * len(results)

  batching.fancy_primitive_batchers[primitive] = batch


def define_primitive(
  name: str,
  abstract_eval: Callable[..., Sequence[Any]],
  expand: Callable[..., Sequence[Any]],
) -> Primitive:
  """A primitive of one batched operand that means `expand`, and is transformed as `expand` is."""
  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_impl(lambda *args, **params: dispatch.apply_primitive(primitive, *args, **params))
  primitive.def_abstract_eval(abstract_eval)

  def jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    tangents = [ad.instantiate_zeros(t) for t in tangents]
    return jax.jvp(lambda *args: expand(*args, **params), list(primals), tangents)

  def batch(args: Sequence[Any], axes: Sequence[int], **params: Any) -> Any:
    results = primitive.bind(jax.numpy.moveaxis(args[0], axes[0], 0), **params)
    return results, [0] * len(results)

  ad.primitive_jvps[primitive] = jvp
  define_batching(primitive, batch)
  register_lowering(primitive, lower_fun(expand, multiple_results=True), None)
  return primitive


def define_lowered_primitive(
  name: str, result_types: Callable[..., Sequence[Any]], lower: Callable[..., Sequence[Any]]
) -> Primitive:
  """A primitive that enters a program only after every transformation, and so has no other rule."""
  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_abstract_eval(result_types)
  register_lowering(primitive, lower, None)
  return primitive


def define_function(
  name: str,
  results: Callable[..., Sequence[tuple[Any, tuple[int, ...]]]],
  batch: Callable[..., Any],
  plain: Callable[..., Sequence[Any]],
  plain_if_split: Callable[..., Sequence[Any]],
  *,
  has_kernel: bool,
) -> Primitive:
  """Defines the primitive behind a public function. See `_functions.kernel.RoutedFunction`."""

  def abstract_eval(*operands: Any, **params: Any) -> list[Any]:
    return [_with_batch_of(operands[-1], *result) for result in results(*operands, **params)]

  def lower(ctx: Context, *operands: Any, **params: Any) -> Any:
    # Much of JAX's linear algebra refuses explicit shardings, so leave them to the compiler.
    typed: list[Sequence[Any]] = [ctx.avals_in, ctx.avals_out]
    avals_in, avals_out = ([Aval(aval.shape, aval.dtype) for aval in avals] for avals in typed)
    rule = lower_fun(plain_if_split if partition_count(ctx) > 1 else plain, multiple_results=True)
    with without_mesh():
      return rule(ctx.replace(avals_in=avals_in, avals_out=avals_out), *operands, **params)

  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_impl(lambda *args, **params: dispatch.apply_primitive(primitive, *args, **params))
  primitive.def_abstract_eval(abstract_eval)
  define_batching(primitive, batch)
  register_lowering(primitive, lower, None)
  keep_replicas_equal(primitive)
  primitives_by_name()[name] = primitive
  if not has_kernel:
    PLAIN_FUNCTIONS[primitive] = plain
  return primitive


def _with_batch_of(matrices: Any, dtype: Any, core_shape: tuple[int, ...]) -> Any:
  """The type of a result that is sharded, and varies within `shard_map`, as these matrices do."""
  shape = matrices.shape[:-2] + core_shape
  if not CAN_PARTITION:
    return Aval(shape, dtype)
  spec = matrices.sharding.spec
  batch = getattr(spec, "partitions", spec)[:-2]
  sharding = matrices.sharding.update(spec=type(spec)(*batch, *[None] * len(core_shape)))
  return matrices.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding)


def without_mesh() -> AbstractContextManager[Any]:
  return mesh.use_abstract_mesh(mesh.empty_abstract_mesh) if CAN_PARTITION else nullcontext()
