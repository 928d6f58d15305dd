// The sine, cosine and tangent of any angle.
#pragma once

#include "kernels/regions/functions/angles.h"

namespace jax_linalg::JL_ISA::elementary {

// cos + i sin
template <class Real>
JL_INLINE Complex<Real> PointOnCircle(const ReducedAngle<Real>& angle) {
  const Real r = angle.r, square = r * r;
  const Real sine = r + MulAdd(r * square, SineTail(square), angle.error);
  const Real cosine = MulAdd(square, CosineTail(square), -(r * angle.error)) + 1;
  const auto is_odd = HasAnyBit(angle.quadrant, 1);
  // Moves the second bit of a count of quarter turns to the place of the sign.
  constexpr int kDistance = 8 * sizeof(ScalarOf<Real>) - 2;
  const auto quadrant = PatternOf(angle.quadrant);
  return {FlipSign(Select(is_odd, sine, cosine), FromPattern<Real>((quadrant + 1) << kDistance)),
          FlipSign(Select(is_odd, cosine, sine), FromPattern<Real>(quadrant << kDistance))};
}

template <class Real>
JL_INLINE Complex<Real> CosineAndSine(Real x) {
  const Complex<Real> point =
      OfReducedAngle(x, [](const ReducedAngle<Real>& angle) { return PointOnCircle(angle); });
  return {point.re, FlipSign(point.im, x)};
}

template <class Real>
JL_INLINE Real Tan(Real x) {
  const Real of_magnitude = OfReducedAngle(x, [](const ReducedAngle<Real>& angle) {
    const Real r = angle.r, square = r * r;
    const Real tangent =
        r + MulAdd(r * square, TangentTail(square), MulAdd(angle.error, square, angle.error));
    return Select(HasAnyBit(angle.quadrant, 1), -1 / tangent, tangent);
  });
  return FlipSign(of_magnitude, x);
}

}  // namespace jax_linalg::JL_ISA::elementary
