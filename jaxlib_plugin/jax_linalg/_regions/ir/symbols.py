"""Arrays whose entries are cells. Rearranging them is free, and arithmetic writes instructions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import KEY
from jax_linalg._regions.ir.builder import Builder
from jax_linalg._regions.ir.instructions import FIRST_VARIABLE, Cells
from jax_linalg._regions.ir.program import BOOL, UINT32

# A complex entry holds the cell of its imaginary part above that of its real part. Since cell 0 is
# zero, a real entry is also the complex entry of the same value. A random key holds its two
# words likewise.
_IMAGINARY_SHIFT = 32
_REAL_MASK = (1 << _IMAGINARY_SHIFT) - 1


class Symbols:
  """One example's share of an array. Operators take another of the same dtype, or a number."""

  def __init__(self, builder: Builder, entries: Any, dtype: np.dtype) -> None:
    self.builder = builder
    self.entries = np.asarray(entries, np.int64)
    self.dtype = dtype

  @classmethod
  def of_constant(cls, builder: Builder, values: np.ndarray) -> "Symbols":
    if values.dtype.kind != "c":
      return cls(builder, builder.cells.constants(values), values.dtype)
    return cls.of_parts(
      builder, builder.cells.constants(np.stack([values.real, values.imag], -1)), values.dtype
    )

  @classmethod
  def new(cls, builder: Builder, shape: Sequence[int], dtype: np.dtype) -> "Symbols":
    """With cells that no instruction has defined yet."""
    cells = builder.cells.new(part_dtype(dtype), *shape, part_count(dtype))
    return cls.of_parts(builder, cells, dtype)

  @classmethod
  def of_parts(cls, builder: Builder, cells: Cells, dtype: np.dtype) -> "Symbols":
    """The reverse of `parts`."""
    imaginary = cells[..., 1] << _IMAGINARY_SHIFT if part_count(dtype) == 2 else 0
    return cls(builder, cells[..., 0] | imaginary, dtype)

  def parts(self) -> Cells:
    """The cells, with one more axis for the one or two parts of each entry."""
    if part_count(self.dtype) == 2:
      return np.stack([self.real.entries, self.imag.entries], -1)
    return self.entries[..., None]

  @property
  def shape(self) -> tuple[int, ...]:
    return self.entries.shape

  @property
  def size(self) -> int:
    return self.entries.size

  @property
  def is_complex(self) -> bool:
    return self.dtype.kind == "c"

  @property
  def is_constant(self) -> bool:
    return bool((self.parts() < FIRST_VARIABLE).all())

  def values(self) -> np.ndarray:
    """Those of a constant that is not complex."""
    return self.builder.cells.values(self.entries, self.dtype)

  def with_entries(self, entries: Any) -> "Symbols":
    return Symbols(self.builder, entries, self.dtype)

  def constant(self, value: Any, dtype: np.dtype | None = None) -> "Symbols":
    return Symbols.of_constant(self.builder, np.asarray(value).astype(dtype or self.dtype))

  def __getitem__(self, index: Any) -> "Symbols":
    return self.with_entries(self.entries[index])

  def reshape(self, *shape: int) -> "Symbols":
    return self.with_entries(self.entries.reshape(shape))

  def transpose(self, *axes: int) -> "Symbols":
    return self.with_entries(self.entries.transpose(axes))

  def flip(self, *axes: int) -> "Symbols":
    return self.with_entries(np.flip(self.entries, axes))

  def broadcast_to(self, shape: Sequence[int]) -> "Symbols":
    return (
      self
      if self.shape == tuple(shape)
      else self.with_entries(np.broadcast_to(self.entries, shape))
    )

  @property
  def real(self) -> "Symbols":
    return Symbols(self.builder, self.entries & _REAL_MASK, part_dtype(self.dtype))

  @property
  def imag(self) -> "Symbols":
    return Symbols(self.builder, self.entries >> _IMAGINARY_SHIFT, part_dtype(self.dtype))

  def apply(self, operation: str, *others: Any, gives: np.dtype | None = None) -> "Symbols":
    """An operation of the interpreter, on operands that are not complex."""
    operands = (self.alike(x).entries for x in (self, *others))
    cells = self.builder.apply(operation, self.dtype, *operands)
    return Symbols(self.builder, cells, gives or self.dtype)

  def alike(self, x: Any) -> "Symbols":
    """`x` itself, or if it is a number, a constant of this dtype."""
    return x if isinstance(x, Symbols) else self.constant(x)

  def partwise(self, f: Callable[..., "Symbols"], *others: Any) -> "Symbols":
    """f of the real parts and of the imaginary parts, in one instruction."""
    operands = [self.alike(x) for x in (self, *others)]
    if part_count(self.dtype) == 1:
      return f(*operands)
    result = f(*(Symbols(self.builder, x.parts(), part_dtype(self.dtype)) for x in operands))
    return Symbols.of_parts(self.builder, result.entries, self.dtype)

  def __neg__(self) -> "Symbols":
    return self.partwise(lambda x: x.apply("negate"))

  def __abs__(self) -> "Symbols":
    return self.real.apply("hypot", self.imag) if self.is_complex else self.apply("abs")

  def __add__(self, other: Any) -> "Symbols":
    return self.partwise(lambda x, y: x.apply("add", y), other)

  def __sub__(self, other: Any) -> "Symbols":
    return self.partwise(lambda x, y: x.apply("subtract", y), other)

  def __mul__(self, other: Any) -> "Symbols":
    if not self.is_complex:
      return self.apply("multiply", other)
    y = self.alike(other)
    turned = complex_of(-y.imag, y.real)
    return y.scaled(self.real) + turned.scaled(self.imag)

  def scaled(self, factor: "Symbols") -> "Symbols":
    """The product with a real number."""
    return self.partwise(lambda x: x * factor[..., None]) if self.is_complex else self * factor

  def __truediv__(self, other: Any) -> "Symbols":
    """For real numbers. That of integers rounds towards zero."""
    return self.apply("divide", other)

  def __and__(self, other: Any) -> "Symbols":
    return self.apply("and", other)

  def __or__(self, other: Any) -> "Symbols":
    return self.apply("or", other)

  def __xor__(self, other: Any) -> "Symbols":
    return self.apply("xor", other)

  def __lshift__(self, other: Any) -> "Symbols":
    return self.apply("shift_left", other)

  def __rshift__(self, other: Any) -> "Symbols":
    """It shifts zeros in."""
    return self.apply("shift_right_logical", other)

  def __invert__(self) -> "Symbols":
    return self.apply("not")

  def __lt__(self, other: Any) -> "Symbols":
    other = self.alike(other)
    if not other.entries.any() and self.builder.index_limit(self.entries) < np.inf:
      return self.constant(False, BOOL).broadcast_to(np.broadcast_shapes(self.shape, other.shape))
    return self.apply("less", other, gives=BOOL)

  def __le__(self, other: Any) -> "Symbols":
    return self.apply("less_equal", other, gives=BOOL)

  def __gt__(self, other: Any) -> "Symbols":
    return self.alike(other) < self

  def __ge__(self, other: Any) -> "Symbols":
    return self.alike(other) <= self

  def equals(self, other: Any) -> "Symbols":
    other = self.alike(other)
    if self.is_complex:
      return self.real.equals(other.real) & self.imag.equals(other.imag)
    return self.apply("equal", other, gives=BOOL)

  def is_nan(self) -> "Symbols":
    return ~self.equals(self) if self.dtype.kind in "fc" else self.constant(False, BOOL)

  def is_finite(self) -> "Symbols":
    return abs(self) < np.inf

  def viewed_as(self, dtype: np.dtype) -> "Symbols":
    """The same bits as another dtype of their width."""
    return Symbols(self.builder, self.entries, dtype)

  def astype(self, dtype: np.dtype) -> "Symbols":
    """As XLA converts: a complex number loses its imaginary part, and an integer saturates."""
    if dtype == self.dtype:
      return self
    if dtype.kind == "c":
      part = part_dtype(dtype)
      if self.is_complex:
        return complex_of(self.real.astype(part), self.imag.astype(part))
      return Symbols(self.builder, self.astype(part).entries, dtype)
    if self.is_complex:
      return self.real.astype(dtype)
    if dtype == BOOL:
      return ~self.equals(0)
    if self.dtype == BOOL:
      return where(self, self.constant(1, dtype), 0)
    converted = self.apply(f"to_{dtype.name}", gives=dtype)
    if dtype.kind in "iu" and (limit := self.builder.index_limit(self.entries)) < 2**31:
      self.builder.note_indices(converted.entries, int(limit))
    return converted


