"""Writes a function of LLVM IR as text."""

import contextlib
import functools
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

MASK, INDEX = "i1", "i32"
BITS = {"i1": 1, "i8": 8, "i32": 32, "float": 32, "i64": 64, "double": 64}
_LONGEST_BLOCK = 100
_RARELY = ", !prof !0"
METADATA = '!0 = !{!"branch_weights", i32 1, i32 1000}'


class Lanes(NamedTuple):
  """A value with one number for each lane.

  Attributes:
    kind: LLVM's type for one number.
    bits: those of a constant, as a cell has them.
  """

  text: str
  kind: str
  bits: int | None = None


@functools.cache
def kind_of(dtype: np.dtype) -> str:
  if dtype.kind == "f":
    return "float" if dtype.itemsize == 4 else "double"
  return MASK if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def integer_kind(kind: str) -> str:
  return f"i{BITS[kind]}"


def vector_type(kind: str, count: int) -> str:
  return kind if count == 1 else f"<{count} x {kind}>"


def suffix(kind: str, count: int) -> str:
  """How the name of an intrinsic says this type."""
  element = {"float": "f32", "double": "f64"}.get(kind, kind)
  return element if count == 1 else f"v{count}{element}"


def _literal(bits: int, kind: str) -> str:
  if kind == MASK:
    return "true" if bits else "false"
  bits &= (1 << BITS[kind]) - 1
  if kind == "float":  # LLVM wants the bits of the equal double.
    is_special = bits & 0x7F800000 == 0x7F800000
    (widened,) = struct.unpack(
      "<Q", struct.pack("<d", *struct.unpack("<f", struct.pack("<I", bits)))
    )
    bits = (bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29) if is_special else widened
  return (
    f"0x{bits:016X}"
    if kind in ("float", "double")
    else str(bits - (bits >> BITS[kind] - 1 << BITS[kind]))
  )


