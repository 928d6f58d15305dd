"""`scan`, `while`, `cond`, and the calls that were not inlined."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node, Value, scan_counts
from jax_linalg._regions.builder import Builder
from jax_linalg._regions.instructions import BreakUnless, Cells, Load, Put, Switch, Take
from jax_linalg._regions.rules.carried import Carried, carries_of, flatten, new_like
from jax_linalg._regions.rules.reductions import reduce_last_axis
from jax_linalg._regions.rules.rule import Kind, Labels, Use, rule
from jax_linalg._regions.symbols import Symbols, part_count, where


def is_worth_streaming(steps: int, cells_in_step: int) -> bool:
  """Whether a loop is to load or store step by step. Short rows are slow to interleave."""
  return cells_in_step >= 16 or steps * cells_in_step > 1024


def flows(node: Node) -> Iterator[tuple[Value, Value]]:
  """Each value that passes into or out of a body, and the value that it becomes."""
  if node.name == "scan":
    (body,), (constants, carried) = node.bodies, scan_counts(node.params)
    yield from zip(node.inputs, body.inputs, strict=True)
    yield from zip(body.outputs[:carried], body.inputs[constants:], strict=False)
    yield from zip(body.inputs[constants : constants + carried], node.outputs, strict=False)
    yield from zip(body.outputs[carried:], node.outputs[carried:], strict=True)
  elif node.name == "while":
    (test, body), tested = node.bodies, node.params["cond_nconsts"]
    state = body.inputs[node.params["body_nconsts"] :]
    yield from zip(node.inputs[tested:], body.inputs, strict=True)
    yield from zip((*node.inputs[:tested], *state), test.inputs, strict=True)
    yield from zip(body.outputs, state, strict=True)
    yield from zip(state, node.outputs, strict=True)
  else:
    for body in node.bodies:
      yield from zip(node.inputs[node.name == "cond" :], body.inputs, strict=True)
      yield from zip(body.outputs, node.outputs, strict=True)


def scanned_values(node: Node) -> list[Value]:
  """The operands that a `scan` only takes step by step, and the results that it stacks."""
  if node.name != "scan":
    return []
  constants, carried = scan_counts(node.params)
  whole, scanned = node.inputs[: constants + carried], node.inputs[constants + carried :]
  return [*(value for value in scanned if value not in whole), *node.outputs[carried:]]


def _labels(node: Node) -> Labels:
  """Unlike those of other nodes, these only tie the axes within the bodies to those outside."""
  labels: list[Any] = []
  for number, pair in enumerate(flows(node)):
    rank = min(len(value.shape) for value in pair)
    own = [(number, axis) for axis in range(rank)]
    labels += [(value, [None] * (len(value.shape) - rank) + own) for value in pair]
  if node.name == "while":  # A batch of conditions has the leading axes of all that is carried.
    (condition,) = node.bodies[0].outputs
    leading = [("condition", axis) for axis in range(len(condition.shape))]
    labels += [(value, leading) for value in (condition, *node.outputs)]
  return labels


def _pass_all(
  use: Use, arrays: Sequence[Symbols], sources: Sequence[Value], targets: Sequence[Value]
) -> list[Symbols]:
  return list(map(use.within.pass_on, arrays, sources, targets))


def _take_step(x: Symbols, taken: dict[bytes, int]) -> Symbols:
  """The entries of `x` at the loop's step along its first axis. No column is taken twice."""
  builder, rows = x.builder, x.parts().reshape(x.shape[0], math.prod(x.parts().shape[1:]))
  cells = rows[0].copy()
  varying = np.flatnonzero((rows != rows[0]).any(0))
  keys = [column.tobytes() for column in rows.T[varying]]
  if new := {key: i for key, i in zip(keys, varying, strict=True) if key not in taken}:
    taken.update(zip(new, _stream(builder, rows[:, list(new.values())]), strict=True))
  cells[varying] = [taken[key] for key in keys]
  return Symbols.of_parts(builder, cells.reshape(*x.shape[1:], part_count(x.dtype)), x.dtype)


def _stream(builder: Builder, rows: Cells) -> Cells:
  """One row, straight from XLA's memory if the rows lie there at equal distances."""
  if is_worth_streaming(*rows.shape) and (origin := builder.origin(rows)):
    buffer, offsets = origin
    strides = np.diff(offsets, axis=0)
    if (strides == strides[0, 0]).all():
      ascending, places = np.unique(offsets[0], return_inverse=True)
      load = Load(buffer, ascending, builder.new_cells(len(ascending)), int(strides[0, 0]))
      builder.emit(load)
      return load.results[places]
  take = Take(rows, builder.new_cells(rows.shape[1]))
  builder.emit(take)
  return take.results


