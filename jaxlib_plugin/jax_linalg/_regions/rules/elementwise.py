"""Arithmetic, functions, comparisons and conversions, entry by entry and as XLA defines them."""

import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jax_linalg._jax.graphs import Node
from jax_linalg._regions.ir.symbols import Symbols, complex_of, maximum, minimum, where
from jax_linalg._regions.rules import complex_functions
from jax_linalg._regions.rules.rule import Kind, Use, aligned, elementwise, rule


def _add_cotangents(x: Symbols, y: Symbols) -> Symbols:
  """Every constant zero is dropped here, as JAX drops the zeros that it knows."""
  has_zero = (x.entries == 0) | (y.entries == 0)
  total = x.with_entries(x.entries * ~has_zero) + y.with_entries(y.entries * ~has_zero)
  return x.with_entries(np.where(has_zero, x.entries | y.entries, total.entries))


def _divide(x: Symbols, y: Symbols) -> Symbols:
  return complex_functions.divide(x, y) if x.is_complex else x / y


def _reciprocal(x: Symbols) -> Symbols:
  return _divide(x.constant(1), x)


def _sign(x: Symbols) -> Symbols:
  if x.is_complex:
    return complex_functions.sign(x)
  if x.dtype.kind == "u":
    return x.apply("min", 1)
  return where(x > 0, x.constant(1), where(x < 0, x.constant(-1), x))


def total_order(x: Symbols) -> Symbols:
  """Integers that rank real numbers as IEEE 754 does, with -0 below 0 and NaN beyond infinity."""
  if x.dtype.kind != "f":
    return x
  bits = x.viewed_as(np.dtype(f"i{x.dtype.itemsize}"))
  return where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _in_total_order(compare: Callable[[Symbols, Symbols], Symbols]) -> Callable[..., Symbols]:
  return lambda x, y: compare(total_order(x), total_order(y))


def _power(x: Symbols, y: Symbols) -> Symbols:
  y = y.astype(x.dtype)
  if x.is_complex:
    return complex_functions.power(x, y)
  exponent = y.values().flat[0] if y.is_constant and (y.entries == y.entries.flat[0]).all() else 0
  if exponent not in (0.5, -0.5, 1.5, -1.5):
    return x.apply("pow", y)
  # A root is as accurate, and several times faster. Unlike it, a power is positive at -0 and -∞.
  x = where(x.equals(-np.inf) | x.equals(0), abs(x), x)
  root = x.apply("sqrt")
  if exponent == -1.5:
    # The factor keeps the divisor from underflowing before the result overflows.
    return x.constant(4) / ((x * 4) * root)
  return x * root if exponent > 1 else root if exponent > 0 else _reciprocal(root)


def _exponential(x: Symbols) -> Symbols:
  return complex_functions.exponential(x) if x.is_complex else x.apply("exp")


def _multiply_add(x: Symbols, y: Symbols, z: Symbols) -> Symbols:
  return x.apply("multiply_add", y, z) if x.dtype.kind == "f" else x * y + z


elementwise("add", "iufc", operator.add)
elementwise("add_any", "iufc", _add_cotangents)
elementwise("sub", "iufc", operator.sub)
elementwise("neg", "iufc", operator.neg)
elementwise("mul", "iufc", operator.mul)
elementwise("div", "iufc", _divide, operations=6, in_xla="division")
elementwise("rem", "iuf", lambda x, y: x.apply("remainder", y), operations=20, in_xla="library")
elementwise("fma fmuladd", "f", _multiply_add)
elementwise("square", "iufc", lambda x: x * x)
elementwise("abs", "ifc", abs)
elementwise("sign", "iufc", _sign, operations=4)
elementwise("max", "biuf", maximum, operations=4)
elementwise("min", "biuf", minimum, operations=4)
elementwise("clamp", "iuf", lambda low, x, high: minimum(maximum(x, low), high), operations=8)
elementwise("floor", "f", lambda x: x.apply("floor"), operations=8)
elementwise("ceil", "f", lambda x: -(-x).apply("floor"), operations=10)
elementwise("pow", "fc", _power, operations=60, in_xla="library")
elementwise("atan2", "f", lambda x, y: x.apply("atan2", y), operations=45, in_xla="library")

elementwise("real", "c", lambda x: x.real, kind=Kind.REARRANGES, operations=0)
elementwise("imag", "c", lambda x: x.imag, kind=Kind.REARRANGES, operations=0)
elementwise("complex", "f", complex_of, kind=Kind.REARRANGES, operations=0)

