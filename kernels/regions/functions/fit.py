"""Fits the polynomials of the elementary functions, and writes coefficients.h. It needs mpmath.

python kernels/regions/functions/fit.py && build/run lint --fix
"""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.prec = 200
Function = Callable[[Any], Any]
DTYPES = (np.float32, np.float64)


@dataclasses.dataclass(frozen=True)
class Fit:
  name: str
  meaning: str
  target: Function
  effect: Function  # By how much an error changes the final result, relative to that result.
  start: float
  ends: tuple[float, float]  # In single and in double precision, as are the counts of terms.
  terms: tuple[int, int]
  centres: tuple[float, float] = (0, 0)  # The polynomial is in powers of x - centre.


def odd_tail(name: str, label: str, f: Function, end: float, terms: tuple[int, int]) -> Fit:
  def target(z: Any) -> Any:
    return (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

  meaning = f"({label} r - r) / r³ for x = r²"
  return Fit(name, meaning, target, lambda z: z / (1 + z * target(z)), 0, (end**2,) * 2, terms)


def even_tail(name: str, label: str, f: Function, end: float, terms: tuple[int, int]) -> Fit:
  def target(z: Any) -> Any:
    return (f(mp.sqrt(z)) - 1) / z

  meaning = f"({label} r - 1) / r² for x = r²"
  return Fit(name, meaning, target, lambda z: z / f(mp.sqrt(z)), 0, (end**2,) * 2, terms)


def scaled_artanh(t: Any) -> Any:
  return 2 * mp.atanh(t / 2)


def scaled_erfc(t: Any) -> Any:
  a = 3 * t / (1 - t)
  return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def inverse_erf_ratio(w: Any) -> Any:
  y = mp.sqrt(-mp.expm1(-w))
  return mp.erfinv(y) / y


def stirling_rest(a: Any) -> Any:
  return mp.loggamma(a) - (a - 0.5) * (mp.log(a) - 1) - (mp.log(2 * mp.pi) - 1) / 2


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
HALF_LOG_2 = 0.3467

# fmt: off
FITS = [
  Fit("ExpTail", "(eˣ - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2,
      lambda x: x**2 / mp.expm1(x), -HALF_LOG_2, (HALF_LOG_2, HALF_LOG_2), (5, 10)),
  Fit("Exp2Slope", "(2ˣ - 1) / x", lambda x: (2**x - 1) / x, lambda x: x / 2**x,
      -0.5, (0.5, 0.5), (6, 11)),
  Fit("LogTail", "(log(1 + x) - x) / x²", lambda x: (mp.log1p(x) - x) / x**2,
      lambda x: x**2 / mp.log1p(x), -0.293, (0.4143, 0.4143), (9, 0)),
  odd_tail("ArtanhTail", "2 artanh ½", scaled_artanh, 0.3432, (0, 7)),
  Fit("ArtanhSecondTail", "(2 artanh ½ r - r - r³ / 12) / r⁵ for x = r²",
      lambda z: (scaled_artanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 12) / z**2, lambda z: z**2,
      0, (0.1178, 0.1178), (3, 7)),
  Fit("RoughInverseCubeRoot", "1 / ∛x", lambda x: 1 / mp.cbrt(x), mp.cbrt,
      0.707, (1.415, 1.415), (5, 7)),
  odd_tail("SineTail", "sin", mp.sin, 0.8, (3, 6)),
  even_tail("CosineTail", "cos", mp.cos, 0.8, (4, 7)),
  odd_tail("TangentTail", "tan", mp.tan, 0.8, (7, 15)),
  odd_tail("ArcsineTail", "arcsin", mp.asin, 0.5, (5, 12)),
  odd_tail("ArctangentTail", "arctan", mp.atan, 0.5, (5, 12)),
  odd_tail("SinhTail", "sinh", mp.sinh, HALF_LOG_2, (3, 5)),
  even_tail("CoshTail", "cosh", mp.cosh, HALF_LOG_2, (3, 5)),
  odd_tail("TanhTail", "tanh", mp.tanh, 0.1734, (2, 6)),
  Fit("ErfExcess", "erf(r) / r - 1 for x = r²", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
      lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), 0, (1, 1), (6, 12)),
  Fit("FourthRootOfErfc", "∜erfc x", lambda x: mp.erfc(x) ** 0.25,
      lambda x: 4 * mp.erfc(x) ** 0.75, 1, (4, 6), (8, 21), (1, 1.5)),
  Fit("ErfcSlope", "((1 + 2 a) exp(a²) erfc a - 1) / x for x = a / (a + 3)",
      lambda t: (scaled_erfc(t) - 1) / t, lambda t: t / scaled_erfc(t),
      0, (0.78, 0.902), (10, 22), (0.375, 0.4375)),
  Fit("CentralInverseErf", "(erf⁻¹(y) / y - √π / 2) / x - ¼ for x = -log(1 - y²)",
      lambda w: (inverse_erf_ratio(w) - mp.sqrt(mp.pi) / 2) / w - 0.25,
      lambda w: w / inverse_erf_ratio(w), 0, (6.25, 6.25), (10, 23), (3, 3)),
  Fit("OuterInverseErf", "erf⁻¹(y) / y - x for x² = -log(1 - y²)",
      lambda s: inverse_erf_ratio(s * s) - s, lambda s: 1 / s,
      2.5, (4, 6.01), (9, 29), (3.25, 4.25)),
  Fit("LogGammaExcess", "log Γ(1 + x) / (x (x - 1)) - ½",
      lambda x: mp.loggamma(1 + x) / (x * (x - 1)) - 0.5, lambda x: 2,
      0, (1, 1), (10, 21), (0.5, 0.5)),
  Fit("StirlingTail", "(log Γ(a) - (a - ½) (log a - 1) - ½ (log 2π - 1)) a for x = 1 / a²",
      lambda z: stirling_rest(1 / mp.sqrt(z)) / mp.sqrt(z),
      lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)), 0, (0.0625, 0.0625), (2, 8)),
  Fit("Sinc", "sin(π r) / (π r) for x = r²", lambda z: mp.sincpi(mp.sqrt(z)),
      lambda z: 1 / mp.sincpi(mp.sqrt(z)), 0, (0.25, 0.25), (5, 9)),
  Fit("DigammaExcess", "ψ(1 + x) / (1 + x - the root of ψ) - 1",
      lambda x: mp.digamma(1 + x) / (1 + x - DIGAMMA_ROOT) - 1,
      lambda x: (1 + x - DIGAMMA_ROOT) / mp.digamma(1 + x), 0, (1, 1), (10, 22), (0.5, 0.5)),
  Fit("DigammaTail", "(ψ(a) - log a + 1 / (2 a)) a² for x = 1 / a²",
      lambda z: (mp.digamma(1 / mp.sqrt(z)) + mp.log(z) / 2 + mp.sqrt(z) / 2) / z,
      lambda z: z / mp.digamma(1 / mp.sqrt(z)), 0, (0.25, 0.25), (4, 15)),
  Fit("CotangentFactor", "π r cot(π r) / (¼ - r²) for x = r²",
      lambda z: mp.pi * mp.sqrt(z) * mp.cot(mp.pi * mp.sqrt(z)) / (0.25 - z),
      lambda z: 0.25, 0, (0.25, 0.25), (7, 15)),
]
# fmt: on


