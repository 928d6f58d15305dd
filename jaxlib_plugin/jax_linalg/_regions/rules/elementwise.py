"""Arithmetic, functions, comparisons and conversions, entry by entry and as XLA defines them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.rules import complex_functions
from jax_linalg._regions.rules.rule import (
  ALL_OPERANDS,
  EITHER_OPERAND,
  FIRST_OPERAND,
  Kind,
  Use,
  aligned,
  rule,
)
from jax_linalg._regions.symbols import Symbols, complex_of, where

_VECTOR_FUNCTION_CYCLES = 15
_LONG_FUNCTION_CYCLES = 40


def _enter(names: str, dtype_kinds: str, f: Callable[..., Symbols], **fields: Any) -> None:
  rule(names, aligned, dtype_kinds=dtype_kinds, **fields)(lambda use, *operands: f(*operands))


def _operation(name: str) -> Callable[..., Symbols]:
  def apply(x: Symbols, *others: Symbols) -> Symbols:
    if x.is_complex:  # The interpreter has each part as a function of two real numbers.
      return complex_of(*(x.real.apply(f"{name}_{part}", x.imag) for part in ("real", "imag")))
    return x.apply(name, *others)

  return apply


def _add(x: Symbols, y: Symbols) -> Symbols:
  """XLA drops the addition of an array of zeros, and so keeps a negative zero."""
  return x if not y.entries.any() else y if not x.entries.any() else x + y


def _add_cotangents(x: Symbols, y: Symbols) -> Symbols:
  """Every constant zero is dropped here, as JAX drops the zeros that it knows."""
  has_zero = (x.entries == 0) | (y.entries == 0)
  total = x.with_entries(x.entries * ~has_zero) + y.with_entries(y.entries * ~has_zero)
  return x.with_entries(np.where(has_zero, x.entries | y.entries, total.entries))


def _divide(x: Symbols, y: Symbols) -> Symbols:
  if x.is_complex:
    return complex_functions.divide(x, y, _divide)
  if x.dtype.kind == "f" and y.is_constant:
    fractions, exponents = np.frexp(y.values())
    if (abs(fractions) == 0.5).all() and (abs(exponents) < 100).all():  # Powers of two.
      return x * (1 / y.values())
  return x / y


def _sign(x: Symbols) -> Symbols:
  if x.is_complex:
    return complex_functions.sign(x)
  if x.dtype.kind == "u":
    return x.apply("min", 1)
  return where(x > 0, x.constant(1), where(x < 0, x.constant(-1), x))


def _in_total_order(compare: Callable[[Symbols, Symbols], Symbols]) -> Callable[..., Symbols]:
  """Compares real numbers as IEEE 754 orders them, with -0 below 0 and NaN beyond infinity."""

  def rank(x: Symbols) -> Symbols:
    if x.dtype.kind != "f":
      return x
    bits = Symbols(x.builder, x.entries, np.dtype(f"i{x.dtype.itemsize}"))
    return where(bits < 0, bits.apply("xor", np.iinfo(bits.dtype).max), bits)

  return lambda x, y: compare(rank(x), rank(y))


def _power(x: Symbols, y: Symbols) -> Symbols:
  y = y.astype(x.dtype)
  return complex_functions.power(x, y) if x.is_complex else x.apply("pow", y)


def _exponential(x: Symbols) -> Symbols:
  return complex_functions.exponential(x) if x.is_complex else x.apply("exp")


def _reciprocal(x: Symbols) -> Symbols:
  return _divide(x.constant(1), x)


_enter("add", "iufc", _add, linear_in=ALL_OPERANDS)
_enter("add_any", "iufc", _add_cotangents, linear_in=ALL_OPERANDS)
_enter("sub", "iufc", operator.sub, linear_in=ALL_OPERANDS)
_enter("neg", "iufc", operator.neg, linear_in=ALL_OPERANDS)
_enter("mul", "iufc", operator.mul, linear_in=EITHER_OPERAND)
_enter("div", "iufc", _divide, linear_in=FIRST_OPERAND, cycles=4)
_enter("square", "iufc", lambda x: x * x)
_enter("one_minus_square", "iufc", lambda x: (x + 1) * (x.constant(1) - x), cycles=4)
_enter("abs", "ifc", abs)
_enter("sign", "iufc", _sign, cycles=6)
_enter("max", "biuf", _operation("max"))
_enter("min", "biuf", _operation("min"))
_enter("clamp", "iuf", lambda low, x, high: x.apply("max", low).apply("min", high), cycles=3)
_enter("floor", "f", _operation("floor"))
_enter("ceil", "f", lambda x: -(-x).apply("floor"), cycles=4)
_enter("sqrt", "fc", _operation("sqrt"), cycles=5)
_enter("rsqrt", "f", lambda x: _reciprocal(x.apply("sqrt")), cycles=9)

_enter("real", "c", lambda x: x.real, kind=Kind.RENAMES, linear_in=ALL_OPERANDS, cycles=0)
_enter("imag", "c", lambda x: x.imag, kind=Kind.RENAMES, linear_in=ALL_OPERANDS, cycles=0)
_enter("complex", "f", complex_of, kind=Kind.RENAMES, linear_in=ALL_OPERANDS, cycles=0)

_enter("eq", "biufc", Symbols.equals)
_enter("ne", "biufc", lambda x, y: ~x.equals(y), cycles=3)
_enter("lt", "biuf", operator.lt)
_enter("le", "biuf", operator.le)
_enter("gt", "biuf", operator.gt)
_enter("ge", "biuf", operator.ge)
_enter("eq_to", "biuf", _in_total_order(Symbols.equals), cycles=10)
_enter("lt_to", "biuf", _in_total_order(operator.lt), cycles=10)
_enter("le_to", "biuf", _in_total_order(operator.le), cycles=10)
_enter("is_finite", "f", Symbols.is_finite, cycles=3)

_enter("not", "biu", operator.invert)
for _name in ("and", "or", "xor"):
  _enter(_name, "biu", _operation(_name))
for _name in ("shift_left", "shift_right_logical", "shift_right_arithmetic"):
  _enter(_name, "iu", _operation(_name))

_enter("exp", "fc", _exponential, cycles=_VECTOR_FUNCTION_CYCLES)
_enter("logistic", "f", lambda x: _reciprocal((-x).apply("exp") + 1), cycles=20)
for _name in ("log", "sin", "cos", "tanh"):
  _enter(_name, "fc", _operation(_name), cycles=_VECTOR_FUNCTION_CYCLES)
for _name in ("expm1", "log1p"):
  _enter(_name, "f", _operation(_name), cycles=_VECTOR_FUNCTION_CYCLES)

_LONG: dict[str, Any] = {"cycles": _LONG_FUNCTION_CYCLES}
_enter("pow", "fc", _power, **_LONG)
_enter("rem", "iuf", _operation("remainder"), **_LONG)
for _name in [
  "tan",
  "asin",
  "acos",
  "atan",
  "atan2",
  "sinh",
  "cosh",
  "asinh",
  "acosh",
  "atanh",
  "exp2",
  "log2",
  "cbrt",
  "erf",
  "erfc",
  "erf_inv",
  "lgamma",
  "digamma",
]:
  _enter(_name, "f", _operation(_name), **_LONG)


@rule("conj", aligned, dtype_kinds="fc", linear_in=ALL_OPERANDS)
def _conjugate(use: Use, x: Symbols, *, input_dtype: Any) -> Symbols:
  x = x.astype(use.dtype)
  return complex_of(x.real, -x.imag)


@rule("round", aligned, dtype_kinds="f", cycles=6)
def _round(use: Use, x: Symbols, *, rounding_method: Any) -> Symbols:
  nearest = x.apply("round_to_even")
  if rounding_method.name == "TO_NEAREST_EVEN":
    return nearest
  return where(abs(x - nearest).equals(0.5), x + _sign(x) * 0.5, nearest)


@rule("integer_pow", aligned, dtype_kinds="iufc", cycles=3)
def _integer_power(use: Use, x: Symbols, *, y: int) -> Symbols:
  result, remaining = None, abs(y)
  while remaining:
    if remaining % 2:
      result = x if result is None else result * x
    remaining //= 2
    x = x * x if remaining else x
  if result is None:
    return x.constant(1)
  return _reciprocal(result) if y < 0 else result


@rule("select_n", aligned, linear_in=(slice(1, None),), renames_if_constant=slice(0, 1))
def _select(use: Use, which: Symbols, *cases: Symbols) -> Symbols:
  result = cases[0]
  for index, case in enumerate(cases[1:], 1):
    result = where(which if which.dtype.kind == "b" else which >= index, case, result)
  return result


@rule("convert_element_type", aligned, dtype_kinds="biufc", linear_in=ALL_OPERANDS)
def _convert(use: Use, x: Symbols, *, new_dtype: Any) -> Symbols:
  return x.astype(use.dtype)


def _changes_width(node: Node) -> str | None:
  (x,), (y,) = node.inputs, node.outputs
  is_plain = x.dtype.itemsize == y.dtype.itemsize and y.dtype.kind in "iuf"
  return None if is_plain else "it changes the size of an entry"


@rule("bitcast_convert_type", aligned, dtype_kinds="iuf", objection=_changes_width, cycles=0)
def _reinterpret(use: Use, x: Symbols, *, new_dtype: Any) -> Symbols:
  return Symbols(use.builder, x.entries, use.dtype)