elementwise("eq", "biufc", Symbols.equals)
elementwise("ne", "biufc", lambda x, y: ~x.equals(y))
elementwise("lt", "biuf", operator.lt)
elementwise("le", "biuf", operator.le)
elementwise("gt", "biuf", operator.gt)
elementwise("ge", "biuf", operator.ge)
elementwise("eq_to", "biuf", _in_total_order(Symbols.equals), operations=7)
elementwise("lt_to", "biuf", _in_total_order(operator.lt), operations=7)
elementwise("le_to", "biuf", _in_total_order(operator.le), operations=7)
elementwise("is_finite", "f", Symbols.is_finite, operations=2)


def _asks_for_a_tolerance(node: Node) -> str | None:
  accuracy = node.params.get("accuracy")
  if accuracy is None or isinstance(accuracy, jax.lax.AccuracyMode) or accuracy.ulps >= 2:
    return None
  return "it asks for more accuracy than regions promise"


def _enter_function(
  name: str, dtype_kinds: str, operations: int, in_xla: str, f: Callable[..., Symbols] | None = None
) -> None:
  """Enters a function of one operand. By default it is the interpreter's of the same name."""

  @rule(
    name,
    aligned,
    dtype_kinds=dtype_kinds,
    objection=_asks_for_a_tolerance,
    operations=operations,
    in_xla=in_xla,
  )
  def apply(use: Use, x: Symbols, *, accuracy: Any = None) -> Symbols:
    if f:
      return f(x)
    if x.is_complex:  # The interpreter has each part as a function of two real numbers.
      return complex_of(*(x.real.apply(f"{name}_{part}", x.imag) for part in ("real", "imag")))
    return x.apply(name)


_enter_function("sqrt", "fc", 8, "division")
_enter_function("rsqrt", "f", 14, "division", lambda x: _reciprocal(x.apply("sqrt")))
_enter_function("exp", "fc", 18, "polynomial", _exponential)
for _name in "log", "tanh", "sin", "cos":
  _enter_function(_name, "fc", 30, "polynomial")
for _name in "expm1", "log1p", "exp2", "log2", "erf", "erfc", "erf_inv":
  _enter_function(_name, "f", 35, "polynomial")
for _name in "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh":
  _enter_function(_name, "f", 45, "polynomial")
# XLA takes `tan` entry by entry unless a sum follows. The model assumes the quicker way.
_enter_function("tan", "f", 45, "polynomial")
_enter_function("cbrt", "f", 45, "library")
for _name in "lgamma", "digamma":
  _enter_function(_name, "f", 110, "polynomial")


@rule("polynomial", aligned, dtype_kinds="iufc", operations=6)
def _polynomial(use: Use, x: Symbols, *coefficients: Symbols, unroll: Any = None) -> Symbols:
  """By Horner's method. The constant coefficient comes first."""
  *lower, result = coefficients
  if len(coefficients) > (8 if unroll is None else unroll):  # JAX's loop then starts from zero.
    lower, result = [*lower, result], x.constant(0)
  for coefficient in reversed(lower):
    result = _multiply_add(result, x, coefficient)
  return result


@rule("conj", aligned, dtype_kinds="fc")
def _conjugate(use: Use, x: Symbols, *, input_dtype: Any) -> Symbols:
  x = x.astype(use.dtype)
  return complex_of(x.real, -x.imag)


@rule("round", aligned, dtype_kinds="f", operations=12)
def _round(use: Use, x: Symbols, *, rounding_method: Any) -> Symbols:
  nearest = x.apply("round_to_even")
  if rounding_method.name == "TO_NEAREST_EVEN":
    return nearest
  return where(abs(x - nearest).equals(0.5), x + _sign(x) * 0.5, nearest)


@rule("integer_pow", aligned, dtype_kinds="iufc", operations=2)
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


@rule("select_n", aligned, free_if_constant=slice(0, 1))
def _select(use: Use, which: Symbols, *cases: Symbols) -> Symbols:
  result = cases[0]
  for index, case in enumerate(cases[1:], 1):
    result = where(which if which.dtype.kind == "b" else which >= index, case, result)
  return result


@rule("convert_element_type", aligned, dtype_kinds="biufc")
def _convert(use: Use, x: Symbols, *, new_dtype: Any) -> Symbols:
  return x.astype(use.dtype)
