"""The primitive that stands for a region, and its lowering to a custom call."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jax_linalg import _jax
from jax_linalg._jax import dispatching, meshes
from jax_linalg._jax.graphs import KEY, Node, Value, walk
from jax_linalg._lowering import recorder
from jax_linalg._regions.analysis.batch import Objection
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.compile import Compiled, machine_code
from jax_linalg._regions.ir.instructions import Buffer
from jax_linalg._regions.ir.printer import program_text
from jax_linalg._regions.launch import launch_of
from jax_linalg._regions.planning.endings import name_of

TARGET = "jax_linalg_region"


@dataclasses.dataclass(frozen=True, eq=False)
class Region:
  """Attributes:
  endings: gives the nodes at which it ends, each with the reason.
  """

  stretch: Stretch
  compiled: Compiled
  endings: Callable[[], Iterable[Objection]]

  def as_node(self) -> Node:
    return self.stretch.nodes[-1].replace(
      name=TARGET,
      primitive=_region_p,
      params={"region": self},
      inputs=self.compiled.operands,
      outputs=self.stretch.outputs,
      bodies=(),
    )

  @property
  def results(self) -> list[tuple[Value, Buffer]]:
    return list(zip(self.stretch.outputs, self.compiled.program.results, strict=True))


def _lower_region(ctx: _jax.Context, *operands: Any, region: Region) -> Sequence[Any]:
  if recorder.is_recording(ctx):
    _report(ctx, region)
  batch, results = region.stretch.batch, region.results
  mesh = batch.shardings.mesh
  if mesh is None and all(buffer.sums == "none" for _, buffer in results):
    return _lower_call(ctx, *operands, region=region)

  # Each device adds up its own rows of a sum, and XLA then adds up the devices.
  def on_one_device(*arrays: jax.Array) -> list[jax.Array]:
    given = zip(_call_p.bind(*arrays, region=region), results, strict=True)
    return [x if buffer.sums == "none" else _total(x, buffer)[None] for x, (_, buffer) in given]

  def finish(*arrays: jax.Array) -> list[jax.Array]:
    return [
      x if buffer.sums == "none" else x.sum(0)
      for x, (_, buffer) in zip(arrays, results, strict=True)
    ]

  rows = [batch.shardings.mesh_axes_of(batch.classes)]
  taken = [batch.layout_of(value) for value in region.compiled.operands]
  given = [batch.layout_of(value) if buffer.sums == "none" else rows for value, buffer in results]
  return meshes.lower_for_each_device(ctx, operands, on_one_device, finish, mesh, (taken, given))


def _total(rows: jax.Array, buffer: Buffer) -> jax.Array:
  """See `Sums` in kernels/regions/format.h."""
  if buffer.sums == "plain":
    return rows.sum(0)
  if jnp.iscomplexobj(rows):
    return lax.complex(_total(rows.real, buffer), _total(rows.imag, buffer))

  def add(x: Sequence[jax.Array], y: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
    total = x[0] + y[0]
    added = total - x[0]  # Knuth's TwoSum.
    return total, x[1] + y[1] + ((x[0] - (total - added)) + (y[0] - added))

  zero = np.zeros((), rows.dtype)
  total, error = lax.reduce((rows[:, 0], rows[:, 1]), (zero, zero), add, [0])
  return lax.select(lax.is_finite(error), total + error, total)  # The error is NaN beside ∞.


def _types_of_call(*operands: Any, region: Region) -> list[Any]:
  """Those on one device, with a row of each sum for each group of examples."""
  batch, types = region.stretch.batch, []
  groups = region.compiled.schedule.group_count(batch.count)
  for value, buffer in region.results:
    shape = (
      {"none": (), "plain": (groups,), "with errors": (groups, 2)}[buffer.sums]
    ) + batch.local_shape_of(value)
    types.append(
      _jax.Aval((*shape, 2), np.dtype(np.uint32))
      if value.dtype is KEY
      else _jax.Aval(shape, value.dtype)
    )
  return types


def _lower_call(ctx: _jax.Context, *operands: Any, region: Region) -> Sequence[Any]:
  """For what a GPU's call needs beyond a CPU's, see kernels/regions/gpu/handler.h."""
  dispatching.note_our_call(ctx)
  compiled = region.compiled
  attributes: dict[str, Any] = {"program": compiled.bytecode.words}
  if compiled.coverage:
    attributes["code"] = machine_code(compiled)
  if compiled.layout:
    return _lower_generated_kernel(ctx, operands, attributes, compiled)
  if region.stretch.batch.axes.target.has_teams:
    return _lower_for_teams(ctx, operands, attributes, region)
  return jax.ffi.ffi_lowering(TARGET)(ctx, *operands, **attributes)


def _lower_generated_kernel(
  ctx: _jax.Context, operands: Sequence[Any], attributes: dict[str, Any], compiled: Compiled
) -> Sequence[Any]:
  """It asks XLA to transpose some of the buffers."""
  assert compiled.layout
  pairs = zip(compiled.bytecode.buffers, [*ctx.avals_in, *ctx.avals_out], strict=True)
  orders = [_order_in_memory(aval, compiled.layout.transposed.get(x)) for x, aval in pairs]
  workspace = _workspace(compiled.layout.workspace_bytes)
  call = jax.ffi.ffi_lowering(
    TARGET,
    operand_layouts=orders[: len(operands)],
    result_layouts=orders[len(operands) :] + [None] * len(workspace),
  )
  results = call(ctx.replace(avals_out=[*ctx.avals_out, *workspace]), *operands, **attributes)
  return list(results)[: len(ctx.avals_out)]


def _lower_for_teams(
  ctx: _jax.Context, operands: Sequence[Any], attributes: dict[str, Any], region: Region
) -> Sequence[Any]:
  """A GPU's interpreter reads the bytecode from the device's memory, so that is an operand too."""
  words, target = region.compiled.bytecode.words, region.stretch.batch.axes.target
  launch, workspace_bytes = launch_of(region.stretch, target.scratch_bytes(words))
  attributes = attributes | {name: np.int64(value) for name, value in launch.items()}
  widened = ctx.replace(
    avals_in=[*ctx.avals_in, _jax.Aval(words.shape, words.dtype)],
    avals_out=[*ctx.avals_out, *_workspace(workspace_bytes)],
  )
  results = jax.ffi.ffi_lowering(TARGET)(widened, *operands, _jax.constant(words), **attributes)
  return list(results)[: len(ctx.avals_out)]


def _workspace(size: int) -> list[Any]:
  """The type of the extra result that serves as a kernel's working memory, if it needs any."""
  return [_jax.Aval((size,), np.dtype(np.uint8))] if size else []


