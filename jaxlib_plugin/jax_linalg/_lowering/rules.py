"""Replaces the lowering of JAX's primitives, and keeps the stock rules to fall back on."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from jax_linalg import _jax
from jax_linalg._jax import Context, LoweringRule
from jax_linalg._lowering import recorder, trimming
from jax_linalg._plugin import failure, platforms, switches
from jax_linalg._routing import decision
from jax_linalg._routing.trimmed import Trimmed, trimmed_p
from jax_linalg.ops import BY_PRIMITIVE, Op, OpCall, Unsupported


def install() -> None:
  for name, op in BY_PRIMITIVE.items():
    failure.contain(op.name, functools.partial(_take_over, name))
  for platform in platforms.loaded:
    rule = functools.partial(_lower_trimmed, platform)
    _jax.register_lowering(trimmed_p, rule, platform)


@functools.cache
def _take_over(name: str) -> None:
  op, primitive = BY_PRIMITIVE[name], _jax.primitives_by_name().get(name)
  if primitive is None:  # This JAX is too old to have it.
    return
  for platform in platforms.loaded:
    if stock := _jax.stock_lowering(primitive, platform, not op.stock_lacks_on_gpu):
      _jax.register_lowering(primitive, functools.partial(_lower, op, platform, stock), platform)
  trimming.watch(op, primitive)


def _lower(
  op: Op, platform: str, stock: LoweringRule, ctx: Context, /, *operands: Any, **params: Any
) -> Sequence[Any]:
  def ours() -> Sequence[Any] | None:
    call = _describe(op, platform, ctx, params)
    try:
      return _serve(ctx, call, operands)
    except Unsupported as reason:
      recorder.note(ctx, call, reason=str(reason))
    return _mend_stock(ctx, call, operands)

  def is_switched_off() -> bool:
    return switches.reason_switched_off(op.name, _jax.marks_of(ctx)) is not None

  def by_stock() -> Sequence[Any]:
    # Stock rules are built of other primitives; an op that is switched off takes those along.
    is_off = failure.contain(op.name, is_switched_off)
    try:
      with switches.disabled() if is_off else contextlib.nullcontext():
        return stock(ctx, *operands, **params)
    except NotImplementedError as error:
      failure.reraise_interruption(error)
      if not recorder.is_recording(ctx):
        raise
      return _jax.zeros(ctx)  # So that `explain` can say why no kernel serves the call either.

  # `ours` may run stock's rule too. If that refuses the call, so does the fallback, and the user
  # then gets stock's error with the op still on.
  return failure.contain(op.name, ours, by_stock) or by_stock()


def _serve(ctx: Context, call: OpCall, operands: Sequence[Any]) -> Sequence[Any]:
  """The results of our kernels. Raises `Unsupported` if the call is not for them."""
  if not _jax.is_program_for(ctx, call.platform):  # The host's runtime lacks our handlers.
    raise Unsupported("offloaded to the host")
  with _jax.for_target_of(ctx):
    route = decision.find_route(call)
  first, *others = _call_kernels(ctx, route, operands)
  if _jax.has_auto_axes(call.results[0], call.partitions):
    first = _jax.pass_shardings(operands, first, call.op.stock_passes_sharding(call))
  recorder.note(ctx, call, kernel=", ".join(step.target for step in route.steps))
  return _settled(ctx, call, [first, *others])


def _mend_stock(ctx: Context, call: OpCall, operands: Sequence[Any]) -> Sequence[Any] | None:
  """The results of a call on which stock JAX might raise, hang or give other signs, or None."""
  op, is_offloaded = call.op, not _jax.is_program_for(ctx, call.platform)
  if is_offloaded or call.for_export or switches.reason_off(op.name, call.marks):
    return None
  if op.stock_refuses_empty and 0 in ctx.avals_out[0].shape:
    return operands[-1:]  # Stock JAX raises on a GPU.
  if op.stock_needs_finite:
    a = _with_whole_matrices(call, *operands)
    results = _jax.lower_fun(functools.partial(_stock_on_finite, op))(ctx, a, **call.params)
    return _settled(ctx, call, results)
  if decision.settling_of(call):
    results = _jax.lower_fun(functools.partial(_stock, op))(ctx, *operands, **call.params)
    return _settled(ctx, call, results)
  return None


def _settled(ctx: Context, call: OpCall, results: Sequence[Any]) -> Sequence[Any]:
  if (settle := decision.settling_of(call)) is None:
    return results
  whole = (_with_whole_matrices(call, x) for x in results)
  on_results = ctx.replace(avals_in=ctx.avals_out, tokens_out=None)
  settled: Sequence[Any] = _jax.lower_fun(settle)(on_results, *whole)
  return settled


def _with_whole_matrices(call: OpCall, value: Any) -> Any:
  """Gathers the matrix axes. Our sum over a sharded one would add an all-reduce to the program."""
  aval = call.operands[0]
  may_be_split = _jax.has_auto_axes(aval, call.partitions)
  return _jax.gather_beyond(value, aval.ndim - call.op.core_rank) if may_be_split else value


def _stock(op: Op, a: Any, **params: Any) -> Any:
  with switches.disabled(op.name):
    return _jax.primitives_by_name()[op.name].bind(a, **params)


def _stock_on_finite(op: Op, a: Any, **params: Any) -> list[Any]:
  """Stock JAX's results, but NaN for each matrix that holds NaN or Inf, which it never sees."""
  finite = jnp.isfinite(a).all(axis=(-2, -1))

  def where_finite(x: Any, otherwise: complex) -> Any:
    return jnp.where(jnp.expand_dims(finite, range(finite.ndim, x.ndim)), x, otherwise)

  results = _stock(op, where_finite(a, 0), **params)
  return [where_finite(x, jnp.nan * (1j if jnp.iscomplexobj(x) else 1)) for x in results]


