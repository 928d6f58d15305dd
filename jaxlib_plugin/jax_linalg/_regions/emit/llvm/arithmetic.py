"""The operations of maps, and the steps of sums and products, with the interpreter's bits."""

from collections.abc import Sequence

import numpy as np

from jax_linalg._regions.emit.llvm import tapes
from jax_linalg._regions.emit.llvm.text import BITS, MASK, Lanes, Writer, kind_of, suffix

_COMPARISONS = {"equal": "eq", "less": "lt", "less_equal": "le"}
_ON_INTEGERS = {
  "add": "add",
  "subtract": "sub",
  "multiply": "mul",
  "and": "and",
  "or": "or",
  "xor": "xor",
}
_ON_REALS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_LONGEST_INLINED_BRANCHES = 24
_LONGEST_SHORT_TAPE = 16


def is_on_tape(operation: str, dtype: np.dtype) -> bool:
  is_simple = operation in (*_COMPARISONS, *_ON_REALS, "copy", "select") or operation.startswith(
    "to_"
  )
  return dtype.kind == "f" and not is_simple


def is_long(operation: str, dtype: np.dtype, is_fused: bool) -> bool:
  return (
    is_on_tape(operation, dtype)
    and tapes.tape_of_function(operation, dtype, is_fused).length > _LONGEST_SHORT_TAPE
  )


def usual_path_only(tape: tapes.Tape) -> bool:
  """Whether a function's rare branches are so long that all its uses share one copy of them."""
  return tape.length - tape.usual_steps.total() > _LONGEST_INLINED_BRANCHES


