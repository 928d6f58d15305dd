// The operations on a real number that algorithms may use.
//
// A `Real` is a float, a double, a SIMD pack with these same operations and one matrix per lane, or
// a symbol that records them. Comparing two gives a mask, which steers `Select` where scalar code
// would branch.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/algorithms/compiler.h"

namespace jax_linalg::JL_ISA {

template <class Number>
struct NumberTraits {
  using Scalar = typename Number::Scalar;
  static constexpr int kLanes = Number::kLanes;
};
template <std::floating_point Number>
struct NumberTraits<Number> {
  using Scalar = Number;
  static constexpr int kLanes = 1;
};

// The float or double that a number is made of, and how many matrices it spans.
template <class Number>
using ScalarOf = typename NumberTraits<Number>::Scalar;
template <class Number>
inline constexpr int kLanesOf = NumberTraits<Number>::kLanes;

template <class Number>
concept RealNumber = requires(Number x) { x < x; };

template <class Number>
using Limits = std::numeric_limits<ScalarOf<Number>>;
template <class Number>
inline constexpr auto kEpsilon = Limits<Number>::epsilon();
template <class Number>
inline constexpr auto kTiny = Limits<Number>::min();
template <class Number>
inline constexpr auto kInfinity = Limits<Number>::infinity();
template <class Number>
inline constexpr auto kNaN = Limits<Number>::quiet_NaN();

// The integer that holds a scalar's bits.
template <class Scalar>
using BitsOf = std::conditional_t<sizeof(Scalar) == 4, int32_t, int64_t>;

// A number's *pattern* is its bits, as unsigned integers with &, |, ^, +, - and shifts.
template <std::floating_point T>
JL_INLINE constexpr auto PatternOf(T x) {
  return __builtin_bit_cast(std::make_unsigned_t<BitsOf<T>>, x);
}
template <class Real, class Pattern>
JL_INLINE Real FromPattern(Pattern pattern) {
  if constexpr (std::is_floating_point_v<Real>)
    return __builtin_bit_cast(Real, pattern);
  else
    return Real::FromPattern(pattern);
}
template <std::floating_point T>
JL_INLINE bool HasAnyBit(T x, std::make_unsigned_t<BitsOf<T>> bits) {
  return (PatternOf(x) & bits) != 0;
}

template <class Number>
inline constexpr auto kBitsOfOne = PatternOf(ScalarOf<Number>(1));
template <class Number>
inline constexpr auto kExponentBits = PatternOf(kInfinity<Number>);
template <class Number>
inline constexpr auto kSignBit = PatternOf(-ScalarOf<Number>(0));

template <std::floating_point T>
JL_INLINE T Select(bool mask, T if_true, std::type_identity_t<T> if_false) {
  return mask ? if_true : if_false;
}

// Whether a mask is set in any lane. A branch around a team's loops asks `team.Any` instead.
JL_INLINE bool AnyLane(bool mask) { return mask; }

// With a NaN on either side these return `y`, as the x86 instructions do.
template <class T>
JL_INLINE constexpr T Max(T x, std::type_identity_t<T> y)
  requires std::is_arithmetic_v<T>
{
  return x > y ? x : y;
}
template <class T>
JL_INLINE constexpr T Min(T x, std::type_identity_t<T> y)
  requires std::is_arithmetic_v<T>
{
  return x < y ? x : y;
}

JL_INLINE float Abs(float x) { return __builtin_fabsf(x); }
JL_INLINE double Abs(double x) { return __builtin_fabs(x); }
JL_INLINE float Sqrt(float x) { return __builtin_sqrtf(x); }
JL_INLINE double Sqrt(double x) { return __builtin_sqrt(x); }
JL_INLINE float CopySign(float x, float sign) { return __builtin_copysignf(x, sign); }
JL_INLINE double CopySign(double x, double sign) { return __builtin_copysign(x, sign); }

// x y + z. The compiler is told to fuse nothing itself, so that every copy of a formula rounds
// alike.
#if JL_HAS_FMA
JL_INLINE float MulAdd(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
JL_INLINE double MulAdd(double x, double y, double z) { return __builtin_fma(x, y, z); }
#else
JL_INLINE float MulAdd(float x, float y, float z) { return x * y + z; }
JL_INLINE double MulAdd(double x, double y, double z) { return x * y + z; }
#endif

// The largest power of two that does not exceed |x|; infinity for NaN.
template <class Real>
JL_INLINE Real FloorPowerOfTwo(Real x) {
  return FromPattern<Real>(PatternOf(x) & kExponentBits<Real>);
}

// Between a normal power of two and its exponent. Adding kExponentShift to an exponent leaves it,
// with its bias, in the lowest bits.
template <class Scalar>
inline constexpr int kFractionBits = Limits<Scalar>::digits - 1;
template <class Scalar>
inline constexpr auto kLowestBitIsOne = Scalar(BitsOf<Scalar>{1} << kFractionBits<Scalar>);
template <class Scalar>
inline constexpr Scalar kExponentShift =
    kLowestBitIsOne<Scalar> + (Limits<Scalar>::max_exponent - 1);

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real ExponentOf(Real x) {
  const auto biased = PatternOf(x) >> kFractionBits<T>;
  return FromPattern<Real>(biased | PatternOf(kLowestBitIsOne<T>)) - kExponentShift<T>;
}
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real TwoToThe(Real x) {
  return FromPattern<Real>(PatternOf(x + kExponentShift<T>) << kFractionBits<T>);
}

// 1 / x without a division, for a power of two with a normal reciprocal.
template <class Real>
JL_INLINE Real InvertPowerOfTwo(Real x) {
  return FromPattern<Real>(2 * kBitsOfOne<Real> - PatternOf(x));
}

}  // namespace jax_linalg::JL_ISA