def _lower_trimmed(
  platform: str, ctx: Context, /, *operands: Any, trimmed: Trimmed
) -> Sequence[Any]:
  def ours() -> Sequence[Any] | None:
    call = _describe(trimmed.op, platform, ctx, dict(trimmed.params))
    with contextlib.suppress(Unsupported):  # The whole op then decides for itself.
      return _serve(ctx, dataclasses.replace(call, cleared_flags=trimmed.cleared_flags), operands)
    return None

  if results := failure.contain(trimmed.op.name, ours):
    return results
  return _jax.lower_fun(trimmed.expand, multiple_results=True)(ctx, *operands)


def _call_kernels(ctx: Context, route: decision.Route, operands: Sequence[Any]) -> Sequence[Any]:
  values = list(operands)
  for i, order in enumerate(route.grouping.orders):
    values[i] = _jax.transpose(values[i], order)
  for step in route.steps:
    avals_in = [_jax.Aval(step.batch_shape + shape, step.dtype) for shape in step.shapes]
    results = list(zip(step.results, step.result_dtypes, strict=True))
    if size := step.flags.get("workspace_bytes"):  # An extra result, so that XLA allocates it.
      results.append(((size,), jnp.dtype("uint8")))
    avals_out = [_jax.Aval(step.batch_shape + shape, dtype) for shape, dtype in results]
    values = _jax.custom_call(
      ctx.replace(avals_in=avals_in, avals_out=avals_out),
      step.target,
      list(map(_jax.reshape, values, avals_in)),
      len(step.batch_shape),
      step.flags,
    )[: len(step.results)]
  return list(map(_jax.reshape, values, ctx.avals_out))


def _describe(op: Op, platform: str, ctx: Context, params: dict[str, Any]) -> OpCall:
  return OpCall(
    op,
    ctx.avals_in,
    params,
    _jax.marks_of(ctx),
    platform,
    _jax.partition_count(ctx),
    _jax.is_for_export(ctx),
    ctx.avals_out,
  )
