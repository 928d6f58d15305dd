// log |Γ(x)| and its derivative ψ(x). A small x is moved into one interval by Γ(x + 1) = x Γ(x), a
// large one takes Stirling's series, and a negative one is reflected: Γ(x) Γ(1 - x) = π / sin π x.
// Near their zeros on the negative axis, only the absolute errors are small.
#pragma once

#include "kernels/regions/functions/logarithms.h"

namespace jax_linalg::JL_ISA::elementary {

// The sum, unless an infinite high part has left NaN in the low one.
template <class Real>
JL_INLINE Real Total(Real high, Real low) {
  return Select(low == low, high + low, high);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real LogGamma(Real x) {
  const Real a = Select(x < 0, 1 - x, x);
  const auto below_one = a < 1, below_two = a < 2, below_three = a < 3, is_moderate = a < 4;
  const Real t = a - Select(below_two, Select(below_one, Real(0), Real(1)),
                            Select(below_three, Real(2), Real(3)));
  // Γ(a) / Γ(1 + t), or for a below one its inverse.
  const Real ratio = Select(below_two, Real(1), (a - 1) * Select(below_three, Real(1), a - 2));
  const Sum<Real> log = LogInTwoParts(Select(is_moderate & !below_one, ratio, a));

  // log Γ(1 + t) is near ½ t (t - 1).
  const Sum<Real> zeros = ExactProduct(t, t - 1);
  const Sum<Real> sum = ExactSum(zeros.high * T(0.5), Select(below_one, -log.high, log.high));
  const Real low = MulAdd(zeros.low, Real(0.5), sum.low) + Select(below_one, -log.low, log.low);
  const Real moderate = Total(sum.high, MulAdd(zeros.high, LogGammaExcess(t), low));

  const Real inverse = 1 / a, factor = a - T(0.5);
  const Real rest = MulAdd(inverse, StirlingTail(inverse * inverse), Real(0.4189385332046727));
  const Real large = MulAdd(factor, log.high - 1, MulAdd(factor, log.low, rest));
  Real result = Select(is_moderate, moderate, Select(a == kInfinity<T>, a, large));
  IfAnyLane(x < 0, [&] {
    const Real distance = Abs(x - RoundToEven(x));
    const Real reflected = -Log(distance * Sinc(distance * distance)) - result;
    result = Select(x < 0, Select(distance > 0, reflected, Real(kInfinity<T>)), result);
  });
  return result;
}

// As in XLA, the pole at zero is infinite, and the others are NaN.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Digamma(Real x) {
  // ψ(1 + root) = 0. The high part is short, so that its distance from t is exact.
  constexpr T kRootHigh = T(0.4616321325302124), kRootLow = T(1.2438149938918909e-08);
  const Real a = Select(x < 0, 1 - x, x), inverse = 1 / a;
  const auto below_one = a < 1, is_moderate = a < 2;

  // ψ(1 + t) is near t - root, and ψ(t) = ψ(1 + t) - 1 / t.
  const Real t = Select(below_one, a, a - 1), distance = t - kRootHigh;
  const Real inverse_error =
      Select(below_one & (a > kEpsilon<T>), Residual(Real(1), inverse, a) * inverse, Real(0));
  const Real excess = MulAdd(distance - kRootLow, DigammaExcess(t), -kRootLow - inverse_error);

  const Sum<Real> log = LogInTwoParts(a);
  const Real square = inverse * inverse, series = MulAdd(square, DigammaTail(square), log.low);
  const Real pole = Select(is_moderate, Select(below_one, inverse, Real(0)), inverse * T(0.5));
  const Sum<Real> sum = ExactSum(Select(is_moderate, distance, log.high), -pole);
  Real result = Total(sum.high, sum.low + Select(is_moderate, excess, series));
  IfAnyLane(x < 0, [&] {
    const Real r = x - RoundToEven(x);
    const Real cotangent = (T(0.5) - r) * (T(0.5) + r) * CotangentFactor(r * r) / r;
    result = Select(x < 0, Select(r == 0, Real(kNaN<T>), result - cotangent), result);
  });
  return result;
}

}  // namespace jax_linalg::JL_ISA::elementary
