// Operations that make no rounding error, or that return it.
#pragma once

#include "kernels/algorithms/scaling.h"
#include "kernels/regions/functions/polynomial.h"

namespace jax_linalg::JL_ISA::elementary {

// Adding this to a number well below it rounds that to an integer, which the lowest bits then hold.
template <class T>
inline constexpr T kRounder = kLowestBitIsOne<T> * T(1.5);

// The nearest integer, for |x| far below 1 / ε.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real RoundSmall(Real x) {
  return (x + kRounder<T>)-kRounder<T>;
}

// The nearest integer, with ties to even.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real RoundToEven(Real x) {
  const Real rounded = (Abs(x) + kLowestBitIsOne<T>)-kLowestBitIsOne<T>;
  // The sign comes last. Clang 19 miscompiles a choice between x and CopySign(…, x) for AVX-512.
  return CopySign(Select(Abs(x) < kLowestBitIsOne<T>, rounded, Abs(x)), x);
}

template <class Real>
JL_INLINE Real Floor(Real x) {
  const Real nearest = RoundToEven(x);
  return Select(nearest > x, nearest - 1, nearest);
}

// NaN stays NaN.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Clamp(Real x, std::type_identity_t<T> least, std::type_identity_t<T> most) {
  return Max(Real(least), Min(Real(most), x));
}

// x, negated where the sign bit of `sign` is set.
template <class Real>
JL_INLINE Real FlipSign(Real x, Real sign) {
  return FromPattern<Real>(PatternOf(x) ^ (PatternOf(sign) & kSignBit<Real>));
}

// A number with twice the precision.
template <class Real>
struct Sum {
  Real high, low;
};

// For |x| ≥ |y|, or else an x that is a multiple of y's last place (Dekker).
template <class Real>
JL_INLINE Sum<Real> OrderedSum(Real x, Real y) {
  const Real sum = x + y;
  return {sum, (x - sum) + y};
}

// For any x and y (Knuth).
template <class Real>
JL_INLINE Sum<Real> ExactSum(Real x, Real y) {
  const Real sum = x + y, from_y = sum - x;
  return {sum, (x - (sum - from_y)) + (y - from_y)};
}

// Two parts of half the precision, whose products are exact.
template <class Real>
JL_INLINE Sum<Real> Halves(Real x) {
  constexpr auto kUnit = decltype(kSignBit<Real>){1} << (Limits<Real>::digits + 1) / 2;
  const Real high = FromPattern<Real>((PatternOf(x) + kUnit / 2) & ~(kUnit - 1));
  return {high, x - high};
}

// For factors and a product that are not near either end of the range.
template <class Real>
JL_INLINE Sum<Real> ExactProduct(Real x, Real y) {
  const Real product = x * y;
  if constexpr (JL_HAS_FMA) {
    return {product, MulAdd(x, y, -product)};
  } else {
    const Sum<Real> a = Halves(x), b = Halves(y);
    return {product,
            (((a.high * b.high - product) + a.high * b.low) + a.low * b.high) + a.low * b.low};
  }
}

// z - x y with one rounding on any processor, where x y is zero or within a factor of two of z.
template <class Real>
JL_INLINE Real Residual(Real z, Real x, Real y) {
  if constexpr (JL_HAS_FMA) {
    return MulSub(x, y, z);
  } else {
    const Sum<Real> product = ExactProduct(x, y);
    return (z - product.high) - product.low;
  }
}

// The power of two that takes a positive number into [1, 2). It has two factors, so that it serves
// the largest numbers and the subnormal ones too.
template <class Real>
struct FullScale {
  Scale<Real> first, second;

  JL_INLINE explicit FullScale(Real magnitude) : first(magnitude), second(magnitude * first.down) {}

  JL_INLINE Real Down(Real x) const { return (x * first.down) * second.down; }
  JL_INLINE Real Up(Real x) const { return (x * second.up) * first.up; }
  JL_INLINE Real Exponent() const { return ExponentOf(first.up) + ExponentOf(second.up); }
};

}  // namespace jax_linalg::JL_ISA::elementary
