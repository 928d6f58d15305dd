"""Takes the nodes of a stretch through their rules, and connects them to XLA's buffers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value
from jax_linalg._regions.analysis.batch import Batch
from jax_linalg._regions.analysis.rolling import roll_long_axes
from jax_linalg._regions.analysis.stretch import Stretch
from jax_linalg._regions.ir.builder import Builder
from jax_linalg._regions.ir.instructions import Buffer, ExampleIndex, Scratch
from jax_linalg._regions.ir.loops import copy, reshape
from jax_linalg._regions.ir.program import INT32, Program
from jax_linalg._regions.ir.symbols import Symbols, part_count, part_dtype
from jax_linalg._regions.ir.views import (
  MOST_ENTRIES_IN_CELLS,
  Operand,
  View,
  cells_of,
  row_major_strides,
)
from jax_linalg._regions.rules import Kind, Use
from jax_linalg._regions.translation import control
from jax_linalg._regions.translation.scopes import Owned, Scope, with_updates_last

_MOST_SAVED_FROM_AN_UPDATE = 256  # A view up to this size is read before its array changes.
_MOST_CHANGED_IN_SCRATCH = 64


class Translated(NamedTuple):
  program: Program
  operands: dict[Buffer, Value]  # What each buffer holds that the program may read.


def translate(stretch: Stretch) -> Translated:
  translator = Translator(stretch.batch)
  results = [translator.add_result(value, stretch.nodes) for value in stretch.outputs]
  translator.run(Graph([], stretch.outputs, list(stretch.nodes), None), [])
  builder = translator.builder
  return Translated(
    Program(builder.instructions, builder.cells, stretch.batch.sizes, results), translator.operands
  )


class Translator:
  """Holds one example's share of each value, as cells or as a view.

  Rules see it as a `rules.rule.Translation`.

  Attributes:
    active: within a loop that examples leave one by one, a mask of those that are still in it.
    interleaves: whether several examples share each vector, as on a CPU.
  """

  def __init__(self, batch: Batch) -> None:
    self.batch = batch
    self.interleaves = batch.count > 1 and not batch.axes.target.has_teams
    self.shape_of = batch.shape_of
    self.is_shared = batch.is_shared
    self.builder = Builder(batch.axes.target.module.evaluate)
    self.operands: dict[Buffer, Value] = {}
    self.scope = Scope([], [], {})
    self.active: Symbols | None = None
    self._held: dict[Value, Operand] = {}
    # A value's *sinks* are the results of the region to which it is written.
    self._sinks: dict[Value, list[View]] = {}
    # Its *home* is a result in which it may be built from the start, and so need not be copied.
    self._homes: dict[Value, View] = {}
    self._producers: dict[Value, Node] = {}

  def add_result(self, value: Value, nodes: Sequence[Node]) -> Buffer:
    """Has the value written to a new result as soon as one of the nodes has computed it."""
    buffer, view = self._in_memory(value, is_result=True)
    self._sinks[value] = [view]
    if self.batch.is_sum(value):
      buffer.sums = "plain"
    elif self.batch.spans(value):
      self._producers = self._producers or {x: node for node in nodes for x in node.outputs}
      self._note_home(value, view)
    return buffer

  def _note_home(self, value: Value, view: View | None) -> None:
    """What is only transposed or reshaped on its way to a result can be built there too."""
    while view is not None and value not in self._homes and value in self._producers:
      self._homes[value], node = view, self._producers[value]
      if node.name == "transpose":
        view = view.transpose(*np.argsort(node.params["permutation"]).tolist())
      elif node.name in ("copy", "squeeze") or (
        node.name == "reshape" and not node.params["dimensions"]
      ):
        view = view.reshaped(self.shape_of(node.inputs[0]))
      else:
        return
      value = node.inputs[0]

  def home_of(self, value: Value) -> View | None:
    return self._homes.get(value)

  def sinks_of(self, value: Value) -> Sequence[View]:
    return self._sinks.get(value, ())

  def set_sinks(self, sinks: dict[Value, list[View]]) -> None:
    self._sinks.update(sinks)

  def run(
    self, graph: Graph, operands: Sequence[Operand], owned: Owned | None = None
  ) -> list[Operand]:
    """Translates a body. A sum over the batch that has gone to its sinks is given as zeros."""
    nodes = with_updates_last(roll_long_axes(graph.nodes, graph.outputs, self.batch), self.batch)
    outer, self.scope = self.scope, Scope(nodes, graph.outputs, owned or {})
    for value, x in zip(graph.inputs, operands, strict=True):
      self.hold(value, x)
    for node in nodes:
      self.translate(node)
    self.scope = outer
    return list(map(self.read, graph.outputs))

  def translate(self, node: Node) -> None:
    operands = list(map(self.read, node.inputs))
    results: Sequence[Operand | None] = [None] * len(node.outputs)
    if node.bodies:
      results = control.translate(self, node, operands)
    elif any(value.size for value in node.outputs):
      rule = self.batch.axes.rules[node]
      views = {Kind.VIEWS: len(operands), Kind.INDEXES: 1}.get(rule.kind, 0)
      operands[views:] = map(cells_of, operands[views:])
      given = rule.translate(Use(node, self), *operands, **rule.arguments(node.params))
      results = given if isinstance(given, list) else [given]
    self.scope.note_done(node)
    for value, x in zip(node.outputs, results, strict=True):
      self.hold(value, self._zeros(value) if x is None else x)
      if x is not None and value.size:
        self._deliver(value)

  def _deliver(self, value: Value) -> None:
    """Writes the value to each of its sinks, unless it was built there."""
    x = self._held[value]
    for sink in self.sinks_of(value):
      if not (isinstance(x, View) and x.is_same_as(sink)):
        copy(x, sink, adds=self.batch.is_sum(value))

  def hold(self, value: Value, x: Operand) -> None:
    """Notes that `x` stands for the value. It is first broadcast to the value's shape."""
    assert x.dtype == value.dtype, f"got {x.dtype} for {value.aval}"
    if x.shape != (shape := self.shape_of(value)):
      x = reshape(x, (*[1] * (len(shape) - len(x.shape)), *x.shape))
      if isinstance(x, Symbols) and math.prod(shape) > MOST_ENTRIES_IN_CELLS:
        x = View.of_fixed_cells(x)
      x = x.broadcast_to(shape)
    self._held[value] = x
    if isinstance(x, View):
      self.scope.note_view(value, x)

  def read(self, value: Value) -> Operand:
    """What stands for the value. One that no node gave is a constant, or a new operand."""
    if value not in self._held:
      if value.size == 0:
        self.hold(value, self._zeros(value))
      elif value.is_known and self.is_shared(value):
        self.hold(value, Symbols.of_constant(self.builder, value.known()))
      else:
        buffer, self._held[value] = self._in_memory(value, is_result=False)
        self.operands[buffer] = value
    return self._held[value]

  def indices_along(self, value: Value, axis: int) -> Symbols:
    one, shape = self.batch.axes.of(value)[axis], self.shape_of(value)
    if one not in self.batch.classes:
      return Symbols.of_constant(self.builder, np.indices(shape, INT32, sparse=True)[axis])
    assert one is not None
    number = self.batch.classes.index(one)

    def emit() -> np.ndarray:
      return self.builder.emit(ExampleIndex(self.builder.cells.new(INT32, 1), number))

    cell = self.builder.once(("example index", number), emit)
    self.builder.note_indices(cell, self.batch.sizes[number])
    return Symbols(self.builder, cell[0], INT32)

  def overwritable(self, node: Node, x: Operand) -> tuple[View, Symbols | None]:
    return self.take_over(node.inputs[0], x, node.outputs[0])

  def take_over(self, operand: Value, x: Operand, result: Value) -> tuple[View, Symbols | None]:
    """An array with the operand's entries that may be changed into the result, and its mask."""
    if isinstance(x, View) and self.may_overwrite(operand, x):
      return x, self.scope.owned[x.array]
    # The interpreters add only real numbers to a buffer. A small array changes sooner in scratch.
    suits_a_buffer = x.dtype.kind in "fcb" and x.size > _MOST_CHANGED_IN_SCRATCH
    home = self.home_of(result) if suits_a_buffer else None
    target = home or View.new(self.builder, x.shape, x.dtype)
    copy(x, target)
    self.scope.owned[target.array] = None
    return target, None

  def may_overwrite(self, operand: Value, view: View) -> bool:
    """Whether this is the last use of the view's entries. Small views of them are saved first."""
    repeats = any(
      size > 1 and not stride for size, stride in zip(view.shape, view.strides, strict=True)
    )
    if view.array not in self.scope.owned or not view.is_plain or repeats:
      return False
    others = self.scope.others_needing(view.array, operand)
    can_save = isinstance(view.array, Scratch) or not any(x in self._homes for x in others)
    if not can_save or any(
      self.batch.size_of(x) > _MOST_SAVED_FROM_AN_UPDATE or x is operand for x in others
    ):
      return False
    self.scope.forget(view.array, others)
    self._held.update((value, cells_of(self._held[value])) for value in others)
    return True

  def _zeros(self, value: Value) -> Symbols:
    return Symbols(self.builder, 0, value.dtype)

  def _in_memory(self, value: Value, is_result: bool) -> tuple[Buffer, View]:
    shape, parts = self.batch.local_shape_of(value), part_count(value.dtype)
    strides = row_major_strides(shape, parts)
    stride_of = dict(zip(self.batch.axes.of(value), strides, strict=True))
    between_examples = tuple(stride_of.get(one, 0) for one in self.batch.classes)
    buffer = Buffer(part_dtype(value.dtype), math.prod(shape) * parts, between_examples, is_result)
    return buffer, View.of_array(self.builder, buffer, value.dtype, self.shape_of(value), strides)
