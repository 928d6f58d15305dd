"""The state that a loop carries from one pass to the next.

An example's share of a sum over the batch may grow with each pass while the total stays small, as
a gradient's does near an optimum. XLA lets the examples cancel at each pass. To be as accurate, a
*long sum* keeps its rounding errors in cells of their own (Dekker, Numer. Math. 18, 1971).
"""

from collections.abc import Container, Sequence

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value, scan_counts
from jax_linalg._regions.instructions import Cells, Instruction, Loop
from jax_linalg._regions.rules.rule import Use
from jax_linalg._regions.symbols import Symbols, part_count, where

_LONG = 128  # Passes.


def flatten(arrays: Sequence[Symbols]) -> Cells:
  return np.concatenate([np.zeros(0, np.int64), *(x.parts().ravel() for x in arrays)])


def new_like(use: Use, values: Sequence[Value]) -> list[Symbols]:
  def new(value: Value) -> Symbols:
    cells = use.builder.new_cells(*use.within.shape_of(value), part_count(value.dtype))
    return Symbols.of_parts(use.builder, cells, value.dtype)

  return [new(value) for value in values]


def carries_of(node: Node) -> Sequence[Value]:
  """Those inputs of a loop's body that its last pass gave."""
  if node.name == "while":
    return node.bodies[1].inputs[node.params["body_nconsts"] :]
  constants, carried = scan_counts(node.params)
  return node.bodies[0].inputs[constants:][:carried]


def long_sums(node: Node, partial_sums: Container[Value]) -> list[int]:
  """Their places among the results of a node."""
  if not (node.name == "while" or (node.name == "scan" and node.params["length"] >= _LONG)):
    return []
  body = node.bodies[-1]
  return [
    i
    for i, value in enumerate(carries_of(node))
    if value in partial_sums and _only_gains_terms(body, value, body.outputs[i])
  ]


def _only_gains_terms(body: Graph, value: Value, result: Value) -> bool:
  """Whether the result is the value plus terms that do not depend on it, and nothing else does."""
  while True:
    readers = [node for node in body.nodes for operand in node.inputs if operand is value]
    if len(readers) + body.outputs.count(value) != 1:
      return False
    if not readers:
      return value is result
    (node,) = readers
    if not (node.name in ("add", "add_any") or (node.name == "sub" and node.inputs[0] is value)):
      return False
    (value,) = node.outputs


class Carried:
  def __init__(self, use: Use, initial: Sequence[Symbols]) -> None:
    self._use, self._initial = use, initial
    values = carries_of(use.node)
    self._sums = long_sums(use.node, use.within.partial_sums)
    self.state = new_like(use, values)
    self._errors = new_like(use, [values[i] for i in self._sums])
    self._updated: list[Symbols] = []

  def for_body(self) -> list[Symbols]:
    """A long sum enters as zero, so that the body gives its term alone."""
    return [_zeros_like(x) if i in self._sums else x for i, x in enumerate(self.state)]

  def update(self, results: Sequence[Symbols]) -> None:
    """It belongs at the end of the body."""
    self._updated = list(results)
    for i, error in zip(self._sums, self._errors, strict=True):
      self._updated[i], lost = _add(self.state[i], results[i])
      self._updated.append(error + lost)

  def loop(self, length: int | None, reverse: bool, body: list[Instruction]) -> list[Symbols]:
    """Emits the loop, and returns the state that it leaves."""
    first = [*self._initial, *map(_zeros_like, self._errors)]
    state = flatten([*self.state, *self._errors])
    self._use.builder.emit(
      Loop(length, reverse, flatten(first), body, flatten(self._updated), state)
    )
    last = [  # An entry that no pass changes keeps its first cell.
      own.with_entries(np.where(new.entries == own.entries, start.entries, own.entries))
      for start, own, new in zip(self._initial, self.state, self._updated, strict=False)
    ]
    for i, error in zip(self._sums, self._errors, strict=True):
      last[i], lost = _add(last[i], _if_finite(error))
      self._use.within.remainders[self._use.node.outputs[i]] = _if_finite(lost)
    return last


def _zeros_like(x: Symbols) -> Symbols:
  """They are negative, since adding those is no instruction."""
  return (-x.constant(0)).broadcast_to(x.shape)


def _add(total: Symbols, term: Symbols) -> tuple[Symbols, Symbols]:
  """The rounded sum, and what it lacks."""
  rounded = total + term
  return rounded, term - (rounded - total)


def _if_finite(error: Symbols) -> Symbols:
  """The error of an infinite sum is NaN."""
  return error.partwise(lambda part: where(part.is_finite(), part, 0))
