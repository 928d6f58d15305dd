// C's fmod, which is exact.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/regions/functions/exact.h"

namespace jax_linalg::JL_ISA::elementary {

template <class T>
inline constexpr int kQuotientBits = kFractionBits<T> - 3;

// For positive numbers that are not near either end of the range, and a quotient below
// 2^(kQuotientBits + 1).
template <class Real>
JL_INLINE Real ShortRemainder(Real x, Real y, Real quotient) {
  const Real rest = Residual(x, RoundSmall(quotient), y);
  return Select(rest < 0, rest + y, rest);
}

// Long division, for a positive y and a finite x ≥ y. Other lanes are not `wanted`.
template <class Real, class Mask, class T = ScalarOf<Real>>
JL_INLINE Real LongRemainder(Real x, Real y, Mask wanted) {
  const FullScale<Real> x_scale(x), y_scale(y);
  const Real divisor = y_scale.Down(y);
  Real rest = x_scale.Down(x);
  // The count starts one higher, so that even equal exponents take a step.
  Real bits_left = Select(wanted, x_scale.Exponent() - y_scale.Exponent() + 1, Real(0));
  rest = rest * T(0.5);
  BoundedLoop<Real> loop((2 * Limits<T>::max_exponent + Limits<T>::digits) / kQuotientBits<T> + 1);
  loop.Run([&] {
    if (loop.Ends(bits_left > 0)) return;
    const Real bits = Min(bits_left, Real(kQuotientBits<T>)), raised = rest * TwoToThe(bits);
    rest = ShortRemainder(raised, divisor, raised / divisor);
    bits_left = bits_left - bits;
  });
  return y_scale.Up(rest);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Remainder(Real x, Real y) {
  const Real a = Abs(x), b = Abs(y), quotient = a / b;
  Real rest = ShortRemainder(a, b, quotient);
  const auto is_short = (quotient < T(int64_t{1} << kQuotientBits<T>)) &
                        (b > kTiny<T> / (kEpsilon<T> * kEpsilon<T>)) &
                        (b < Limits<T>::max() * kEpsilon<T>);
  IfAnyLane(!is_short, [&] {
    const auto is_long = (b > 0) & (b <= a) & (a < kInfinity<T>);
    const Real otherwise = Select(a < b, a, Real(kNaN<T>));
    rest = Select(is_short, rest, Select(is_long, LongRemainder(a, b, is_long), otherwise));
  });
  return FlipSign(rest, x);
}

}  // namespace jax_linalg::JL_ISA::elementary
