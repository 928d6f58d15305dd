"""Drops each cell that no result depends on."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.instructions import (
  BreakUnless,
  Gather,
  Instruction,
  Kernel,
  Load,
  Loop,
  Map,
  Product,
  Put,
  Store,
  Sum,
  Switch,
  Take,
  cells_read,
)

# Loading long runs is so much quicker that only an operand with fewer live entries is trimmed.
_SPARSE_SHARE = 0.25


def prune(instructions: Sequence[Instruction], cell_count: int) -> list[Instruction]:
  return _prune(instructions, np.zeros(cell_count, bool))


def _prune(instructions: Sequence[Instruction], live: np.ndarray) -> list[Instruction]:
  kept = []
  for instruction in reversed(instructions):
    if trimmed := _trim(instruction, live):
      for cells in cells_read(trimmed):
        live[cells] = True
      kept.append(trimmed)
  return kept[::-1]


def _trim(instruction: Instruction, live: np.ndarray) -> Instruction | None:
  if isinstance(instruction, Store):
    return instruction if instruction.cells.size else None
  if isinstance(instruction, BreakUnless):
    return instruction
  if isinstance(instruction, Loop):
    return _trim_loop(instruction, live)
  wanted = live[instruction.results]
  if not wanted.any():
    return None
  if isinstance(instruction, Switch):
    live[instruction.values[:, wanted]] = True
    bodies = [_prune(body, live) for body in instruction.bodies]
    values, results = instruction.values[:, wanted], instruction.results[wanted]
    return Switch(instruction.conditions, bodies, values, results)
  return instruction if wanted.all() else _only(instruction, wanted)


def _only(own: Instruction, wanted: np.ndarray) -> Instruction:
  """The instruction with as few results beyond the wanted ones as its form allows."""
  match own:
    case Map():
      return Map(own.operation, own.dtype, own.operands[:, wanted], own.results[wanted])
    case Sum():
      return Sum(own.dtype, own.terms[wanted], own.results[wanted])
    case Product():
      some = wanted.any((1, 2, 3))
      return Product(own.dtype, own.a[some], own.b[some], own.results[some])
    case Kernel():
      some = wanted.any(1)
      return Kernel(own.call, [x[some] for x in own.operands], [x[some] for x in own.outputs])
    case Load() if wanted.mean() < _SPARSE_SHARE:
      return Load(own.buffer, own.offsets[wanted], own.results[wanted], own.stride)
    case Gather():
      return Gather(own.dtype, own.source, own.positions[wanted], own.results[wanted])
    case Take():
      return Take(own.rows[:, wanted], own.results[wanted])
    case Put():
      return Put(own.cells[wanted.any(0)], own.results[:, wanted.any(0)])
  return own


def _trim_loop(loop: Loop, live: np.ndarray) -> Loop | None:
  """A carried cell is also live if the next pass through the body needs it."""
  while True:
    wanted = live[loop.results]
    live[loop.updated[wanted]] = True
    body = _prune(loop.body, live)
    if (live[loop.results] == wanted).all():
      break
  if not wanted.any() and not any(isinstance(own, Put | Store) for own in body):
    return None
  initial, updated, results = (x[wanted] for x in (loop.initial, loop.updated, loop.results))
  return dataclasses.replace(loop, initial=initial, body=body, updated=updated, results=results)
