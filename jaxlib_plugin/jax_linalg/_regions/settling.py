"""Removes the branches and loops that constants switch off, as XLA does.

Their work would otherwise mislead the cost model, and make a short program look long. Like XLA, it
also replaces a `scan` of one step with that step. Last, it notes which `while`s must be short.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from jax_linalg import _jax
from jax_linalg._jax.graphs import LOOPS, Graph, Node, Value, copy_nodes, literal, live_nodes
from jax_linalg._jax.loops import Loop, unchanged_operands
from jax_linalg._jax.reading import first_entry, identity, repeated
from jax_linalg._regions.analysis.axes import Axes
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.shardings import Shardings
from jax_linalg._regions.ir.views import cells_of
from jax_linalg._regions.rules import RULES, Kind
from jax_linalg._regions.rules.rule import DTYPES
from jax_linalg._regions.targets import Target
from jax_linalg._regions.translation.translator import Translator

_MOST_ENTRIES = 64  # Larger constants are not followed.
_FOLDING = (Kind.VIEWS, Kind.REARRANGES, Kind.COMPUTES)
# A `while` with a larger limit keeps the usual guess. The model predicts too little for XLA on such
# loops as Diffrax's stages, so their true number of steps would turn good regions down.
_LARGEST_SMALL_LIMIT = 3
# The result of these is true only if something is true in each operand.
_NEEDS_ITS_OPERANDS = ("and", "reduce_or", "reduce_and", "broadcast_in_dim", "convert_element_type")


def settled(graph: Graph, target: Target) -> Graph:
  return _settled(graph, _Constants(target))


def _settled(graph: Graph, constants: "_Constants") -> Graph:
  nodes, pending, is_changed = [], graph.nodes[::-1], False
  while pending:
    node = pending.pop()
    if not node.bodies:
      constants.add(node)
      nodes.append(node)
    elif (replacement := _without_control(node, constants)) is not None:
      pending += reversed(replacement)
      is_changed = True
    else:
      # The body of a `shard_map` gets another part of a constant on each device.
      for outer, inner in unchanged_operands(node) if node.name != "shard_map" else ():
        constants.add(identity(outer, inner, node))
      nodes.append(node.replace(bodies=[_settled(body, constants) for body in node.bodies]))
      if node.name == "while":
        nodes[-1].likely_steps = min(_small_limits(node.bodies[0], constants), default=None)
  nodes = live_nodes(nodes, graph.outputs) if is_changed else nodes
  return dataclasses.replace(graph, nodes=nodes, is_rewritten=is_changed)


def _without_control(node: Node, constants: "_Constants") -> list[Node] | None:
  """What is left of a `cond` whose branch is known, or of a loop that takes at most one step."""
  if node.name not in ("cond", *LOOPS) or node.has_effects or node.is_placed:
    return None
  if node.name == "scan":
    return _only_step(node) if node.params["length"] == 1 else None
  if node.name == "cond":
    index = constants.integer_of(node.inputs[0])
    if index is None or not _may_inline(branch := node.bodies[index], node):
      return None
    nodes, results = _inlined(branch, node.inputs[1:], node)
  else:
    loop = Loop.of(node)
    nodes, results = [], [carry.initial for carry in loop.carried]
    operands = [*(x.outer for x in loop.test_constants), *results]
    test, (goes_on,) = _inlined(node.bodies[0], operands, node)
    for step in test:
      constants.add(step)
    if constants.integer_of(goes_on) != 0:
      return None
  return nodes + [
    identity(x, result, node) for x, result in zip(results, node.outputs, strict=True)
  ]


def _only_step(scan: Node) -> list[Node] | None:
  loop, (body,) = Loop.of(scan), scan.bodies
  if not _may_inline(body, scan) or not all(x.dtype in DTYPES for x in scan.values):
    return None
  entries = [x.inner.fresh() for x in loop.scanned]
  nodes = [
    node
    for series, entry in zip(loop.scanned, entries, strict=True)
    for node in first_entry(series.outer, entry, scan)
  ]
  operands = [*(x.outer for x in loop.constants), *(x.initial for x in loop.carried), *entries]
  step, results = _inlined(body, operands, scan)
  makers = [identity] * len(loop.carried) + [repeated] * len(loop.stacked)
  given = zip(makers, results, scan.outputs, strict=True)
  return [*nodes, *step, *(make(x, result, scan) for make, x, result in given)]


def _small_limits(test: Graph, constants: "_Constants") -> Iterator[int]:
  """Each small n such that a `while` goes on only if `counter < n`."""
  needed = set(test.outputs)
  for node in reversed(test.nodes):
    if needed.isdisjoint(node.outputs):
      continue
    if node.name in _NEEDS_ITS_OPERANDS:
      needed.update(node.inputs)
    elif node.name == "lt" and node.inputs[1].dtype is not None:
      limit = constants.integer_of(node.inputs[1]) if node.inputs[1].dtype.kind in "iu" else None
      if limit is not None and 0 < limit <= _LARGEST_SMALL_LIMIT:
        yield limit


def _may_inline(body: Graph, owner: Node) -> bool:
  """Its nodes must not need the constants of their own jaxpr, or the marks of their owner."""
  marks = _jax.marks_of(owner.equation).items()
  read = [*body.outputs, *(x for node in body.nodes for x in node.inputs)]
  return all(x.is_literal for x in read if x.is_constant) and all(
    marks <= _jax.marks_of(node.equation).items() for node in body.nodes
  )


def _inlined(body: Graph, operands: Sequence[Value], owner: Node) -> tuple[list[Node], list[Value]]:
  """A copy of the body's nodes that reads the operands, and its results."""
  values = dict(zip(body.inputs, operands, strict=True))
  nodes = copy_nodes(body.nodes, values)
  for node in nodes:
    node.inlined_calls += 1 + owner.inlined_calls
  return nodes, [values.get(x, x) for x in body.outputs]


