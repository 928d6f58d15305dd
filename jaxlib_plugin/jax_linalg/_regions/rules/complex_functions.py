"""Functions of complex numbers, written in real arithmetic."""

from collections.abc import Callable

import numpy as np

from jax_linalg._regions.ir.symbols import Symbols, complex_of, where


def divide(x: Symbols, y: Symbols, divide_reals: Callable[[Symbols, Symbols], Symbols]) -> Symbols:
  """Smith's method, with C99's results for a zero or an infinite divisor."""
  if y.is_constant and not y.imag.entries.any():
    return x.partwise(lambda parts: divide_reals(parts, y.real[..., None]))
  turn = abs(y.imag) > abs(y.real)
  x, y = (where(turn, complex_of(z.imag, -z.real), z) for z in (x, y))  # Both times -i.
  ratio = where(y.imag.equals(0), y.imag, y.imag / y.real)
  ratio = where(abs(y.imag).equals(np.inf) & ~y.is_nan(), ratio.constant(0), ratio)
  numerator = x + complex_of(x.imag, -x.real).scaled(ratio)
  denominator = where(ratio.equals(0), y.real, y.real + y.imag * ratio)
  return numerator.partwise(lambda parts: parts / denominator[..., None])


def sign(x: Symbols) -> Symbols:
  modulus = abs(x)
  return where(modulus.equals(0), x, x.partwise(lambda parts: parts / modulus[..., None]))


def _on_unit_circle(angle: Symbols) -> Symbols:
  return complex_of(angle.apply("cos"), angle.apply("sin"))


def exponential(x: Symbols) -> Symbols:
  phase, modulus = _on_unit_circle(x.imag), x.real.apply("exp")
  root = (x.real * 0.5).apply("exp")  # A part of the result may be finite where the modulus is not.
  result = where(modulus.equals(np.inf), phase.scaled(root).scaled(root), phase.scaled(modulus))
  return complex_of(result.real, where(x.imag.equals(0), x.imag, result.imag))


def power(x: Symbols, y: Symbols) -> Symbols:
  radius, angle = abs(x), x.imag.apply("atan2", x.real)
  modulus = radius.apply("pow", y.real) * (-(y.imag * angle)).apply("exp")
  turning = where(y.imag.equals(0), y.imag, y.imag * radius.apply("log"))
  result = _on_unit_circle(y.real * angle + turning).scaled(modulus)
  return where(y.equals(0) | x.equals(1), x.constant(1), result)