class Arithmetic:
  """Writes arithmetic on values that are in registers.

  Attributes:
    shared: the functions of which the module needs a whole copy, by their names there.
  """

  def __init__(self, writer: Writer, is_fused: bool) -> None:
    self.shared: dict[str, tuple[tapes.Tape, int, int]] = {}  # Each with its operands and lanes.
    self._writer, self._is_fused = writer, is_fused

  def apply(self, operation: str, dtype: np.dtype, *operands: Lanes) -> Lanes:
    writer, kind = self._writer, kind_of(dtype)
    if operation == "copy":
      return operands[0]
    if operation == "select":
      return writer.select(
        writer.cast(operands[0], MASK), *(writer.cast(x, kind) for x in operands[1:])
      )
    operands = tuple(x if x.kind == kind else writer.cast(x, kind) for x in operands)
    if operation in _COMPARISONS:
      how = _COMPARISONS[operation]
      sign = "o" if dtype.kind == "f" else "" if how == "eq" else "s" if dtype.kind == "i" else "u"
      return writer.compare(f"{'fcmp' if dtype.kind == 'f' else 'icmp'} {sign}{how}", *operands)
    if operation.startswith("to_"):
      return self._converted(operands[0], dtype, np.dtype(operation.removeprefix("to_")))
    if dtype.kind != "f":
      return self._on_integers(operation, dtype, *operands)
    if operation in _ON_REALS:
      return writer.binary(_ON_REALS[operation], *operands)
    if operation in ("max", "min") and (bounded := self._bounded(operation, dtype, *operands)):
      return bounded
    return self._function(tapes.tape_of_function(operation, dtype, self._is_fused), operands)

  def apply_to_entries(
    self, operation: str, dtype: np.dtype, width: int, operands: Sequence[Sequence[Lanes]]
  ) -> list[Lanes]:
    """Applies a function to up to `width` entries of a lone example at once, in one vector."""
    writer, kind = self._writer, kind_of(dtype)
    numbers = [[writer.cast(x, kind).text for x in entries] for entries in operands]
    with writer.widened(width):
      results = self.apply(operation, dtype, *(writer.vector_of(texts, kind) for texts in numbers))
      return [
        Lanes(writer.emit(f"extractelement {writer.typed(results)}, i32 {i}"), kind)
        for i in range(len(numbers[0]))
      ]

  def _bounded(self, operation: str, dtype: np.dtype, x: Lanes, y: Lanes) -> Lanes | None:
    """With a constant bound, one comparison settles NaN and the sign of zero."""
    x, bound = (y, x) if y.bits is None else (x, y)
    if bound.bits is None:
      return None
    number = np.array(bound.bits, np.uint64).astype(f"u{dtype.itemsize}").view(dtype)
    if np.isnan(number) or (bound.bits and abs(number) < np.finfo(dtype).tiny):
      return None
    how = "ogt" if operation == "min" else "olt" if number else "ole"
    return self._writer.select(self._writer.compare(f"fcmp {how}", x, bound), bound, x)

  def multiply_add(self, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    writer = self._writer
    return (
      writer.intrinsic("fma", x, y, z)
      if self._is_fused
      else writer.binary("fadd", writer.binary("fmul", x, y), z)
    )

  def sum(self, dtype: np.dtype, factors: int, *operands: Lanes) -> Lanes:
    """Adds terms of one or two factors, in two chains like kernels/regions/cpu/simd/arithmetic.h.

    The same order of additions gives the same bits.
    """
    writer = self._writer
    operands = tuple(writer.cast(x, kind_of(dtype)) for x in operands)
    chains = [writer.number(0.0, dtype), writer.number(-0.0, dtype)]
    for i in range(len(operands) // factors):
      term, chain = operands[factors * i :][:factors], chains[i % 2]
      chains[i % 2] = (
        self.multiply_add(term[0], term[1], chain)
        if factors == 2
        else writer.binary("fadd", chain, *term)
      )
    return writer.binary("fadd", *chains)

  def add_product(
    self, x: Sequence[Lanes], y: Sequence[Lanes], total: Sequence[Lanes]
  ) -> list[Lanes]:
    """For numbers of one or two parts, as kernels/algorithms/complex.h has it."""
    real = self.multiply_add(x[0], y[0], total[0])
    if len(x) == 1:
      return [real]
    negated = Lanes(self._writer.emit(f"fneg {self._writer.typed(x[1])}"), x[1].kind)
    return [
      self.multiply_add(negated, y[1], real),
      self.multiply_add(x[1], y[0], self.multiply_add(x[0], y[1], total[1])),
    ]

  def _function(self, tape: tapes.Tape, operands: Sequence[Lanes]) -> Lanes:
    writer = self._writer
    if not usual_path_only(tape):
      return tapes.replay(writer, tape, operands)[0]
    (usual,), is_rare = tapes.replay_usual_path(writer, tape, operands)
    name = f"{tape.name}.{suffix(tape.kind, writer.lanes)}"
    self.shared[name] = tape, len(operands), writer.lanes
    taken, after = writer.new_label(), writer.new_label()
    writer.branch(writer.any(is_rare), taken, after, is_rare=True)
    before = writer.label
    writer.begin(taken)
    whole = writer.emit(
      f"call {writer.types[tape.kind]} @{name}({', '.join(map(writer.typed, operands))})"
    )
    writer.jump(after)
    writer.begin(after)
    return Lanes(
      writer.phi(writer.types[tape.kind], [(usual.text, before), (whole, taken)]), tape.kind
    )

  def _converted(self, x: Lanes, old: np.dtype, new: np.dtype) -> Lanes:
    writer, kind = self._writer, kind_of(new)
    if old.kind == "f" and new.kind != "f":
      return self._saturated(x, old, new)
    if old.kind != "f" and new.kind == "f":
      return writer.convert("sitofp" if old.kind == "i" else "uitofp", x, kind)
    if old.itemsize == new.itemsize:
      return x
    narrows, widens = (
      ("fptrunc", "fpext") if old.kind == "f" else ("trunc", "sext" if old.kind == "i" else "zext")
    )
    return writer.convert(narrows if new.itemsize < old.itemsize else widens, x, kind)

  def _saturated(self, x: Lanes, old: np.dtype, new: np.dtype) -> Lanes:
    """NaN becomes zero."""
    writer, limits = self._writer, np.iinfo(new)
    least, beyond = writer.number(float(limits.min), old), writer.number(float(limits.max + 1), old)
    fits = writer.binary(
      "and", writer.compare("fcmp oge", x, least), writer.compare("fcmp olt", x, beyond)
    )
    safe = writer.select(fits, x, writer.constant(0, x.kind))
    result = writer.convert("fptosi" if new.kind == "i" else "fptoui", safe, kind_of(new))
    result = writer.select(
      writer.compare("fcmp oge", x, beyond), writer.number(limits.max, new), result
    )
    return writer.select(
      writer.compare("fcmp olt", x, least), writer.number(limits.min, new), result
    )

  def _on_integers(
    self, operation: str, dtype: np.dtype, x: Lanes, y: Lanes | None = None
  ) -> Lanes:
    """As `OnIntegers` in kernels/regions/operations.h."""
    writer, sign = self._writer, "s" if dtype.kind == "i" else "u"
    zero, ones = writer.constant(0, x.kind), writer.constant(2**64 - 1, x.kind)
    if y is None:
      if operation == "not":
        return writer.binary("xor", x, ones)
      negated = writer.binary("sub", zero, x)
      return (
        negated
        if operation == "negate"
        else writer.select(writer.compare("icmp slt", x, zero), negated, x)
      )
    if operation in _ON_INTEGERS:
      return writer.binary(_ON_INTEGERS[operation], x, y)
    if operation in ("max", "min"):
      return writer.intrinsic(sign + operation, x, y)
    if operation.startswith("shift"):
      return self._shifted(operation, x, y)
    # A divisor of zero or a quotient that overflows would trap.
    how = sign + operation[:3]
    if y.bits not in (None, 0, 2**64 - 1):
      return writer.binary(how, x, y)
    is_zero = is_special = writer.compare("icmp eq", y, zero)
    if dtype.kind == "i":
      is_least = writer.compare("icmp eq", x, writer.number(np.iinfo(dtype).min, dtype))
      is_special = writer.binary(
        "or", is_zero, writer.binary("and", is_least, writer.compare("icmp eq", y, ones))
      )
    result = writer.binary(how, x, writer.select(is_special, writer.number(1, dtype), y))
    return writer.select(is_zero, ones if operation == "divide" else x, result)

  def _shifted(self, operation: str, x: Lanes, distance: Lanes) -> Lanes:
    writer, width = self._writer, BITS[x.kind]
    how = {"shift_left": "shl", "shift_right_logical": "lshr", "shift_right_arithmetic": "ashr"}[
      operation
    ]
    if distance.bits is not None and distance.bits % 2**width < width:
      return writer.binary(how, x, distance)
    last = writer.constant(width - 1, x.kind)
    shifted = writer.binary(how, x, writer.intrinsic("umin", distance, last))
    if how == "ashr":
      return shifted
    return writer.select(
      writer.compare("icmp ugt", distance, last), writer.constant(0, x.kind), shifted
    )
