"""Turns a stretch of a graph into instructions."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jax_linalg._jax.graphs import Graph, Node, Value
from jax_linalg._regions import interpreter
from jax_linalg._regions.batch import LARGEST_ARRAY, Batch, linear_operands
from jax_linalg._regions.builder import Builder, TooLarge
from jax_linalg._regions.instructions import Buffer, Instruction, Loop, MarkFirst, Put, Store
from jax_linalg._regions.rules.carried import long_sums
from jax_linalg._regions.rules.control import is_worth_streaming, scanned_values
from jax_linalg._regions.rules.rule import Use
from jax_linalg._regions.symbols import BOOL, Symbols, concatenate, part_count, part_dtype, where

# The examples of a group add up their sums in order, on one thread. It is a whole number of packs
# on every instruction set.
_SMALLEST_GROUP, _LARGEST_GROUP, _WANTED_GROUPS = 16, 1024, 64
_MOST_BYTES_OF_SHARES = 256 << 20  # Of one sum, if each example writes its own.


@dataclasses.dataclass(frozen=True)
class Stretch:
  """Nodes in which the examples of a batch do not interact, and the results that others need."""

  batch: Batch
  nodes: Sequence[Node]
  outputs: Sequence[Value]

  @property
  def platform(self) -> str:
    return self.batch.axes.platform

  @property
  def is_on_gpu(self) -> bool:
    return interpreter.is_gpu(self.platform)

  @property
  def inputs(self) -> list[Value]:
    """What it reads from XLA's memory. Small constants become part of its program instead."""
    computed = {value for node in self.nodes for value in node.outputs}
    needed = (v for node in self.nodes for v in (*node.inputs, *node.constants_of_bodies()))
    read = dict.fromkeys(value for value in needed if value not in computed)
    return [v for v in read if v.size and not (v.is_known and self.batch.is_shared(v))]

  @property
  def partial_sums(self) -> set[Value]:
    return {value for node in self.nodes for value in self.batch.partial_sums(node)}

  @property
  def series(self) -> set[Value]:
    scanned = (value for node in self.nodes for value in scanned_values(node))
    return set(filter(self.batch.is_too_long_to_hold, scanned))

  @property
  def group_size(self) -> int:
    if self.is_on_gpu:  # Its examples run at once, so each keeps its share, and XLA adds them.
      return 1
    packs = math.ceil(self.batch.count / _WANTED_GROUPS / _SMALLEST_GROUP)
    return min(packs * _SMALLEST_GROUP, _LARGEST_GROUP)

  @property
  def group_count(self) -> int:
    return math.ceil(self.batch.count / self.group_size)

  @property
  def precise_sums(self) -> set[Value]:
    """Each example writes its share of these with a remainder, to be added in double precision."""
    sums = self.partial_sums
    long = (node.outputs[i] for node in self.nodes for i in long_sums(node, sums))
    return {value for value in long if 0 < 2 * self.bytes_of_shares(value) <= _MOST_BYTES_OF_SHARES}

  def bytes_of_shares(self, value: Value) -> int:
    return int(self.batch.count * value.size * value.dtype.itemsize)


def translate(stretch: Stretch) -> tuple[Builder, list[Value]]:
  """The instructions, and the operands in the order of their buffers. The results follow those."""
  translator = Translator(stretch)
  for node in stretch.nodes:
    translator.translate(node)
  results = [translator.read(value) for value in stretch.outputs]
  for value, x in zip(stretch.outputs, results, strict=True):
    translator.store(value, x)
  return translator.builder, translator.operands


