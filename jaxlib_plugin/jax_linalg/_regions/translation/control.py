"""Translates the nodes that have bodies: `scan`, `while`, `cond`, rolls and plain calls."""

import operator
from collections.abc import Sequence

import numpy as np

from jax_linalg._jax.graphs import Node, Value
from jax_linalg._jax.loops import Loop
from jax_linalg._regions.analysis.work import passes_of
from jax_linalg._regions.ir.instructions import NO_CELLS, BreakUnless, Switch
from jax_linalg._regions.ir.loops import LoopBuilder, flatten, in_steps, reshape
from jax_linalg._regions.ir.symbols import Symbols, where
from jax_linalg._regions.ir.views import MOST_ENTRIES_IN_CELLS, Operand, View, cells_of
from jax_linalg._regions.rules.control import ROLL
from jax_linalg._regions.rules.reductions import reduce_last_axis
from jax_linalg._regions.translation.loop_state import Carries, Reduction, Stacks, assign
from jax_linalg._regions.translation.translating import Translating

Results = Sequence[Operand | None]  # None for a sum over the batch that has gone to its sinks.


def translate(translator: Translating, node: Node, operands: Sequence[Operand]) -> Results:
  if node.name == "scan":
    return _scan(translator, node)
  if node.name == "while":
    return _while(translator, node)
  if node.name == ROLL:
    return _roll(translator, node, operands)
  if node.name == "cond":
    return _cond(translator, node)
  return translator.run(node.bodies[0], operands)


def _scan(translator: Translating, node: Node) -> Results:
  loop, interleaves = Loop.of(node), translator.interleaves
  carries = Carries(translator, node, loop.carried)
  series = [
    in_steps(translator.read(x.outer), 0, interleaves) if x.outer.size else None
    for x in loop.scanned
  ]
  stacks = Stacks(translator, loop.stacked, [None] * len(loop.stacked))
  building = LoopBuilder(translator.builder, node.params["length"], node.params["reverse"])
  carries.enter(building)
  with building.body():
    steps = [
      reshape(view.at(0, building.step), view.shape[1:]) if view else translator.read(x.inner)
      for view, x in zip(series, loop.scanned, strict=True)
    ]
    stacks.direct_sums(building, loop.totalled)
    constants = [translator.read(x.outer) for x in loop.constants]
    results = translator.run(
      node.bodies[0], [*constants, *carries.current, *steps], carries.owned()
    )
    stacked = stacks.keep(building, results[len(loop.carried) :][: len(loop.stacked)])
    carries.update(results[: len(loop.carried)])
  return [*carries.finish(building), *stacked, *[None] * len(loop.totalled)]


def _while(translator: Translating, node: Node) -> Results:
  """A pack goes on while any of its examples does, and the others keep their state."""
  loop, (test, body), outer = Loop.of(node), node.bodies, translator.active
  (condition,) = test.outputs
  carries = Carries(
    translator, node, loop.carried, in_cells=translator.batch.size_of(condition) > 1
  )
  building = LoopBuilder(translator.builder, None, likely_steps=passes_of(node))
  carries.enter(building)
  with building.body():
    tested = [translator.read(x.outer) for x in loop.test_constants]
    goes_on = cells_of(translator.run(test, [*tested, *carries.current])[0])
    # An example that has left an outer loop no longer updates its arrays, so might never end this.
    wishes = reduce_last_axis(goes_on.reshape(-1), operator.or_)
    wishes = wishes if outer is None else wishes & outer
    translator.builder.emit(BreakUnless(NO_CELLS, wishes.entries))
    mask = goes_on if condition.size > 1 else None
    translator.active = outer if mask is None else wishes
    Stacks(translator, [], []).direct_sums(building, loop.totalled)
    constants = [translator.read(x.outer) for x in loop.constants]
    results = translator.run(body, [*constants, *carries.current], carries.owned(mask))
    carries.update(results[: len(loop.carried)], mask)
  translator.active = outer
  return [*carries.finish(building), *[None] * len(loop.totalled)]


