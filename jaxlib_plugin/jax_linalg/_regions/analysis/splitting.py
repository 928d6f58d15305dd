"""Splits a loop so that a region gets only what differs from example to example.

A `scan` may become up to four pieces, in this order:

1. the work that no step changes;
2. a loop of the work that all examples share, which stacks what the others need of it;
3. the loop over the examples' own work, which ends in sums over the batch;
4. whatever depends on those sums, be it a loop or not.

So shared work is done once, and a sum over the batch is finished before anything is done with it.
A `while` cannot stack, so it has no second piece, and no loop in its fourth.
"""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence

import jax.numpy as jnp
from jax import lax

from jax_linalg._jax.graphs import LOOPS, Node, Value, copy_nodes
from jax_linalg._jax.loops import Carried, Loop, Passed
from jax_linalg._jax.reading import identity, nodes_of
from jax_linalg._regions.analysis.accumulators import Accumulators
from jax_linalg._regions.analysis.batch import FULL_PACK, Batch
from jax_linalg._regions.analysis.invariants import Invariants
from jax_linalg._regions.analysis.peeling import peel
from jax_linalg._regions.analysis.work import operations_of
from jax_linalg._regions.rules.indexing import SCATTER_SUM

_LEAST_SHARED_WORK = 32  # In a step. Less, such as a counter, is cheaper to repeat than to stack.
_MOST_STACKED_BYTES = 32 << 20


class Part(enum.IntEnum):
  """The piece of a loop to which a value or a node belongs."""

  SHARED = 0
  EXAMPLES = 1
  AFTER_SUMS = 2


def needs_a_region(piece: Node) -> bool:
  """Whether the piece has parts that JAX could not lower."""
  return any(node.name == SCATTER_SUM or "totalled" in node.params for node in piece.walk())


class Splitter:
  def __init__(self, batch: Batch) -> None:
    self._batch = batch
    self._axes = batch.axes
    self._invariants = Invariants(batch.axes)
    self._pieces: dict[Node, tuple[list[Node], Node]] = {}

  def pieces_of(self, node: Node) -> tuple[list[Node], Node]:
    """Nodes that together do what this one does, and the one of them that a region must hold."""
    if node in self._batch.shardings.unsplit:  # Its pieces would not be known as such.
      return [node], node
    if node not in self._pieces:
      pieces, main = [node], node
      if (dying := self._axes.dying_votes.get(node)) and self._batch.objection(dying.vote):
        first, rest = peel(node, dying)
        self._axes.add([first, rest])
        pieces, main = self.pieces_of(rest)
        pieces = [first, *pieces]
      elif node.name in LOOPS and self._can_split(node):
        pieces, main = self._split_loop(node)
      elif node.name == "scatter-add" and self._sums_into_shared_array(node):
        pieces, main = _split_scatter(node)
      self._axes.add(pieces)
      self._pieces[node] = pieces, main
    return self._pieces[node]

  def _can_split(self, loop: Node) -> bool:
    return loop in self._axes.rules and all(value.is_literal for value in loop.constants_of_bodies)

  def _sums_into_shared_array(self, node: Node) -> bool:
    if node not in self._axes.rules or not self._axes.target.sums_scatters:
      return False
    return node.outputs[0].dtype.kind in "fc" and bool(self._batch.summed_classes(node))

  def _split_loop(self, node: Node) -> tuple[list[Node], Node]:
    loop = Loop.of(node)
    nodes = [
      piece for inner in self._without_checkpoints(loop.nodes) for piece in self.pieces_of(inner)[0]
    ]
    before, loop = self._invariants.take_out(loop.replace(nodes=nodes), node)
    self._axes.add(before)
    for outer, inner in (*loop.constants, *loop.test_constants):
      self._axes.tie(outer, inner)
      self._axes.constants.pass_on(outer, inner)
    parts = self._parts_of(loop) if self._batch.classes else None
    if parts is None:
      main = loop.as_node(node)
      return [*before, main], main
    pieces, main = _Fission(loop, parts, self._batch, node).pieces()
    return [*before, *pieces], main

  def _without_checkpoints(self, nodes: Sequence[Node]) -> list[Node]:
    """Within a region they mean nothing, but they would hide their sums and their shared work."""
    inlined = []
    for node in nodes:
      if node.name == "remat2" and node in self._axes.rules:
        (body,) = node.bodies
        values = dict(zip(body.inputs, node.inputs, strict=True))
        copies = copy_nodes(self._without_checkpoints(body.nodes), values)
        copies += (
          identity(values.get(x, x), y, node)
          for x, y in zip(body.outputs, node.outputs, strict=True)
        )
        for old, new in values.items():
          self._axes.tie(new, old)
        self._axes.add(copies)
        inlined += copies
      else:
        inlined.append(node)
    return inlined

  def _parts_of(self, loop: Loop) -> dict[Value | Node, Part] | None:
    """None if the examples depend on each other, so that no split would help."""
    batch = self._batch
    own_work = {node for node in loop.nodes if not all(map(batch.is_shared, node.values))}
    if any(map(batch.objection, own_work)):
      return None
    parts: dict[Value | Node, Part] = {}
    for carry in loop.carried:
      parts[carry.current] = (
        Part.SHARED if batch.is_shared(carry.current) and not loop.test else Part.EXAMPLES
      )
    while True:
      for node in loop.nodes:
        least = Part.EXAMPLES if node in own_work or loop.test else Part.SHARED
        part = parts[node] = max([least, *(parts.get(value, least) for value in node.inputs)])
        if node in own_work and part is Part.AFTER_SUMS:
          return None
        for value in node.outputs:
          parts[value] = Part.AFTER_SUMS if node in own_work and batch.is_sum(value) else part
      later = [x for x in loop.carried if parts.get(x.updated, Part.SHARED) > parts[x.current]]
      if not later:
        return parts
      parts.update((x.current, parts[x.updated]) for x in later)


