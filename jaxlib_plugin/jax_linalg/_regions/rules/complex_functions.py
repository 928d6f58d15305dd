"""Functions of complex numbers in real arithmetic, with XLA's results for zeros and infinities."""

import numpy as np

from jax_linalg._regions.ir.symbols import Symbols, complex_of, where


def _is_infinite(x: Symbols) -> Symbols:
  return abs(x).equals(np.inf)


def _with_sign_of(magnitude: Symbols, x: Symbols) -> Symbols:
  unsigned = np.dtype(f"u{x.dtype.itemsize}")
  sign = x.viewed_as(unsigned) & np.array(-0.0, x.dtype).view(unsigned)
  return (magnitude.viewed_as(unsigned) | sign).viewed_as(x.dtype)


def divide(x: Symbols, y: Symbols) -> Symbols:
  """Smith's method. Where that gives NaN in both parts, C99's results for zeros and infinities."""
  (a, b), (c, d) = (x.real, x.imag), (y.real, y.imag)
  is_steep = abs(c) < abs(d)
  small, large = where(is_steep, c, d), where(is_steep, d, c)
  ratio = small / large
  numerator = where(
    is_steep, complex_of(a * ratio + b, b * ratio - a), complex_of(a + b * ratio, b - a * ratio)
  )
  quotient = numerator.partwise(lambda parts: parts / (large + ratio * small)[..., None])

  def direction(z: Symbols) -> Symbols:
    """±1 for each infinite part, and ±0 for any other."""
    return z.partwise(lambda parts: _with_sign_of(_is_infinite(parts).astype(parts.dtype), parts))

  def times_conjugate(z: Symbols, w: Symbols) -> Symbols:
    return z * complex_of(w.real, -w.imag)

  x_is_finite, y_is_finite = (z.real.is_finite() & z.imag.is_finite() for z in (x, y))
  x_is_infinite, y_is_infinite = (_is_infinite(z.real) | _is_infinite(z.imag) for z in (x, y))
  special = where(
    x_is_finite & y_is_infinite, times_conjugate(x, direction(y)).scaled(a.constant(0)), quotient
  )
  special = where(
    x_is_infinite & y_is_finite,
    times_conjugate(direction(x), y).scaled(a.constant(np.inf)),
    special,
  )
  special = where(
    y.equals(0) & ~(a.is_nan() & b.is_nan()),
    x.scaled(_with_sign_of(c.constant(np.inf), c)),
    special,
  )
  return where(quotient.real.is_nan() & quotient.imag.is_nan(), special, quotient)


def _modulus_or_nan(x: Symbols) -> Symbols:
  """Unlike `abs`, it is NaN for an infinity beside a NaN."""
  return where(x.is_nan(), x.real.constant(np.nan), abs(x))


def sign(x: Symbols) -> Symbols:
  modulus = _modulus_or_nan(x)
  return where(modulus.equals(0), x, x.partwise(lambda parts: parts / modulus[..., None]))


def _on_unit_circle(angle: Symbols) -> Symbols:
  return complex_of(angle.apply("cos"), angle.apply("sin"))


def exponential(x: Symbols) -> Symbols:
  phase, modulus = _on_unit_circle(x.imag), x.real.apply("exp")
  root = (x.real * 0.5).apply("exp")  # A part of the result may be finite where the modulus is not.
  result = where(modulus.equals(np.inf), phase.scaled(root).scaled(root), phase.scaled(modulus))
  without_phase = complex_of(modulus, where(x.real > 0, x.real.constant(np.nan), 0))
  result = where(_is_infinite(x.real) & ~x.imag.is_finite(), without_phase, result)
  return complex_of(result.real, where(x.imag.equals(0), x.imag.constant(0), result.imag))


def power(x: Symbols, y: Symbols) -> Symbols:
  radius, angle = _modulus_or_nan(x), x.imag.apply("atan2", x.real)
  modulus = radius.apply("pow", y.real) * (-(y.imag * angle)).apply("exp")
  result = _on_unit_circle(y.real * angle + y.imag * radius.apply("log")).scaled(modulus)
  is_real, is_positive = y.imag.equals(0), y.real > 0
  result = where(x.equals(0) & is_real & is_positive, x.constant(0), result)
  result = where(
    x.equals(np.inf) & is_real & (is_positive | (y.real < 0)),
    where(is_positive, x.constant(np.inf), 0),
    result,
  )
  return where(y.equals(0) | x.equals(1), x.constant(1), result)
