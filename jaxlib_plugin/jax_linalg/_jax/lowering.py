"""Lowering rules, and the custom calls that ours emit."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import jax
from jax._src import core
from jax._src.custom_partitioning_sharding_rule import SdyShardingRule, sdy_sharding_rule_to_mlir
from jax._src.interpreters import mlir
from jax._src.lax import linalg

from jax_linalg._jax.backends import compiling_for
from jax_linalg._jax.dispatching import note_our_call
from jax_linalg._jax.jaxprs import Primitive
from jax_linalg._jax.versions import CAN_PARTITION

Aval = core.ShapedArray
Context = mlir.LoweringRuleContext
LoweringRule = Callable[..., Sequence[Any]]
is_constant_shape = core.is_constant_shape
lower_fun = mlir.lower_fun
_default_lowerings = mlir._lowerings
_platform_lowerings = mlir._platform_specific_lowerings


def stock_lowering(
  primitive: Primitive, platform: str, has_general_rule: bool = True
) -> LoweringRule | None:
  entry = _platform_lowerings[platform].get(primitive)
  if entry is None and not has_general_rule:
    return functools.partial(_without_stock_rule, primitive, platform)
  entry = entry or _default_lowerings.get(primitive)
  return cast(LoweringRule | None, getattr(entry, "rule", entry))  # Old JAX stores the bare rule.


def _without_stock_rule(
  primitive: Primitive, platform: str, ctx: Context, *operands: Any, **params: Any
) -> Sequence[Any]:
  """Stands in where JAX has no rule for a platform, or in old versions one that only raises."""
  if all(is_constant_shape(aval.shape) and 0 in aval.shape for aval in ctx.avals_out):
    return zeros(ctx)
  raise NotImplementedError(
    f"stock JAX has no {primitive.name} on {platform}, and jax-linalg does not serve this call"
    " (see jax_linalg.explain)"
  )


def register_lowering(primitive: Primitive, rule: LoweringRule, platform: str | None) -> None:
  mlir.register_lowering(primitive, rule, platform=platform)


def for_target_of(ctx: Context) -> AbstractContextManager[None]:
  """Within it, questions about GPUs are answered for those that the rule's program is for."""
  return compiling_for(ctx.module_context.backend, ctx.avals_in)


def is_for_export(ctx: Context) -> bool:
  return ctx.module_context.lowering_parameters.for_export


def is_program_for(ctx: Context, platform: str) -> bool:
  """Under `compute_on`, JAX lowers part of a GPU's or TPU's program by the CPU's rules."""
  return tuple(ctx.module_context.platforms) == (platform,)


def custom_call(
  ctx: Context, target: str, operands: Sequence[Any], batch_rank: int, flags: Mapping[str, int]
) -> list[Any]:
  """A row-major FFI call that XLA may split along its leading `batch_rank` axes."""
  if _has_info_result(ctx):
    *results, info = ctx.avals_out
    values = custom_call(ctx.replace(avals_out=results), target, operands, batch_rank, flags)
    return [*values, mlir.full_like_aval(ctx, 0, info)]
  note_our_call(ctx)
  attributes = _partitioning_attributes(ctx, batch_rank) if CAN_PARTITION else {}
  return list(jax.ffi.ffi_lowering(target, extra_attributes=attributes)(ctx, *operands, **flags))


def zeros(ctx: Context) -> list[Any]:
  return [mlir.full_like_aval(ctx, 0, aval) for aval in ctx.avals_out]


def reshape(value: Any, aval: Any) -> Any:
  if tuple(value.type.shape) == aval.shape:
    return value
  return mlir.hlo.reshape(mlir.ir.RankedTensorType.get(aval.shape, value.type.element_type), value)


def constant(array: Any) -> Any:
  return mlir.ir_constant(array)


def transpose(value: Any, order: Sequence[int]) -> Any:
  if list(order) == sorted(order):
    return value
  return mlir.hlo.transpose(value, mlir.dense_int_array(order))


def _has_info_result(ctx: Context) -> bool:
  """In JAX 0.5.0 `tridiagonal` also returns LAPACK's status, which is zero for any valid call."""
  is_tridiagonal = ctx.primitive is linalg.tridiagonal_p
  return is_tridiagonal and [aval.dtype.name for aval in ctx.avals_out[4:]] == ["int32"]


def _partitioning_attributes(ctx: Context, batch_rank: int) -> dict[str, Any]:
  factors = (f"f{i}" for i in itertools.count())
  batch = tuple(next(factors) for _ in range(batch_rank))

  def mappings(avals: Sequence[Any]) -> tuple[tuple[str, ...], ...]:
    return tuple((*batch, *(next(factors) for _ in a.shape[batch_rank:])) for a in avals)

  def types(avals: Sequence[Any]) -> list[Any]:
    return [mlir.ir.RankedTensorType.get(a.shape, mlir.dtype_to_ir_type(a.dtype)) for a in avals]

  rule = SdyShardingRule(mappings(ctx.avals_in), mappings(ctx.avals_out))  # type: ignore[arg-type]
  return {
    "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": str(batch_rank)}),
    "sdy.sharding_rule": sdy_sharding_rule_to_mlir(rule, types(ctx.avals_in), types(ctx.avals_out)),
  }
