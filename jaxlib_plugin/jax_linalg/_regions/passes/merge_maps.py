"""Spares the interpreter the dispatch of many short maps."""

import numpy as np

from jax_linalg._regions.ir import instructions as ir
from jax_linalg._regions.ir.program import Program

_SHORT, _LONGEST_MERGED = 8, 32  # A longer map pays for its own dispatch.


def merge_maps(program: Program, *, maps_go_in_order: bool) -> Program:
  """Joins a short map to an earlier one of the same function, if its operands are ready by then.

  %2 = exp float32 %0                          %2 %3 = exp float32 %0 %1
  %3 = negate float32 %2                 ->    %4 = negate float32 %2
  %4 = exp float32 %1
  """
  ready = np.full(program.cells.count, -1)  # Where in the present body each cell is defined.

  def merge(body: list[ir.Instruction]) -> list[ir.Instruction]:
    merged: list[ir.Instruction] = []
    latest: dict[tuple[str, np.dtype], int] = {}  # The position of each function's open map.
    for x in body:
      position = len(merged)
      merged.append(x)
      if x.bodies or isinstance(x, ir.BreakUnless):
        latest.clear()
      elif isinstance(x, ir.Map) and len(x.results) <= _SHORT and x.operation != "copy":
        earlier = latest.get((x.operation, x.dtype), position)
        other = merged[earlier]
        has_room = earlier < position and len(other.results) + len(x.results) <= _LONGEST_MERGED
        if (
          has_room
          and isinstance(other, ir.Map)
          and ready[x.operands].max() < earlier + maps_go_in_order
        ):
          merged[earlier], position = _joined(other, x), earlier
          merged.pop()
        latest[x.operation, x.dtype] = position
      ready[x.results] = position
    for x in merged:
      ready[x.results] = -1
    return merged

  return program.with_each_body(merge)


def _joined(first: ir.Map, second: ir.Map) -> ir.Map:
  results = np.concatenate([first.results, second.results])
  return ir.Map(results, first.operation, first.dtype, np.hstack([first.operands, second.operands]))