def _put_step(y: Symbols, steps: int, first_cell_of_loop: int, put: dict[int, Cells]) -> Symbols:
  """The array that has `y` at each step of the loop. No cell is put away twice."""
  cells = y.parts()
  rows = np.broadcast_to(cells, (steps, *cells.shape)).copy()
  varies = cells >= first_cell_of_loop
  varying = cells[varies].tolist()
  if new := list(dict.fromkeys(cell for cell in varying if cell not in put)):
    instruction = Put(np.array(new), y.builder.new_cells(steps, len(new)))
    y.builder.emit(instruction)
    put.update(zip(new, instruction.results.T, strict=True))
  if varying:
    rows[:, varies] = np.stack([put[cell] for cell in varying], 1)
  return Symbols.of_parts(y.builder, rows, y.dtype)


def _has_no_steps(node: Node) -> str | None:
  return None if 0 < node.params["length"] < 2**31 else "its length is out of range"


@rule("scan", _labels, kind=Kind.CONTROLS, objection=_has_no_steps)
def _scan(
  use: Use,
  *operands: Symbols,
  length: int,
  reverse: bool,
  unroll: Any,
  jaxpr: Any,
  ft_in: Any = None,
  ft_out: Any = None,
  num_consts: Any = None,
  num_carry: Any = None,
  linear: Any = None,
  _split_transpose: Any = None,
) -> list[Symbols]:
  node, builder, within = use.node, use.builder, use.within
  (body,), (constants, carried) = node.bodies, scan_counts(node.params)
  given = _pass_all(use, operands, node.inputs, body.inputs)
  fixed, initial, scanned = (
    given[:constants],
    given[constants:][:carried],
    given[constants:][carried:],
  )

  first_cell = builder.cell_count
  taken: dict[bytes, int] = {}
  put: dict[int, Cells] = {}

  def take(value: Value, x: Symbols) -> Symbols:
    return within.load_step(value) if within.is_series(value) else _take_step(x, taken)

  def stack(value: Value, y: Symbols) -> Symbols:
    if not within.is_series(value):
      return _put_step(y, length, first_cell, put)
    within.store_steps(value, y, builder.instructions)
    return y[None]

  state = Carried(use, initial)
  with builder.body() as instructions:
    steps = map(take, node.inputs[constants + carried :], scanned)
    results = within.run(body, [*fixed, *state.for_body(), *steps])
    state.update(_pass_all(use, results[:carried], body.outputs, carries_of(node)))
    stacked = list(map(stack, node.outputs[carried:], results[carried:]))
  return [*state.loop(length, reverse, instructions), *stacked]


@rule("while", _labels, kind=Kind.CONTROLS)
def _while(
  use: Use,
  *operands: Symbols,
  cond_nconsts: int,
  body_nconsts: int,
  cond_jaxpr: Any,
  body_jaxpr: Any,
) -> list[Symbols]:
  """A pack goes on while any of its examples does, and the others keep their state."""
  node, builder = use.node, use.builder
  test, body = node.bodies
  given = _pass_all(use, operands[cond_nconsts:], node.inputs[cond_nconsts:], body.inputs)

  carried = Carried(use, given[body_nconsts:])
  with builder.body() as instructions:
    (goes_on,) = use.within.run(test, [*operands[:cond_nconsts], *carried.state])
    builder.emit(BreakUnless(reduce_last_axis(goes_on.reshape(-1), operator.or_).entries))
    results = use.within.run(body, [*given[:body_nconsts], *carried.for_body()])
    updated = _pass_all(use, results, body.outputs, carries_of(node))
    if test.outputs[0].size > 1:
      for i, old in enumerate(carried.for_body()):
        spread = goes_on.shape + (1,) * (len(old.shape) - len(goes_on.shape))
        updated[i] = where(goes_on.reshape(*spread), updated[i], old)
    carried.update(updated)
  return carried.loop(None, False, instructions)


@rule("cond", _labels, kind=Kind.CONTROLS, dtype_kinds="iV")
def _cond(use: Use, index: Symbols, *operands: Symbols, branches: Any) -> list[Symbols]:
  """All examples have the same index. With one for each, `vmap` has made a `select_n` of it."""
  node, builder = use.node, use.builder

  def run(number: int) -> list[Symbols]:
    body = node.bodies[number]
    return _pass_all(use, use.within.run(body, operands), body.outputs, node.outputs)

  numbers = np.arange(len(branches))
  index = where((index >= 0) & (index < len(branches)), index, numbers[-1])  # As XLA does.
  if index.is_constant:
    return run(int(index.values()))
  conditions = index.equals(numbers)
  bodies, values = [], []
  for number in range(len(branches)):
    with builder.body() as instructions:
      values.append(flatten(run(number)))
    bodies.append(instructions)
  results = new_like(use, node.outputs)
  builder.emit(Switch(conditions.entries, bodies, np.stack(values), flatten(results)))
  return results


@rule("remat2", _labels, kind=Kind.CONTROLS)
def _checkpoint(
  use: Use, *operands: Symbols, jaxpr: Any, prevent_cse: Any, differentiated: bool, policy: Any
) -> list[Symbols]:
  return use.within.run(use.node.bodies[0], operands)
