// The hyperbolic functions and their inverses.
#pragma once

#include "kernels/regions/functions/logarithms.h"

namespace jax_linalg::JL_ISA::elementary {

// By the addition theorems, for |x| = k log 2 + r. It works with halves, which cannot overflow.
template <class Real, class T = ScalarOf<Real>>
struct Hyperbolic {
  Real sinh, cosh;

  JL_INLINE explicit Hyperbolic(Real x) {
    const Real a = Min(Real(ByPrecision<T>(89.6, 710.7)), Abs(x));
    const auto octaves = Octaves<Real, kExponentBias<T> - 2>::OfLogarithm(a);
    const Sum<Real> rest = octaves.Rest(a);
    const Real r = rest.high + rest.low, square = r * r;
    const Real odd = MulAdd(r * square, SinhTail(square), rest.low);  // sinh r - rest.high
    const Real even = square * CoshTail(square);                      // cosh r - 1

    // ¼ 2ᵏ and ¼ 2⁻ᵏ, of which the second is negligible long before it underflows.
    const Real up = octaves.Power();
    const Real down = FromPattern<Real>(2 * PatternOf(T(0.25)) - PatternOf(Min(up, Real(0x1p60))));
    const Sum<Real> difference = OrderedSum(up, -down), sum = OrderedSum(up, down);
    const auto twice = [&](const Sum<Real>& first, Real second) {
      const Real small = MulAdd(first.high, even, MulAdd(second, odd, first.low));
      const Real half = MulAdd(second, rest.high, first.high) + small;
      return half + half;
    };
    sinh = Select(a < kEpsilon<T>, x, FlipSign(twice(difference, sum.high), x));
    cosh = twice(sum, difference.high);
  }
};

// With |x| = r + ½ k log 2, the addition theorem needs tanh r and tanh(½ k log 2), which is
// (2ᵏ - 1) / (2ᵏ + 1).
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Tanh(Real x) {
  using HalfOctaves = Octaves<Real, kExponentBias<T>>;
  const Real a = Min(Real(20), Abs(x));  // From there on it rounds to one.
  const HalfOctaves octaves(MulAdd(a, Real(2 * kInverseLog2<T>), Real(HalfOctaves::kMark)));
  const Real r = MulAdd(octaves.k, Real(-0.34657359027997264), a), square = r * r;
  const Real tangent = MulAdd(r * square, TanhTail(square), r);
  const Real below = octaves.Power() - 1, above = octaves.Power() + 1;
  return FlipSign(MulAdd(above, tangent, below) / MulAdd(below, tangent, above), x);
}

// Beyond it, arsinh x and arcosh x round to log 2x, and x² might overflow.
template <class T>
inline constexpr T kFarFromOne = T(0x1p30);

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Asinh(Real x) {
  const Real a = Abs(x), square = a * a;
  const auto is_far = a > kFarFromOne<T>;
  const Real excess = Select(is_far, Real(-1), square / (Sqrt(square + 1) + 1));
  return FlipSign(ScaledLog1p(a + excess, Select(is_far, Real(1), Real(0))), x);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Acosh(Real x) {
  const Real t = Select(x < 1, Real(kNaN<T>), x - 1);
  const auto is_far = x > kFarFromOne<T>;
  const Real root = Select(is_far, Real(0), Sqrt(MulAdd(t, t, t + t)));
  return ScaledLog1p(t + root, Select(is_far, Real(1), Real(0)));
}

// ½ log(1 + 2 a + 2 a² / (1 - a)).
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Atanh(Real x) {
  const Real a = Abs(x), twice = a + a;
  const Real excess = Select(a > 1, Real(kNaN<T>), MulAdd(twice, a / (1 - a), twice));
  return FlipSign(ScaledLog1p(excess, Real(0)) * T(0.5), x);
}

}  // namespace jax_linalg::JL_ISA::elementary
