"""The primitive that stands for a region, and its lowering."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from jax_linalg import _jax
from jax_linalg._jax.graphs import Node
from jax_linalg._plugin import recorder
from jax_linalg._regions.encoding import Program
from jax_linalg._regions.translation import Stretch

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
  return Node(region_p, params, program.operands, stretch.outputs, last.equation, {}, last.callers)


def _result_types(*operands: Any, region: Region) -> list[Any]:
  return [value.atom.aval for value in region.stretch.outputs]


def _lower(ctx: _jax.Context, *operands: Any, region: Region) -> Sequence[Any]:
  stretch = region.stretch
  if recorder.is_recording(ctx):
    _report(ctx, region)
  sums = stretch.partial_sums
  types = [
    _jax.Aval((stretch.group_count,) * (value in sums) + value.shape, value.atom.aval.dtype)
    for value in stretch.outputs
  ]
  call = jax.ffi.ffi_lowering(TARGET)
  results = call(ctx.replace(avals_out=types), *operands, program=region.program.words)
  return [
    _jax.sum_rows(ctx, result, own) if value in sums else result
    for value, result, own in zip(stretch.outputs, results, types, strict=True)
  ]


def _report(ctx: _jax.Context, region: Region) -> None:
  """Tells `explain` what the region holds, and what ends it."""
  held = [node.chain for outer in region.stretch.nodes for node in outer.walk()]
  count = region.stretch.batch.count
  examples = "one example" if count == 1 else f"each of {count} examples"
  summary = f"{len(held)} equations for {examples}"
  endings = {own.node.equation: own for own in region.endings}.values()
  remarks = [(f"ends at {own.node.name}: {own.reason}", own.node.chain) for own in endings]
  recorder.note_region(ctx, TARGET, summary, held, remarks)


region_p = _jax.define_lowered_primitive(TARGET, _result_types, _lower)
