// eˣ = 2ᵏ eʳ, where k is the integer nearest to x / log 2.
#pragma once

#include "kernels/regions/functions/coefficients.h"
#include "kernels/regions/functions/exact.h"

namespace jax_linalg::JL_ISA::elementary {

// log 2 in two parts. The first is so short that its product with any exponent is exact.
template <class T>
inline constexpr T kLog2High = ByPrecision<T>(0x1.62e4p-1, 0x1.62e42feep-1);
template <class T>
inline constexpr T kLog2Low = ByPrecision<T>(0x1.7f7d1cf79abcap-20, 0x1.a39ef35793c76p-33);
template <class T>
inline constexpr T kInverseLog2 = T(1.4426950408889634);

template <class T>
inline constexpr int kExponentBias = Limits<T>::max_exponent - 1;

// The integer k that is nearest to a number, with k + kOffset in the lowest bits of `marked`.
template <class Real, int kOffset, class T = ScalarOf<Real>>
struct Octaves {
  static constexpr T kMark = kRounder<T> + kOffset;
  Real marked, k;

  JL_INLINE explicit Octaves(Real marked) : marked(marked), k(marked - kMark) {}
  JL_INLINE static Octaves OfLogarithm(Real x) {
    return Octaves(MulAdd(x, Real(kInverseLog2<T>), Real(kMark)));
  }

  // x - k log 2. The high part is exact.
  JL_INLINE Sum<Real> Rest(Real x) const {
    return {MulAdd(k, Real(-kLog2High<T>), x), k * -kLog2Low<T>};
  }

  // The power of two whose biased exponent is k + kOffset.
  JL_INLINE Real Power() const { return FromPattern<Real>(PatternOf(marked) << kFractionBits<T>); }
};

template <class Real>
using WideOctaves = Octaves<Real, 2 * kExponentBias<Real>>;

// 2ᵏ x in two steps, since 2ᵏ alone may be out of range.
template <class Real>
JL_INLINE Real Raised(Real x, const WideOctaves<Real>& octaves) {
  const auto half = (PatternOf(octaves.marked) >> 1) << kFractionBits<Real>;
  return (x * FromPattern<Real>(half)) * FromPattern<Real>(PatternOf(octaves.Power()) - half);
}

// Beyond it, eˣ is zero or infinite.
template <class T>
inline constexpr T kLargestLogarithm = Limits<T>::max_exponent;

// exp(x + correction), for |x| ≤ kLargestLogarithm and a correction far below one.
template <class Real, class... Correction, class T = ScalarOf<Real>>
JL_INLINE Real ExpInRange(Real x, Correction... correction) {
  const auto octaves = WideOctaves<Real>::OfLogarithm(x);
  const Real r = MulAdd(octaves.k, Real(-kLog2Low<T>), (octaves.Rest(x).high + ... + correction));
  return Raised(MulAdd(MulAdd(ExpTail(r), r, Real(1)), r, Real(1)), octaves);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Exp(Real x) {
  return ExpInRange(Clamp(x, -kLargestLogarithm<T>, kLargestLogarithm<T>));
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Exp2(Real x) {
  constexpr T kBound = Limits<T>::max_exponent * T(1.5);
  x = Clamp(x, -kBound, kBound);
  const WideOctaves<Real> octaves(x + WideOctaves<Real>::kMark);
  const Real r = x - octaves.k;
  return Raised(MulAdd(Exp2Slope(r), r, Real(1)), octaves);
}

// It works with half of 2ᵏ, which cannot overflow.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Expm1(Real x) {
  const Real bounded = Clamp(x, -40, ByPrecision<T>(89, 710));
  const auto octaves = Octaves<Real, kExponentBias<T> - 1>::OfLogarithm(bounded);
  const Sum<Real> rest = octaves.Rest(bounded);
  const Real r = rest.high + rest.low, power = octaves.Power();
  const Real half =
      MulAdd(power, MulAdd(r * r, ExpTail(r), rest.low), MulAdd(power, rest.high, power - T(0.5)));
  return Select(Abs(x) < kEpsilon<T> / 4, x, half + half);
}

}  // namespace jax_linalg::JL_ISA::elementary
