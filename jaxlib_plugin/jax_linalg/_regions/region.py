"""The primitive that stands for a region, and its lowering."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jax_linalg import _jax
from jax_linalg._jax.graphs import Node
from jax_linalg._lowering import recorder
from jax_linalg._regions import on_gpu
from jax_linalg._regions.encoding import Program
from jax_linalg._regions.translation import Stretch
from jax_linalg._routing.trimmed import trimmed_p

TARGET = "jax_linalg_region"


@dataclasses.dataclass(frozen=True)
class Ending:
  """A node that reads a region's results and is not part of it, or the one within it at fault."""

  node: Node
  reason: str


@dataclasses.dataclass(frozen=True, eq=False)
class Region:
  stretch: Stretch
  program: Program
  endings: Sequence[Ending]


def region_node(stretch: Stretch, program: Program, endings: Sequence[Ending]) -> Node:
  params = {"region": Region(stretch, program, endings)}
  last = stretch.nodes[-1]
  return Node(
    region_p,
    params,
    program.operands,
    stretch.outputs,
    last.equation,
    {},
    last.platform,
    last.callers,
  )


def _result_types(*operands: Any, region: Region) -> list[Any]:
  return [value.atom.aval for value in region.stretch.outputs]


def _lower(ctx: _jax.Context, *operands: Any, region: Region) -> Sequence[Any]:
  stretch = region.stretch
  if recorder.is_recording(ctx):
    _report(ctx, region)
  sums, precise = stretch.partial_sums, stretch.precise_sums
  rows = {
    value: 2 * stretch.batch.count if value in precise else stretch.group_count for value in sums
  }
  types = [
    _jax.Aval((rows[value], *value.shape) if value in sums else value.shape, value.atom.aval.dtype)
    for value in stretch.outputs
  ]
  call = _call_on_gpu if stretch.is_on_gpu else _call
  results = call(ctx.replace(avals_out=types), operands, region)
  return [
    _jax.sum_rows(ctx, result, own, in_double=value in precise) if value in sums else result
    for value, result, own in zip(stretch.outputs, results, types, strict=True)
  ]


def _call(
  ctx: _jax.Context, operands: Sequence[Any], region: Region, **attributes: Any
) -> Sequence[Any]:
  lower = jax.ffi.ffi_lowering(TARGET)
  results: Sequence[Any] = lower(ctx, *operands, program=region.program.words, **attributes)
  return results


def _call_on_gpu(ctx: _jax.Context, operands: Sequence[Any], region: Region) -> Sequence[Any]:
  """See kernels/regions/gpu/handler.h."""
  words = region.program.words
  attributes, workspace_bytes = on_gpu.launch(region.stretch, region.program)
  workspaces = [_jax.Aval((workspace_bytes,), np.dtype(np.uint8))] if workspace_bytes else []
  with_extras = ctx.replace(
    avals_in=[*ctx.avals_in, _jax.Aval(words.shape, words.dtype)],
    avals_out=[*ctx.avals_out, *workspaces],
  )
  integers = {name: np.int64(value) for name, value in attributes.items()}
  results = _call(with_extras, [*operands, _jax.constant(words)], region, **integers)
  return results[: len(ctx.avals_out)]


def _report(ctx: _jax.Context, region: Region) -> None:
  """Tells `explain` what the region holds, and what ends it."""
  held = [node.chain for outer in region.stretch.nodes for node in outer.walk()]
  count = region.stretch.batch.count
  examples = "one example" if count == 1 else f"each of {count} examples"
  summary = f"{len(held)} equations for {examples}"
  endings = {own.node.equation: own for own in region.endings}.values()
  remarks = [(f"ends at {_name_of(own.node)}: {own.reason}", own.node.chain) for own in endings]
  recorder.note_region(ctx, TARGET, summary, held, remarks)


def _name_of(node: Node) -> str:
  is_trimmed = node.primitive is trimmed_p
  return str(node.params["trimmed"].op.name) if is_trimmed else node.name


region_p = _jax.define_lowered_primitive(TARGET, _result_types, _lower)