class _Constants:
  """The small values that depend on constants alone. Each is computed only if it is needed."""

  def __init__(self, target: Target) -> None:
    self._target = target
    # The nodes that are yet to be computed, each with its place in the program.
    self._makers: dict[Value, tuple[int, Node]] = {}
    self._places = itertools.count()
    self._literals: dict[Value, Value] = {}

  def add(self, node: Node) -> None:
    is_constant = all(x in self._makers or x in self._literals or x.is_known for x in node.inputs)
    rule = RULES.get(node.name)
    if is_constant and rule and rule.kind in _FOLDING and all(map(_is_followed, node.values)):
      self._makers.update(dict.fromkeys(node.outputs, (next(self._places), node)))

  def integer_of(self, value: Value) -> int | None:
    """None unless the value is one number that constants decide."""
    if value.size == 1 and value in self._makers:
      self._compute(self._take_nodes_behind(value))
    value = self._literals.get(value, value)
    return int(value.known().item()) if value.size == 1 and value.is_known else None

  def _take_nodes_behind(self, value: Value) -> list[Node]:
    found: dict[int, Node] = {}
    pending = [value]
    while pending:
      if maker := self._makers.pop(pending.pop(), None):
        place, node = maker
        found[place] = node
        pending += node.inputs
    return [found[place] for place in sorted(found)]

  def _compute(self, nodes: Sequence[Node]) -> None:
    """It borrows the translator, which folds constants."""
    nodes = [x.replace(inputs=[self._literals.get(y, y) for y in x.inputs]) for x in nodes]
    batch = Batch(Axes(nodes, self._target), (), Shardings())
    translator = Translator(batch)
    for node in itertools.filterfalse(batch.objection, nodes):
      translator.translate(node)
      for value in node.outputs:
        if (x := cells_of(translator.read(value))).is_constant:
          self._literals[value] = literal(x.values())


def _is_followed(value: Value) -> bool:
  return value.dtype is not None and value.dtype.kind in "biuf" and 0 < value.size <= _MOST_ENTRIES
