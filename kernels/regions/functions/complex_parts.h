// Functions of x + i y. Their zeros, infinities and NaN are XLA's, which are not always C's.
#pragma once

#include "kernels/regions/functions/hyperbolic.h"
#include "kernels/regions/functions/trigonometric.h"

namespace jax_linalg::JL_ISA::elementary {

// Infinity beats NaN.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Modulus(Real x, Real y) {
  const auto is_infinite = (Abs(x) == kInfinity<T>) | (Abs(y) == kInfinity<T>);
  return Select(is_infinite, Real(kInfinity<T>), Hypot(x, y));
}

// Both sides of the cut count as above it.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Complex<Real> ComplexSqrt(Real x, Real y) {
  const Real major = PrincipalRoot(Complex<Real>(Abs(x), y)).re;
  const auto are_equal = (Abs(y) == kInfinity<T>) | (major == 0);
  const Real minor = Select(are_equal, major, Abs(y) / (major + major));
  return {Select(x < 0, minor, major), TimesSignOf(Select(x < 0, major, minor), y)};
}

// ½ log(x² + y²). The sum is exact, since near the unit circle only its last digits count.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real LogOfModulus(Real x, Real y) {
  const Real larger = Max(Abs(x), Abs(y));
  const FullScale<Real> scale(larger);
  constexpr int kHeadroom = 56;  // So that the last digits of a small square do not underflow.
  constexpr T kRaise = T(int64_t{1} << kHeadroom);
  const Real a = scale.Down(x) * kRaise, b = scale.Down(y) * kRaise;
  const Sum<Real> first = ExactProduct(a, a), second = ExactProduct(b, b);
  const Sum<Real> squares = ExactSum(first.high, second.high);
  const Sum<Real> errors = ExactSum(first.low, second.low);
  const Sum<Real> small = ExactSum(squares.low, errors.high);
  const auto [k, fraction] = Decomposed<Real>::Of(squares.high);
  const Real down = TwoToThe(-k);
  const Real f = MulAdd(small.low + errors.low, down, MulAdd(small.high, down, fraction - 1));
  const Real finite = LogOfParts(MulAdd(scale.Exponent() - kHeadroom, Real(2), k), f) * T(0.5);
  return Select(larger == kInfinity<T>, Abs(x) + Abs(y), finite);
}

template <class Real>
JL_INLINE Complex<Real> ComplexSin(Real x, Real y) {
  const Complex<Real> circle = CosineAndSine(x);
  const Hyperbolic<Real> hyperbola(y);
  return {Select(x == 0, Real(0), circle.im * hyperbola.cosh), circle.re * hyperbola.sinh};
}

template <class Real>
JL_INLINE Complex<Real> ComplexCos(Real x, Real y) {
  const Complex<Real> circle = CosineAndSine(x);
  const Hyperbolic<Real> hyperbola(y);
  return {circle.re * hyperbola.cosh, Select(x == 0, Real(0), -circle.im * hyperbola.sinh)};
}

// (sinh x cosh x + i sin y cos y) / (sinh² x + cos² y), in which nothing cancels.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Complex<Real> ComplexTanh(Real x, Real y) {
  const Complex<Real> circle = CosineAndSine(y);
  const Hyperbolic<Real> hyperbola(x);
  const Real scale = Select(Abs(x) > 20, Real(0x1p-64), Real(1));  // So that no square overflows.
  const Real denominator =
      MulAdd(hyperbola.sinh * scale, hyperbola.sinh, circle.re * circle.re * scale);
  const auto has_angle = Abs(y) < kInfinity<T>, is_infinite = Abs(x) == kInfinity<T>;
  const auto is_saturated = ((Abs(x) > 20) & has_angle) | is_infinite;
  const Real real =
      Select(is_saturated, TimesSignOf(Real(1), x), hyperbola.sinh * hyperbola.cosh / denominator);
  const auto is_real = (y == 0) | (is_infinite & !has_angle);
  return {real, Select(is_real, Real(0), circle.im * circle.re / denominator * scale)};
}

}  // namespace jax_linalg::JL_ISA::elementary
