"""Which examples a pack holds, and where they lie in XLA's buffers."""

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from jax_linalg._regions.emit.llvm.text import INDEX, Lanes, Writer, counted
from jax_linalg._regions.ir.instructions import Buffer

_T = TypeVar("_T")


class Examples:
  """Adjacent examples of the batch. Spare lanes repeat the last one.

  Make it at the start of a pack's code. All that it computes is added there.

  Attributes:
    first: the index of the first one in the batch, as an i64.
    count: how many there are, likewise.
    is_always_full: whether no pack has spare lanes.
  """

  def __init__(
    self, writer: Writer, batch_shape: Sequence[int], first: str, stack: list[str]
  ) -> None:
    self.first, self.batch = first, math.prod(batch_shape)
    self.is_always_full = self.batch % writer.lanes == 0
    self._writer, self._shape, self._stack = writer, batch_shape, stack
    self._start, writer.lines = writer.lines, []
    self._known: dict[Hashable, Any] = {}
    self.count = str(min(self.batch, writer.lanes))
    if not self.is_always_full and self.batch > writer.lanes:
      left = self.once("left", lambda: writer.emit(f"sub i64 {self.batch}, {first}"))
      self.count = self.once(
        "count", lambda: writer.call("i64", "llvm.smin.i64", ("i64", left), ("i64", self.count))
      )

  def once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
    if key not in self._known:
      with self._writer.writing_to(self._start):
        self._known[key] = compute()
    return self._known[key]

  def on_stack(self, size: int) -> str:
    """The address of so many bytes."""
    with self._writer.writing_to(self._stack):
      return self._writer.emit(f"alloca [{size} x i8], align {min(size, 64)}")

  def _as_index(self, number: str) -> Lanes:
    return self._writer.splat(self._writer.emit(f"trunc i64 {number} to i32"), INDEX)

  @functools.cached_property
  def _lane_numbers(self) -> Lanes:
    return self._writer.counting(range(self._writer.lanes))

  def is_example(self) -> Lanes:
    return self.once(
      "mask",
      lambda: self._writer.compare("icmp slt", self._lane_numbers, self._as_index(self.count)),
    )

  def distances(self) -> Lanes:
    """From the first example to each lane's."""
    writer = self._writer
    if self.is_always_full:
      return self._lane_numbers
    last = self.once("last", lambda: writer.emit(f"sub i64 {self.count}, 1"))
    return self.once(
      "distances", lambda: writer.intrinsic("umin", self._lane_numbers, self._as_index(last))
    )

  def index_along(self, axis: int) -> Lanes:
    writer = self._writer

    def compute() -> Lanes:
      index = self.once(
        "flat", lambda: writer.binary("add", self._as_index(self.first), self.distances())
      )
      index = writer.binary(
        "udiv", index, writer.constant(math.prod(self._shape[axis + 1 :]), INDEX)
      )
      return (
        writer.binary("urem", index, writer.constant(self._shape[axis], INDEX)) if axis else index
      )

    return self.once(("index", axis), compute)

  def stride_in(self, buffer: Buffer) -> int | None:
    return buffer.even_stride(self._shape)

  def offsets_by(self, strides: tuple[int, ...]) -> Lanes:
    """Where each lane's example starts, given the stride along each batch axis."""
    writer = self._writer

    def compute() -> Lanes:
      terms = (
        writer.binary("mul", self.index_along(axis), writer.constant(x, INDEX))
        for axis, x in enumerate(strides)
        if x
      )
      return functools.reduce(
        functools.partial(writer.binary, "add"), terms, writer.constant(0, INDEX)
      )

    return self.once(("offsets", strides), compute)

  def may_write(self, buffer: Buffer) -> Lanes:
    """Of the examples that share an entry of a result, only the first may write it."""
    writer, zero = self._writer, self._writer.constant(0, INDEX)

    def compute() -> Lanes:
      indices = (self.index_along(axis) for axis, stride in enumerate(buffer.strides) if not stride)
      return writer.compare(
        "icmp eq", functools.reduce(functools.partial(writer.binary, "or"), indices, zero), zero
      )

    return self.once(("may write", buffer.strides), compute)

  def table_of(self, x: Lanes) -> str:
    """The address of a copy of some 32-bit integers, from which `entry` reads one lane's."""
    table = self.on_stack(4 * self._writer.lanes)
    self._writer.store(self._writer.types[INDEX], x.text, table, 4)
    return table

  def entry(self, table: str, lane: int | str, lane_bytes: int = 4) -> str:
    """As an i64."""
    writer = self._writer
    return writer.emit(
      f"sext i32 {writer.load(INDEX, writer.offset(table, lane, lane_bytes), 4)} to i64"
    )

  @contextlib.contextmanager
  def each_lane(self, only_examples: bool) -> Iterator[int | str]:
    if self._writer.lanes == 1 or (only_examples and self.batch == 1):
      yield 0
    else:
      with counted(self._writer, self.count if only_examples else self._writer.lanes) as lane:
        yield lane