class Writer:
  """Attributes:
  lines: those of the block that is being written, and of the blocks before it.
  label: that block's.
  declarations: those of the intrinsics that have been called.
  """

  def __init__(self, lanes: int, declarations: dict[str, str]) -> None:
    self.lanes = lanes
    self.lines: list[str] = []
    self.label = "entry"
    self.declarations = declarations
    self.types = {kind: vector_type(kind, lanes) for kind in BITS}
    self._count = self._start_of_block = 0
    self._constants: dict[tuple[int, str, int], Lanes] = {}

  def name(self) -> str:
    self._count += 1
    return f"%v{self._count}"

  def emit(self, instruction: str) -> str:
    """Returns the name of its result."""
    self._count += 1
    self.lines.append(f"%v{self._count} = {instruction}")
    return f"%v{self._count}"

  @contextlib.contextmanager
  def writing_to(self, lines: list[str]) -> Iterator[None]:
    """For adding to an earlier block."""
    present, self.lines = self.lines, lines
    yield
    self.lines = present

  @contextlib.contextmanager
  def widened(self, lanes: int) -> Iterator[None]:
    """Meanwhile, values have so many lanes."""
    before = self.lanes, self.types
    self.lanes, self.types = lanes, {kind: vector_type(kind, lanes) for kind in BITS}
    yield
    self.lanes, self.types = before

  def typed(self, x: Lanes) -> str:
    return f"{self.types[x.kind]} {x.text}"

  def constant(self, bits: int, kind: str) -> Lanes:
    if (key := (bits, kind, self.lanes)) not in self._constants:
      literal = _literal(bits, kind)
      text = literal if self.lanes == 1 else f"splat ({kind} {literal})"
      self._constants[key] = Lanes(text, kind, bits)
    return self._constants[key]

  def number(self, value: float, dtype: np.dtype) -> Lanes:
    bits = int(np.array(value).astype(dtype).view(f"u{dtype.itemsize}"))
    return self.constant(bits | bits << 32 if dtype.itemsize == 4 else bits, kind_of(dtype))

  def counting(self, numbers: Sequence[int]) -> Lanes:
    """A constant with a 32-bit integer of its own in each lane."""
    return Lanes(
      str(numbers[0]) if self.lanes == 1 else f"<{', '.join(f'i32 {x}' for x in numbers)}>", INDEX
    )

  def cast(self, x: Lanes, kind: str) -> Lanes:
    """The same contents of a cell, as another kind. Truth is all ones."""
    if x.kind == kind:
      return x
    if x.bits is not None:
      return self.constant(x.bits, kind)
    if kind == MASK:
      bits = self.cast(x, integer_kind(x.kind))
      return self.compare("icmp slt", bits, self.constant(0, bits.kind))
    if x.kind == MASK:
      return self.cast(self.convert("sext", x, integer_kind(kind)), kind)
    return self.convert("bitcast", x, kind)

  def convert(self, how: str, x: Lanes, kind: str) -> Lanes:
    return Lanes(self.emit(f"{how} {self.types[x.kind]} {x.text} to {self.types[kind]}"), kind)

  def binary(self, how: str, x: Lanes, y: Lanes) -> Lanes:
    return Lanes(self.emit(f"{how} {self.types[x.kind]} {x.text}, {y.text}"), x.kind)

  def compare(self, how: str, x: Lanes, y: Lanes) -> Lanes:
    return Lanes(self.emit(f"{how} {self.types[x.kind]} {x.text}, {y.text}"), MASK)

  def select(self, mask: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    return Lanes(
      self.emit(f"select {self.typed(mask)}, {self.typed(if_true)}, {self.typed(if_false)}"),
      if_true.kind,
    )

  def call(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
    """Calls an intrinsic. Each argument is a type and a value."""
    if name not in self.declarations:
      self.declarations[name] = f"declare {result} @{name}({', '.join(x for x, _ in arguments)})"
    call = f"call {result} @{name}({', '.join(map(' '.join, arguments))})"
    if result != "void":
      return self.emit(call)
    self.lines.append(call)
    return ""

  def intrinsic(self, name: str, *operands: Lanes) -> Lanes:
    """One whose operands and result have the same type."""
    kind = operands[0].kind
    arguments = ((self.types[kind], x.text) for x in operands)
    return Lanes(
      self.call(self.types[kind], f"llvm.{name}.{suffix(kind, self.lanes)}", *arguments), kind
    )

  def splat(self, scalar: str, kind: str) -> Lanes:
    if self.lanes == 1:
      return Lanes(scalar, kind)
    vector, lane_zero = self.types[kind], f"<{self.lanes} x i32> zeroinitializer"
    first = self.emit(f"insertelement {vector} poison, {kind} {scalar}, i32 0")
    return Lanes(self.emit(f"shufflevector {vector} {first}, {vector} poison, {lane_zero}"), kind)

  def vector_of(self, numbers: Sequence[str], kind: str) -> Lanes:
    """Lanes beyond the numbers repeat the first."""
    vector = self.splat(numbers[0], kind).text
    for lane, number in enumerate(numbers[1:], 1):
      vector = self.emit(f"insertelement {self.types[kind]} {vector}, {kind} {number}, i32 {lane}")
    return Lanes(vector, kind)

  def first_lane(self, x: Lanes) -> str:
    return x.text if self.lanes == 1 else self.emit(f"extractelement {self.typed(x)}, i32 0")

  def shuffle(self, type: str, x: str, y: str, picks: Sequence[int | None]) -> str:
    """Picks from two vectors of one type. None leaves a place undefined."""
    indices = ", ".join("i32 poison" if pick is None else f"i32 {pick}" for pick in picks)
    return self.emit(f"shufflevector {type} {x}, {type} {y}, <{len(picks)} x i32> <{indices}>")

  def any(self, mask: Lanes) -> str:
    if self.lanes == 1:
      return mask.text
    bits = self.emit(f"bitcast {self.typed(mask)} to i{self.lanes}")
    return self.emit(f"icmp ne i{self.lanes} {bits}, 0")

  def offset(self, pointer: str, amount: int | str, unit_bytes: int = 1) -> str:
    """The address so many units on. An amount that is not a number must be an i64."""
    if isinstance(amount, int):
      return (
        self.emit(f"getelementptr i8, ptr {pointer}, i64 {amount * unit_bytes}")
        if amount * unit_bytes
        else pointer
      )
    moved = amount if unit_bytes == 1 else self.emit(f"mul i64 {amount}, {unit_bytes}")
    return self.emit(f"getelementptr i8, ptr {pointer}, i64 {moved}")

  def load(self, type: str, pointer: str, alignment: int) -> str:
    """Accesses are volatile only to spare LLVM the search for those that it could reorder."""
    return self.emit(f"load volatile {type}, ptr {pointer}, align {alignment}")

  def store(self, type: str, value: str, pointer: str, alignment: int) -> None:
    self.lines.append(f"store volatile {type} {value}, ptr {pointer}, align {alignment}")

  def new_label(self) -> str:
    return self.name().replace("%v", "b")

  def begin(self, label: str) -> None:
    self.lines.append(f"{label}:")
    self.label, self._start_of_block = label, self._count

  def end_long_block(self) -> None:
    """Starts a new block if this one is long, since LLVM's time grows faster than a block's length.

    A plain jump would not do: LLVM would join the blocks again.
    """
    if self._count - self._start_of_block > _LONGEST_BLOCK:
      label = self.new_label()
      self.lines.append(f'callbr void asm sideeffect "", ""() to label %{label} []')
      self.begin(label)

  def jump(self, label: str) -> None:
    self.lines.append(f"br label %{label}")

  def branch(self, condition: str, if_true: str, if_false: str, is_rare: bool = False) -> None:
    self.lines.append(f"br i1 {condition}, label %{if_true}, label %{if_false}{_RARELY * is_rare}")

  def phi(self, type: str, sources: Iterable[tuple[str, str]]) -> str:
    """Each source is a value, and the label of the block from which it comes."""
    return self.emit(f"phi {type} {', '.join(f'[{value}, %{label}]' for value, label in sources)}")

  @contextlib.contextmanager
  def only_if(self, condition: str) -> Iterator[None]:
    taken, after = self.new_label(), self.new_label()
    self.branch(condition, taken, after)
    self.begin(taken)
    yield
    self.jump(after)
    self.begin(after)


class Cycle:
  """A loop that is being written. Make it, call `carry`, write the body, and then call `repeat`."""

  def __init__(self, writer: Writer) -> None:
    self._writer, self._before = writer, writer.label
    self._head, self.after = writer.new_label(), writer.new_label()
    writer.jump(self._head)
    writer.begin(self._head)
    self._lines, self._phis = writer.lines, {}  # type: list[str], dict[str, int]

  def carry(self, type: str, initial: str) -> str:
    name = self._writer.phi(type, [(initial, self._before)])
    self._phis[name] = len(self._lines) - 1
    return name

  def leave_unless(self, condition: str) -> None:
    label = self._writer.new_label()
    self._writer.branch(condition, label, self.after)
    self._writer.begin(label)

  def repeat(self, updates: Iterable[tuple[str, str]], condition: str | None = None) -> None:
    """Each update is a carried value and its next one. Without a condition it always repeats."""
    writer = self._writer
    for name, updated in updates:
      self._lines[self._phis[name]] += f", [{updated}, %{writer.label}]"
    if condition:
      writer.branch(condition, self._head, self.after)
    else:
      writer.jump(self._head)
    writer.begin(self.after)


@contextlib.contextmanager
def counted(writer: Writer, count: int | str) -> Iterator[str]:
  """A loop over 0, 1, … count − 1, as an i64. It makes at least one pass."""
  cycle = Cycle(writer)
  index = cycle.carry("i64", "0")
  yield index
  following = writer.emit(f"add i64 {index}, 1")
  cycle.repeat([(index, following)], writer.emit(f"icmp slt i64 {following}, {count}"))
