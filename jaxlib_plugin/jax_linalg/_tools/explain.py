"""Tells users which of their calls the plugin serves."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jax_linalg._plugin import failure
from jax_linalg._tools.table import format_table
from jax_linalg.ops import BY_PRIMITIVE, OPS, Unsupported

if TYPE_CHECKING:
  from jax_linalg._jax import Equation
  from jax_linalg._tools.sharded_axes import Axes, ShardedAxes


@dataclasses.dataclass(frozen=True)
class ExplainedCall:
  """One linear algebra call. Either `kernel` or `reason` is None."""

  op: str
  shapes: tuple[tuple[int, ...], ...]  # Of its operands.
  dtype: str
  kernel: str | None  # The XLA target that serves it, or several with commas between.
  reason: str | None  # Why stock JAX serves it.
  gathers: bool = False  # Whether a matrix or transform axis is known to be sharded.


class Explanation(list[ExplainedCall]):
  """A list of calls that prints as a table."""

  def __repr__(self) -> str:
    if not self:
      return "No linear algebra calls."
    rows = [
      (
        call.op,
        ", ".join(f"{call.dtype}{list(shape)}" for shape in call.shapes),
        call.kernel or f"stock JAX: {call.reason}",
        "all-gather of a sharded matrix axis" if call.gathers else "",
      )
      for call in self
    ]
    last = "communication" if any(call.gathers for call in self) else ""
    return format_table(("op", "operands", "served by", last), rows)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
  """Lists each linear algebra call in `f(*args, **kwargs)`, and what would serve it under `jit`.

  Nothing is compiled or run. Arrays, for which `jax.ShapeDtypeStruct` may stand in, are traced;
  other arguments reach `f` as they are. A call that is left to stock JAX for its size or
  parameters may still use kernels for its parts, which are not listed.

  A call whose matrix or transform axis is sharded gathers that operand onto every device. Explicit
  mesh axes always show this. Automatic ones are the compiler's choice: they are followed from an
  argument's `NamedSharding`, `in_shardings` or `with_sharding_constraint`, through common
  elementwise functions, transposes, broadcasts and nested calls. They are lost in anything else,
  such as a product, a reshape, a loop or an earlier factorisation, and unseen in arrays that `f`
  closes over, so `gathers` being False proves nothing for them.

  Returns:
    A list that prints as a table. Its entries have the fields `op`, `shapes`, `dtype`, `kernel`
    (None if stock JAX serves the call), `reason` (None if a kernel does) and `gathers`.

  Example:
    >>> jax_linalg.explain(jnp.linalg.cholesky, jnp.ones((1000, 4, 4)))
    op        operands             served by
    cholesky  float32[1000, 4, 4]  jax_linalg_cholesky
  """
  try:
    from jax_linalg import _jax
    from jax_linalg._tools import sharded_axes
  except Exception as error:
    raise RuntimeError(f"jax-linalg is off: {failure.problems.get('all', error)}") from error

  leaves, tree = jax.tree.flatten((args, kwargs))
  arrays = {i: leaf for i, leaf in enumerate(leaves) if _is_array(leaf)}

  def traced(arrays: dict[int, Any]) -> Any:
    args, kwargs = jax.tree.unflatten(tree, [arrays.get(i, leaf) for i, leaf in enumerate(leaves)])
    return f(*args, **kwargs)

  jaxpr = _jax.live_jaxpr(traced, arrays)
  platform, devices = _jax.placement(list(arrays.values()))
  sharded = sharded_axes.ShardedAxes(jaxpr, list(map(sharded_axes.of_array, arrays.values())))
  return Explanation(_walk(sharded, platform, max(devices, _jax.devices_named_in(jaxpr)), {}))


def _is_array(leaf: Any) -> bool:
  return isinstance(leaf, jax.Array | np.ndarray | jax.ShapeDtypeStruct)


def _walk(
  sharded: ShardedAxes, platform: str, partitions: int, outer_marks: Mapping[str, Any]
) -> Iterator[ExplainedCall]:
  from jax_linalg import _jax

  for equation in sharded.jaxpr.eqns:
    marks = {**outer_marks, **_jax.marks_of(equation)}
    if call := _explain_equation(
      equation, platform, partitions, marks, sharded.of(equation.invars)
    ):
      yield call
    inner_partitions = _jax.partition_count_within(equation, partitions)
    for inner in _jax.lowered_subjaxprs(equation, platform):
      yield from _walk(sharded.within(equation, inner), platform, inner_partitions, marks)


def _explain_equation(
  equation: Equation,
  platform: str,
  partitions: int,
  marks: Mapping[str, Any],
  sharded_axes: Sequence[Axes],
) -> ExplainedCall | None:
  from jax_linalg import _jax
  from jax_linalg._plugin import trimming
  from jax_linalg._routing import decision

  name, params, cleared = equation.primitive.name, equation.params, ()
  if equation.primitive is trimming.trimmed_p:
    trimmed = params["trimmed"]
    name, params, cleared = trimmed.op.name, dict(trimmed.params), trimmed.cleared_flags
  elif name not in _jax.linalg_primitives():
    return None
  if op := BY_PRIMITIVE.get(name):
    name = op.name
    if not op.is_linear_algebra(params):
      return None

  operands: list[Any] = [var.aval for var in equation.invars]
  kernel, reason = None, failure.problems.get("all", "no kernel for this op")
  gathers = False
  if name in OPS:
    results = [var.aval for var in equation.outvars]
    call = decision.Call(
      OPS[name],
      operands,
      params,
      marks,
      platform,
      partitions,
      results=results,
      cleared_flags=cleared,
    )
    gathers = decision.gathers(call, sharded_axes)
    try:
      kernel = ", ".join(step.target for step in decision.find_route(call).steps)
    except Unsupported as unsupported:
      reason = str(unsupported)
  shapes = tuple(operand.shape for operand in operands)
  return ExplainedCall(
    name, shapes, operands[0].dtype.name, kernel, None if kernel else reason, gathers
  )