def _order_in_memory(aval: Any, examples: int | None) -> Sequence[int] | None:
  """From the minor axis to the major, if the leading axes that hold so many examples go last."""
  if examples is None:
    return None
  rank = aval.ndim + jnp.issubdtype(aval.dtype, jax.dtypes.prng_key)
  leading = next(k for k in range(rank + 1) if math.prod(aval.shape[:k]) == examples)
  return [*reversed(range(leading)), *reversed(range(leading, rank))]


def _report(ctx: _jax.Context, region: Region) -> None:
  """Tells `explain` what the region holds, and what ends it."""
  held = [node.chain for node in walk(region.stretch.nodes)]
  count = region.stretch.batch.count
  examples = "one example" if count == 1 else f"each of {count} examples"
  endings = {ending.culprit.equation: ending for ending in region.endings()}.values()
  remarks = [(f"ends at {name_of(node)}: {reason}", node.chain) for node, reason in endings]
  text = functools.partial(program_text, region.compiled.program)
  equations = "one equation" if len(held) == 1 else f"{len(held)} equations"
  recorder.note_region(ctx, TARGET, f"{equations} for {examples}", held, remarks, text)


def _types_of_region(*operands: Any, region: Region) -> list[Any]:
  return [value.aval for value in region.stretch.outputs]


_region_p = _jax.define_lowered_primitive(TARGET, _types_of_region, _lower_region)
_call_p = _jax.define_lowered_primitive(f"{TARGET}_call", _types_of_call, _lower_call)
