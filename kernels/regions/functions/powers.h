// Powers and cube roots, with C's special cases.
#pragma once

#include "kernels/regions/functions/logarithms.h"

namespace jax_linalg::JL_ISA::elementary {

// log x, with enough extra digits for exp(y log x). With t = f / (1 + ½ f), log(1 + f) is
// t + t³ / 12 + …. The rounding errors of the second term matter only where y is large.
template <class Real, class Mask, class T = ScalarOf<Real>>
JL_INLINE Sum<Real> LongLog(Real x, Mask is_amplified) {
  const Decomposed<Real> parts = Decomposed<Real>::Of(x);
  const Real f = parts.fraction - 1, half = f * T(0.5), inverse = 1 / (half + 1);
  const Real t = f * inverse, t_error = Residual(f - t, t, half) * inverse;
  const Real square = t * t, cube = t * square, beyond = square * ArtanhSecondTail(square);
  const Real twelfth = T(1) / 12, factor = twelfth + beyond, tail = cube * factor;

  const Real slope = MulAdd(square, MulAdd(square, Real(0.0625), Real(0.25)), Real(1));
  Real low = MulAdd(t_error, slope, parts.exponent * kLog2Low<T>);
  IfAnyLane(is_amplified, [&] {
    constexpr T kRestOfTwelfth = ByPrecision<T>(-2.4835268656412761e-9, 4.625929269271486e-18);
    const Real cube_error = MulAdd(ExactProduct(t, t).low, t, ExactProduct(t, square).low);
    const Real factor_error = OrderedSum(twelfth, beyond).low + kRestOfTwelfth;
    const Real error =
        MulAdd(cube_error, factor, MulAdd(cube, factor_error, ExactProduct(cube, factor).low));
    low = Select(is_amplified, low + error, low);
  });
  const Sum<Real> leading = OrderedSum(parts.exponent * kLog2High<T>, t);
  const Sum<Real> sum = OrderedSum(leading.high, tail);
  return {sum.high, (leading.low + low) + sum.low};
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Pow(Real x, Real y) {
  constexpr T kBound = kLargestLogarithm<T>;
  const Sum<Real> log = LongLog(Abs(x), Abs(y) > 16);
  const Sum<Real> product = ExactProduct(y, log.high);
  Real high = product.high, low = MulAdd(y, log.low, product.low);

  Real sign = 1;
  const auto is_in_range = (Abs(high) < kBound) & (Abs(low) < 1);
  IfAnyLane(!(is_in_range & (x > 0)), [&] {
    const auto is_one = (y == 0) | ((Abs(x) == 1) & ((x > 0) | (y == y)));
    high = Select(is_one, Real(0), Clamp(high, -kBound, kBound));
    low = Select(is_in_range, low, Real(0));

    const Real half = y * T(0.5);
    const auto is_whole = RoundToEven(y) == y;
    const auto is_odd = is_whole & (RoundToEven(half) != half);
    const auto has_no_value = (x < 0) & (Abs(log.high) < kInfinity<T>)&!is_whole;
    sign = FlipSign(Select(has_no_value, Real(kNaN<T>), Real(1)), Select(is_odd, x, Real(0)));
  });
  return ExpInRange(high, low) * sign;
}

// With |x| = 8ᵏ w, Newton's method refines 1 / ∛w, which takes no division, and then ∛w.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Cbrt(Real x) {
  const auto [exponent, fraction] = Decomposed<Real>::Of(Abs(x));
  const Real third = T(1) / 3;
  const Real k = RoundSmall(exponent * third), twos = MulAdd(k, Real(-3), exponent);  // -1, 0 or 1
  const Real w = fraction * TwoToThe(twos);
  // The parabola passes through 1 / ∛2^twos.
  Real inverse = RoughInverseCubeRoot(fraction) *
                 Polynomial(twos, T(1), T(-0.23311026195538672), T(0.02681078793948645));
  if constexpr (!kIsSingle<T>)
    inverse = MulAdd(inverse * third, MulSub(w * inverse, inverse * inverse, Real(1)), inverse);
  const Real square = inverse * inverse, root = w * square;
  const Real refined = MulAdd(Residual(w, root * root, root), square * third, root);
  return FlipSign(Select(twos == twos, refined * TwoToThe(k), Abs(x) * 2), x);  // Or 0, ∞ or NaN.
}

}  // namespace jax_linalg::JL_ISA::elementary
