"""Adding derivative rules to JAX's tables."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax._src import dispatch
from jax._src.interpreters import ad, batching
from jax.experimental import jet

from jax_linalg._jax.jaxprs import Primitive
from jax_linalg._jax.lowering import lower_fun, register_lowering
from jax_linalg._jax.primitives import primitives_by_name

Rule = Callable[..., Any]


def has_explicit_axes(x: Any) -> bool:
  return jax.sharding.AxisType.Explicit in jax.typeof(x).sharding.mesh.axis_types


def has_jvp(primitive: Primitive) -> bool:
  return primitive in ad.primitive_jvps


def define_jvp(primitive: Primitive, rule: Rule) -> None:
  """Differentiates by `rule(*primals, *tangents, **params)`."""

  def jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    return rule(*primals, *map(ad.instantiate_zeros, tangents), **params)

  ad.primitive_jvps[primitive] = jvp


def extend_jvp(primitive: Primitive, rule: Rule) -> None:
  """Like `define_jvp`, but the rule first takes a function that returns JAX's own answer."""
  stock = ad.primitive_jvps[primitive]

  def jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    return rule(lambda: stock(primals, tangents, **params), *primals, *tangents, **params)

  ad.primitive_jvps[primitive] = jvp


def complete(name: str, f: Callable[..., Any]) -> None:
  """Gives one of JAX's primitives the rules for `vmap` and `jvp` that it lacks. `f` equals it."""
  primitive = primitives_by_name()[name]

  def batch(axis: Any, operands: Sequence[Any], axes: Sequence[int | None]) -> Any:
    if all(mapped is None for mapped in axes):
      return primitive.bind(*operands), None
    return jax.vmap(f, tuple(axes))(*operands), 0

  def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    return jax.jvp(f, list(primals), list(map(ad.instantiate_zeros, tangents)))

  ad.primitive_jvps.setdefault(primitive, jvp)
  batching.fancy_primitive_batchers.setdefault(primitive, batch)


def define_masking_primitive(
  name: str, expand: Rule, transpose: Rule, tangent_params: Mapping[str, Any]
) -> Primitive:
  """A primitive that means `expand(mask, *xs)`, is linear in `xs`, and keeps their types.

  All operands have the same leading batch axes. `transpose(mask, *cotangents)` takes and returns
  None for a symbolic zero.
  """
  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_impl(functools.partial(dispatch.apply_primitive, primitive))
  primitive.def_abstract_eval(lambda mask, *xs, **params: xs)

  def jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    dxs = map(ad.instantiate_zeros, tangents[1:])
    return primitive.bind(*primals, **params), primitive.bind(primals[0], *dxs, **tangent_params)

  def transposed(cotangents: Sequence[Any], mask: Any, *xs: Any, **params: Any) -> Any:
    results = transpose(mask, *(None if type(c) is ad.Zero else c for c in cotangents))
    return None, *(
      r if ad.is_undefined_primal(x) else None for r, x in zip(results, xs, strict=True)
    )

  def batch(axis: Any, args: Sequence[Any], dims: Sequence[int | None], **params: Any) -> Any:
    if all(dim is None for dim in dims):
      return primitive.bind(*args, **params), dims[1:]
    args = [
      batching.bdim_at_front(x, dim, axis.size, axis.explicit_mesh_axis)
      for x, dim in zip(args, dims, strict=True)
    ]
    return primitive.bind(*args, **params), [0] * len(args[1:])

  def taylor(primals: Sequence[Any], series: Sequence[Sequence[Any]], **params: Any) -> Any:
    by_order = [primitive.bind(primals[0], *xs, **params) for xs in zip(*series[1:], strict=True)]
    return primitive.bind(*primals, **params), list(map(list, zip(*by_order, strict=True)))

  jet.jet_rules[primitive] = taylor  # type: ignore[assignment]
  ad.primitive_jvps[primitive] = jvp
  ad.primitive_transposes[primitive] = transposed
  batching.fancy_primitive_batchers[primitive] = batch
  register_lowering(primitive, lower_fun(expand, multiple_results=True), None)
  return primitive
