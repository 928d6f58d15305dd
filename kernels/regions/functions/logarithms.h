// log x = k log 2 + log(1 + f), where x = 2ᵏ (1 + f) and 1 + f is between √½ and √2.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/regions/functions/exponentials.h"

namespace jax_linalg::JL_ISA::elementary {

// The fraction is always finite. The exponent is -∞ for zero, ∞ for ∞, and NaN for NaN or a
// negative number, and so carries those cases into a logarithm.
template <class Real, class T = ScalarOf<Real>>
struct Decomposed {
  Real exponent, fraction;

  // For a positive normal number. The exponent falls by as much as `shift` exceeds its default.
  JL_INLINE static Decomposed OfNormal(Real x, Real shift = kExponentShift<T>) {
    constexpr auto kRootOfHalf = PatternOf(T(0.7071067811865476));
    const auto centred = PatternOf(x) + (kBitsOfOne<T> - kRootOfHalf);
    return {FromPattern<Real>(centred >> kFractionBits<T> | PatternOf(kLowestBitIsOne<T>)) - shift,
            FromPattern<Real>((centred & (PatternOf(kTiny<T>) - 1)) + kRootOfHalf)};
  }

  JL_INLINE static Decomposed Of(Real x) {
    Real shift = kExponentShift<T>;
    const auto is_normal = (x >= kTiny<T>)&(x < kInfinity<T>);
    IfAnyLane(!is_normal, [&] {
      // A subnormal number counts as zero if the product flushes it. Comparisons alone would not
      // tell, since compilers turn some into tests of bits.
      const Real raised = x * T(0x1p64);
      const auto is_subnormal = (raised > 0) & (x < kTiny<T>);
      shift = Select(is_normal, shift, Select(is_subnormal, shift + 64, ShiftOfSpecial(raised)));
      x = Select(is_subnormal, raised, x);
    });
    return OfNormal(x, shift);
  }

  JL_INLINE static Real ShiftOfSpecial(Real x) {
    return Select(x == 0, Real(kInfinity<T>), Select(x < 0, Real(kNaN<T>), -x));
  }
};

// log(1 + f) - f + addend. In double precision a polynomial in f would be long, so it uses
// log(1 + f) = 2 artanh ½ t for t = f / (1 + ½ f) = f - ½ t f.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real LogExcess(Real f, Real addend) {
  if constexpr (kIsSingle<T>) {
    return MulAdd(f * f, LogTail(f), addend);
  } else {
    const Real half = f * T(0.5), t = f / (half + 1), square = t * t;
    return MulAdd(t, MulAdd(square, ArtanhTail(square), -half), addend);
  }
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real LogOfParts(Real k, Real f) {
  return MulAdd(k, Real(kLog2High<T>), f + LogExcess(f, k * kLog2Low<T>));
}

// log x, with a few more digits. The low part is not tiny, and it is NaN if the other is infinite.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Sum<Real> LogInTwoParts(Real x) {
  const auto [k, fraction] = Decomposed<Real>::Of(x);
  const Sum<Real> sum = OrderedSum(k * kLog2High<T>, fraction - 1);
  return {sum.high, LogExcess(fraction - 1, MulAdd(k, Real(kLog2Low<T>), sum.low))};
}

template <class Real>
JL_INLINE Real Log(Real x) {
  const auto [k, fraction] = Decomposed<Real>::Of(x);
  return LogOfParts(k, fraction - 1);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Log2(Real x) {
  constexpr T kLow = ByPrecision<T>(1.9259629911266175e-8, 2.0355273740931033e-17);
  const auto [k, fraction] = Decomposed<Real>::Of(x);
  const Real f = fraction - 1, factor = kInverseLog2<T>;
  return k + MulAdd(f, factor, LogExcess(f, f * (kLow / kInverseLog2<T>)) * factor);
}

// log(2^twos (1 + x)). The rounded sum only chooses k, and f comes from x itself.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real ScaledLog1p(Real x, Real twos) {
  constexpr T kHuge = T(0x1p100);  // Beyond it, 2⁻ᵏ might not be a normal number.
  Real shift = kExponentShift<T> - twos;
  const auto is_moderate = (x > -1) & (x < kHuge);
  IfAnyLane(!is_moderate, [&] {
    const auto is_huge = (x >= kHuge) & (x < kInfinity<T>);
    const Real special = Decomposed<Real>::ShiftOfSpecial(x + 1);
    shift = Select(is_moderate, shift, Select(is_huge, shift - 8, special));
    x = Select(is_moderate, x, Select(is_huge, x * T(0x1p-8), Real(0)));
  });
  const Real sum = x + 1;
  const auto [k, fraction] = Decomposed<Real>::OfNormal(sum, shift);
  const Real down = FromPattern<Real>((PatternOf(fraction) - PatternOf(sum)) + kBitsOfOne<T>);
  return LogOfParts(k, MulAdd(x, down, down - 1));
}

template <class Real>
JL_INLINE Real Log1p(Real x) {
  return CopySign(ScaledLog1p(x, Real(0)), x);
}

}  // namespace jax_linalg::JL_ISA::elementary