class Translator:
  """See `rules.rule.Translation`."""

  def __init__(self, stretch: Stretch) -> None:
    self.builder = Builder(stretch.platform)
    self.operands: list[Value] = []
    self.shape_of = stretch.batch.shape_of
    self.is_shared = stretch.batch.is_shared
    self._batch = stretch.batch
    self._stretch = stretch
    self.partial_sums = stretch.partial_sums
    self.remainders: dict[Value, Symbols] = {}
    self._precise_sums = stretch.precise_sums
    self._series = stretch.series
    self._symbols: dict[Value, Symbols] = {}
    self._producers: dict[Value, Node] = {}
    self._storing_bodies: dict[Value, tuple[Symbols, list[Instruction]]] = {}
    self.producer_of = self._producers.get
    self._is_first = Symbols(self.builder, self.builder.new_cells(), BOOL)
    self.builder.emit(MarkFirst(self._is_first.entries.reshape(1)))

  def translate(self, node: Node) -> None:
    rule = self._batch.axes.rules[node]
    series = self._series.intersection(scanned_values(node))
    operands = [
      self._zeros(value) if value in series else self.read(value) for value in node.inputs
    ]
    self._producers.update(dict.fromkeys(node.outputs, node))
    partial = [i for i, value in enumerate(node.inputs) if value in self.partial_sums]
    if partial and not node.bodies:
      for i in linear_operands(rule, node, partial) or ():
        operands[i] = self.pass_on(operands[i], node.inputs[i], node.outputs[0])
    for value in node.constants_of_bodies():  # An operand must be loaded outside any loop.
      self.read(value)
    if any(value.size for value in node.outputs):
      results = rule.translate(Use(node, self), *operands, **rule.arguments(node.params))
      results = [results] if isinstance(results, Symbols) else results
      for value, x in zip(node.outputs, results, strict=True):
        assert x.dtype == value.dtype, f"{node.name} gave {x.dtype}, not {value.dtype}"
        self._symbols[value] = x.broadcast_to(self.shape_of(value))

  def bind(self, values: Sequence[Value], arrays: Sequence[Symbols]) -> None:
    self._symbols.update(zip(values, arrays, strict=True))

  def run(self, graph: Graph, operands: Sequence[Symbols]) -> list[Symbols]:
    self.bind(graph.inputs, operands)
    for node in graph.nodes:
      self.translate(node)
    return [self.read(value) for value in graph.outputs]

  def pass_on(self, x: Symbols, source: Value, target: Value) -> Symbols:
    """A finished value that joins a partial sum becomes the first example's share."""
    if target in self.partial_sums and source not in self.partial_sums:
      return where(self._is_first, x, 0)
    return x

  def read(self, value: Value) -> Symbols:
    if value not in self._symbols:
      if value.size == 0:
        x = self._zeros(value)
      elif value.is_known and self.is_shared(value):
        x = Symbols.of_constant(self.builder, value.known())
      else:
        self.operands.append(value)
        cells = self.builder.load(*self._in_memory(value))
        x = Symbols.of_parts(self.builder, cells, value.dtype)
      self._symbols[value] = x
    return self._symbols[value]

  def is_series(self, value: Value) -> bool:
    return value in self._series

  def load_step(self, series: Value) -> Symbols:
    self.operands.append(series)
    buffer, offsets = self._in_memory(series, steps=1)
    cells = self.builder.load_step(buffer, offsets[0], buffer.size // series.shape[0])
    return Symbols.of_parts(self.builder, cells, series.dtype)

  def store_steps(self, series: Value, step: Symbols, body: list[Instruction]) -> None:
    self._storing_bodies[series] = step, body  # Results get their buffers after all operands.

  def store(self, value: Value, x: Symbols) -> None:
    is_series, number = value in self._series, len(self.builder.buffers)
    buffer, offsets = self._in_memory(value, steps=1 if is_series else None)
    if value in self._precise_sums:
      x = concatenate([x[None], self.remainders[value][None]], 0)
      offsets = np.stack([offsets, offsets + buffer.size])
      buffer = self._with_row_for_each_example(buffer.itemsize, 2 * buffer.size)
    elif value in self.partial_sums:
      buffer = self._with_rows(value, buffer)
    self.builder.buffers.append(buffer)
    if is_series:
      step, body = self._storing_bodies[value]
      stride = buffer.size // value.shape[0]
      body.append(Store(number, offsets.ravel(), step.parts().ravel(), stride))
      return
    store = Store(number, offsets.ravel(), x.parts().ravel())
    for loop in self.builder.instructions:
      if isinstance(loop, Loop):
        for put in [instruction for instruction in loop.body if isinstance(instruction, Put)]:
          store = _stream_out(store, put, loop)
    self.builder.emit(store)

  def _with_rows(self, value: Value, buffer: Buffer) -> Buffer:
    """The buffer of a sum over the batch, which has a row for each group of examples."""
    if self._stretch.is_on_gpu:
      if self._stretch.bytes_of_shares(value) > _MOST_BYTES_OF_SHARES:
        raise TooLarge
      return self._with_row_for_each_example(buffer.itemsize, buffer.size)
    size = buffer.size * self._stretch.group_count
    if size >= 2 * LARGEST_ARRAY:
      raise TooLarge
    return dataclasses.replace(buffer, size=size, holds_sums=True)

  def _with_row_for_each_example(self, itemsize: int, row_size: int) -> Buffer:
    sizes = self._batch.sizes
    strides = tuple(row_size * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))
    return Buffer(itemsize, row_size * self._batch.count, strides)

  def _zeros(self, value: Value) -> Symbols:
    return Symbols(self.builder, 0, value.dtype).broadcast_to(self.shape_of(value))

  def _in_memory(self, value: Value, steps: int | None = None) -> tuple[Buffer, np.ndarray]:
    """The value's buffer, and where the first example's cells lie in it, for the first steps."""
    shape = self.shape_of(value) if steps is None else (steps, *self.shape_of(value)[1:])
    parts = part_count(value.dtype)
    strides = [math.prod(value.shape[axis + 1 :]) * parts for axis in range(len(value.shape))]
    grid = np.indices((*shape, parts), sparse=True)
    offsets = sum((index * stride for index, stride in zip(grid, strides, strict=False)), grid[-1])
    stride_of = dict(zip(self._batch.axes.of(value), strides, strict=True))
    between_examples = tuple(stride_of.get(one, 0) for one in self._batch.classes)
    return Buffer(part_dtype(value.dtype).itemsize, value.size * parts, between_examples), offsets


def _stream_out(store: Store, put: Put, loop: Loop) -> Store:
  """Has the loop store what it stacks as it goes, if it can. Returns the rest of the store."""
  steps, width = put.results.shape
  places = store.cells - put.results[0, 0]
  stacked = np.flatnonzero((places >= 0) & (places < put.results.size))
  if steps == 1 or not len(stacked) or len(stacked) % steps:
    return store
  rows = stacked[np.argsort(places[stacked] // width, kind="stable")].reshape(steps, -1)
  strides = np.diff(store.offsets[rows], axis=0)
  is_regular = (strides == strides[0, 0]).all() and (np.diff(places[rows], axis=0) == width).all()
  if not is_regular or not is_worth_streaming(*rows.shape):
    return store
  cells = put.cells[places[rows[0]]]
  loop.body.append(Store(store.buffer, store.offsets[rows[0]], cells, int(strides[0, 0])))
  return Store(store.buffer, np.delete(store.offsets, stacked), np.delete(store.cells, stacked))