Combine = Callable[[Symbols, Symbols], Symbols]


def maximum(x: Symbols, y: Symbols) -> Symbols:
  return x.apply("max", y)


def minimum(x: Symbols, y: Symbols) -> Symbols:
  return x.apply("min", y)


def part_dtype(dtype: np.dtype) -> np.dtype:
  if dtype is KEY:
    return UINT32
  return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def part_count(dtype: np.dtype) -> int:
  return 2 if dtype.kind == "c" or dtype is KEY else 1


def complex_of(real: Symbols, imag: Symbols) -> Symbols:
  entries = real.entries | imag.entries << _IMAGINARY_SHIFT
  return Symbols(real.builder, entries, np.dtype(f"c{2 * real.dtype.itemsize}"))


def where(mask: Symbols, if_true: Symbols, if_false: Any) -> Symbols:
  masks = mask.entries[..., None] if part_count(if_true.dtype) == 2 else mask.entries

  def select(x: Symbols, y: Symbols) -> Symbols:
    return x.with_entries(x.builder.apply("select", x.dtype, masks, x.entries, y.entries))

  return if_true.partwise(select, if_false)


def concatenate(arrays: Sequence[Symbols], axis: int) -> Symbols:
  return arrays[0].with_entries(np.concatenate([x.entries for x in arrays], axis))