def _split_scatter(node: Node) -> tuple[list[Node], Node]:
  """Adds the updates into zeros, and that sum to the operand."""
  (operand, *others), (result,) = node.inputs, node.outputs
  zeros, total = result.fresh(), result.fresh()
  main = node.replace(name=SCATTER_SUM, inputs=[zeros, *others], outputs=[total])
  return [
    *nodes_of(jnp.zeros_like, [operand], zeros, node),
    main,
    *nodes_of(lax.add, [operand, total], result, node),
  ], main


class _Fission:
  """Makes the last three pieces of one loop."""

  def __init__(
    self, loop: Loop, parts: Mapping[Value | Node, Part], batch: Batch, like: Node
  ) -> None:
    self._loop, self._parts, self._batch, self._like = loop, parts, batch, like
    self._series_of = {inner: outer for outer, inner in loop.stacked}

  def pieces(self) -> tuple[list[Node], Node]:
    loop, like = self._loop, self._like
    accumulators = Accumulators(loop, self._batch, like)
    late_carries = [x for x in self._carries(Part.AFTER_SUMS) if not accumulators.take(x)]
    late_stacks = [x for x in self._stacks(Part.AFTER_SUMS) if not self._is_sum(x.inner)]
    for_examples = [
      *(x.updated for x in self._carries(Part.EXAMPLES)),
      *(x.inner for x in (*self._stacks(Part.EXAMPLES), *accumulators.totals)),
    ]
    for_late = [*(x.updated for x in late_carries), *(x.inner for x in late_stacks)]
    from_examples = self._read_by(for_late, stop=self._comes_from_examples)
    from_examples += (x.inner for x in loop.stacked if self._is_sum(x.inner))
    if (loop.test and for_late) or self._stacked_bytes(from_examples) > _MOST_STACKED_BYTES:
      main = loop.as_node(like)
      return [main], main

    shared = self._read_by([*for_examples, *from_examples, *for_late], stop=self._is_shared_work)
    is_split = self._is_worth_splitting(shared)
    given = self._stacked(shared) if is_split else []
    shared_results = self._carries(Part.SHARED), [*self._stacks(Part.SHARED), *given]
    first = [self._piece(*shared_results, given=[])] if is_split else []
    carries, stacks = ([], []) if is_split else shared_results
    series = self._stacked(from_examples)
    stacks = [*stacks, *self._stacks(Part.EXAMPLES), *series]
    main = self._piece(
      [*carries, *self._carries(Part.EXAMPLES)], stacks, given, accumulators.totals
    )
    last = [self._piece(late_carries, late_stacks, [*given, *series])] if for_late else []
    copies = [
      identity(self._series_of[x.inner], x.outer, like)
      for x in loop.stacked
      if self._is_sum(x.inner) and self._series_of[x.inner] is not x.outer
    ]
    return [*first, main, *last, *copies, *accumulators.nodes], main

  def _part(self, value: Value) -> Part:
    return self._parts.get(value, Part.SHARED if self._batch.is_shared(value) else Part.EXAMPLES)

  def _carries(self, part: Part) -> list[Carried]:
    return [x for x in self._loop.carried if self._parts[x.current] is part]

  def _stacks(self, part: Part) -> list[Passed]:
    return [x for x in self._loop.stacked if self._part(x.inner) is part]

  def _is_sum(self, value: Value) -> bool:
    return self._batch.is_sum(value) and self._parts.get(value) is Part.AFTER_SUMS

  def _comes_from_examples(self, value: Value) -> bool:
    return self._is_sum(value) or self._parts.get(value) is Part.EXAMPLES

  def _is_shared_work(self, value: Value) -> bool:
    return self._parts.get(value) is Part.SHARED

  def _needed(self, outputs: Sequence[Value], stop: Callable[[Value], bool]) -> dict[Value, None]:
    """The values that the outputs need, in any step. The search ends at values that `stop`."""
    sources: dict[Value, Sequence[Value]] = {x.current: [x.updated] for x in self._loop.carried}
    sources |= {value: node.inputs for node in self._loop.nodes for value in node.outputs}
    needed, pending = dict.fromkeys(outputs), list(outputs)
    while pending:
      value = pending.pop()
      new = [] if stop(value) else [x for x in sources.get(value, ()) if x not in needed]
      needed.update(dict.fromkeys(new))
      pending += new
    return needed

  def _read_by(self, outputs: Sequence[Value], stop: Callable[[Value], bool]) -> list[Value]:
    return list(filter(stop, self._needed(outputs, stop)))

  def _stacked_bytes(self, values: Iterable[Value]) -> int:
    new = {value for value in values if value not in self._series_of}
    return int(self._like.params.get("length", 1)) * sum(value.bytes for value in new)

  def _is_worth_splitting(self, shared: Sequence[Value]) -> bool:
    nodes = [node for node in self._loop.nodes if self._parts[node] is Part.SHARED]
    if any(map(self._batch.objection, nodes)):
      return self._stacked_bytes(shared) <= _MOST_STACKED_BYTES
    is_much = sum(operations_of(node, self._batch) for node in nodes) > _LEAST_SHARED_WORK
    return (
      is_much
      and self._batch.count > FULL_PACK
      and self._stacked_bytes(shared) <= _MOST_STACKED_BYTES
    )

  def _stacked(self, values: Sequence[Value]) -> list[Passed]:
    """A series of each value's steps. Some the loop gives anyway."""
    for value in values:
      if value not in self._series_of:
        self._series_of[value] = value.stacked(self._like.params["length"])
    return [Passed(self._series_of[value], value) for value in dict.fromkeys(values)]

  def _piece(
    self,
    carries: Sequence[Carried],
    stacks: Sequence[Passed],
    given: Sequence[Passed],
    totals: Sequence[Passed] = (),
  ) -> Node:
    """The loop that gives just these results. It reads the `given` series instead of their work."""
    loop, is_given = self._loop, {x.inner for x in given}
    outputs = [*(x.updated for x in carries), *(x.inner for x in (*stacks, *totals))]
    needed = self._needed(outputs, is_given.__contains__)
    computed = {value for value in needed if value not in is_given}
    # It repeats the shared carries that it needs, but another piece gives their last values.
    repeated = [
      x._replace(final=x.final.fresh())
      for x in loop.carried
      if x.current in computed and x not in carries
    ]
    return (
      loop.with_carries([*repeated, *carries])
      .replace(
        constants=[x for x in loop.constants if x.inner in needed],
        scanned=[x for x in (*loop.scanned, *given) if x.inner in needed],
        stacked=list(dict.fromkeys(stacks)),
        totalled=totals,
        nodes=[node for node in loop.nodes if not computed.isdisjoint(node.outputs)],
      )
      .as_node(self._like)
    )