def minimax(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
  """The combination of columns with the least worst distance from the values (Lawson)."""
  orthonormal, triangle = np.linalg.qr(basis)
  weights = np.ones(len(values))
  for _ in range(60):
    roots = np.sqrt(weights)
    solution = np.linalg.lstsq(orthonormal * roots[:, None], values * roots, rcond=None)[0]
    weights = weights * abs(values - orthonormal @ solution)
    weights = weights / weights.max() + 1e-12
  return np.linalg.solve(triangle, solution)


def fitted(fit: Fit, precision: int) -> tuple[list[str], float]:
  """The coefficients, from the constant up, and the worst effect of their error in units of ε."""
  dtype, count, centre = DTYPES[precision], fit.terms[precision], fit.centres[precision]
  width = fit.ends[precision] - fit.start
  nodes = [fit.start + width * mp.sin(mp.pi * (i + 0.5) / 600) ** 2 for i in range(300)]
  effects = np.array([abs(fit.effect(x)) for x in nodes])
  basis = np.array([[(x - centre) ** power for power in range(count)] for x in nodes])
  basis = basis * effects[:, None]
  errors = np.array([fit.target(x) for x in nodes]) * effects
  coefficients = np.full(count, mp.mpf(0))
  # The first rounds refine the fit. Then each coefficient is rounded, and the later ones make up.
  for first in (0, 0, *range(count)):
    change = np.full(count, mp.mpf(0))
    change[first:] = minimax(basis[:, first:].astype(float), errors.astype(float))
    change[first] = float(dtype(coefficients[first] + change[first])) - coefficients[first]
    coefficients = coefficients + change
    errors = errors - basis @ change
  literals = [np.format_float_scientific(dtype(c), trim="0") for c in coefficients]
  return literals, float(max(abs(errors)) / float(np.finfo(dtype).eps))


def function(fit: Fit) -> str:
  calls, errors = [], []
  for precision in (0, 1):
    if fit.terms[precision]:
      literals, error = fitted(fit, precision)
      centre = fit.centres[precision]
      variable = f"x - Real({centre})" if centre else "x"
      suffix = "" if precision else "f"
      calls.append(f"return Polynomial({variable}, {', '.join(c + suffix for c in literals)});")
      errors.append(f"{error:.2g} ε")
  body = calls[0] if len(calls) == 1 else "if constexpr (kIsSingle<Real>) {} else {}".format(*calls)
  return (
    f"// {fit.meaning}. It adds an error of {' or '.join(errors)}.\n"
    f"template <class Real> JL_INLINE Real {fit.name}(Real x) {{ {body} }}\n"
  )


def words_of_two_over_pi(precision: int) -> str:
  """Enough to reduce the largest angle; see angles.h."""
  limits = np.finfo(DTYPES[precision])
  bits = limits.nmant - 2
  count = math.ceil((limits.maxexp + 2 * limits.nmant + 18) / bits)
  with mp.workprec(2000):
    words = [int(2 / mp.pi * 2 ** (bits * (i + 1))) % 2**bits for i in range(count)]
  listed = ", ".join(f"{word:#x}" for word in words)
  return f"using {('Single', 'Double')[precision]}TwoOverPi = Words<{listed}>;\n"


def main() -> None:
  parts = [
    "// Minimax polynomials, and the digits of 2/π. fit.py writes this file.\n#pragma once\n",
    '#include "kernels/regions/functions/polynomial.h"\n',
    "namespace jax_linalg::JL_ISA::elementary {\n",
    *map(function, FITS),
    "template <int64_t... kWord> struct Words {};\n",
    "// In words of 21 bits, and of 50.\n" + "".join(map(words_of_two_over_pi, (0, 1))),
    "}  // namespace jax_linalg::JL_ISA::elementary\n",
  ]
  Path(__file__).with_name("coefficients.h").write_text("\n".join(parts))


if __name__ == "__main__":
  main()