def _roll(translator: Translating, node: Node, operands: Sequence[Operand]) -> Results:
  """A loop over one long axis. A result that has the axis is stacked, and any other is reduced."""
  (body,), params, interleaves = node.bodies, node.params, translator.interleaves
  axes: Sequence[int | None] = params["operand_axes"]
  ready = [
    x if axis is None else in_steps(x, axis, interleaves)
    for x, axis in zip(operands, axes, strict=True)
  ]
  results = list(
    zip(node.outputs, body.outputs, params["result_axes"], params["producers"], strict=True)
  )
  kept = [(outer, inner, axis) for outer, inner, axis, _ in results if axis is not None]
  stacks = Stacks(translator, [x[:2] for x in kept], [x[2] for x in kept])
  building = LoopBuilder(translator.builder, params["length"])
  reductions = {
    outer: Reduction(translator, building, outer, producer, params["length"])
    for outer, _, axis, producer in results
    if axis is None
  }
  with building.body():
    steps = [
      x.at(axis, building.step) if isinstance(x, View) and axis is not None else x
      for x, axis in zip(ready, axes, strict=True)
    ]
    stacks.direct_sums(building, [])
    given = dict(zip(node.outputs, translator.run(body, [building.step, *steps]), strict=True))
    stacked = stacks.keep(building, [given[x[0]] for x in kept])
    updated = [y for outer, x in reductions.items() for y in x.take(cells_of(given[outer]))]
  last = iter(building.finish(updated))
  found: dict[Value, Operand | None] = dict(zip((x[0] for x in kept), stacked, strict=True))
  found |= {outer: reduction.finish(last) for outer, reduction in reductions.items()}
  return [found[value] for value in node.outputs]


def _cond(translator: Translating, node: Node) -> Results:
  """All examples have the same index. With one for each, `vmap` has made a `select_n` of it."""
  builder, numbers = translator.builder, np.arange(len(node.bodies))
  owned = {
    x.array: translator.scope.owned[x.array]
    for value in node.inputs[1:]
    if isinstance(x := translator.read(value), View) and translator.may_overwrite(value, x)
  }
  index, *operands = map(translator.read, node.inputs)
  index = cells_of(index)
  index = where((index >= 0) & (index < len(numbers)), index, numbers[-1])  # As XLA does.
  if index.is_constant:
    return translator.run(node.bodies[int(index.values())], operands, owned)
  branches, results = [], []
  for body in node.bodies:
    with builder.body() as instructions:
      results.append(translator.run(body, operands, owned))
    branches.append(instructions)

  # A result stays in the array of an operand if some branch leaves it there.
  targets: dict[int, View] = {}
  unclaimed = [x for x in operands if isinstance(x, View) and x.array in owned]
  for i, given in enumerate(zip(*results, strict=True)):
    kept = (x for x in unclaimed if any(isinstance(y, View) and y.is_same_as(x) for y in given))
    if target := next(kept, None):
      targets[i], unclaimed = target, [x for x in unclaimed if x.array is not target.array]
    elif given[0].size > MOST_ENTRIES_IN_CELLS:
      targets[i] = View.new(builder, given[0].shape, given[0].dtype)
      translator.scope.owned[targets[i].array] = owned[targets[i].array] = None
  values = []
  for instructions, given_by_branch in zip(branches, results, strict=True):
    with builder.body(instructions):
      values.append(
        flatten([cells_of(x) for i, x in enumerate(given_by_branch) if i not in targets])
      )
      assign([(view, given_by_branch[i], owned[view.array]) for i, view in targets.items()])
  merged = [
    targets.get(i) or Symbols.new(builder, x.shape, x.dtype) for i, x in enumerate(results[0])
  ]
  cells = flatten([x for x in merged if isinstance(x, Symbols)])
  builder.emit(Switch(cells, index.equals(numbers).entries, branches, np.stack(values)))
  return merged
