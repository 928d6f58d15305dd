// Each result is a whole number of eighths of a turn, plus the arcsine or arctangent of a number
// within ±½.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/regions/functions/coefficients.h"
#include "kernels/regions/functions/exact.h"

namespace jax_linalg::JL_ISA::elementary {

// π/4 in two parts. The first is short, so that its product with 3 is exact too.
template <class T>
inline constexpr T kQuarterPiHigh = ByPrecision<T>(0x1.921fb8p-1, 0x1.921fb54442d18p-1);
template <class T>
inline constexpr T kQuarterPiLow = ByPrecision<T>(-0x1.5dde973dcb3b4p-24, 0x1.1a62633145c07p-55);

// Beyond ½, arccos |x| = 2 arcsin √((1 - |x|) / 2).
template <class Real, class T = ScalarOf<Real>>
struct Arcsine {
  MaskOf<Real> is_outer;
  Real t, factor;  // t + t factor is arccos |x| there, and arcsin |x| elsewhere.

  JL_INLINE explicit Arcsine(Real x) : is_outer(Abs(x) > T(0.5)) {
    const Real square = Select(is_outer, MulAdd(Abs(x), Real(-0.5), Real(0.5)), x * x);
    t = Select(is_outer, Sqrt(square * 4), Abs(x));
    factor = square * ArcsineTail(square);
  }

  // eighths π/4 + u + u factor, for u = ±t.
  JL_INLINE Real Angle(Real eighths, Real u) const {
    const Sum<Real> sum = OrderedSum(eighths * kQuarterPiHigh<T>, u);
    return sum.high + MulAdd(u, factor, MulAdd(eighths, Real(kQuarterPiLow<T>), sum.low));
  }
};

template <class Real>
JL_INLINE Real Asin(Real x) {
  const Arcsine<Real> arc(x);
  const Real eighths = Select(arc.is_outer, Real(2), Real(0));
  return FlipSign(arc.Angle(eighths, Select(arc.is_outer, -arc.t, arc.t)), x);
}

template <class Real>
JL_INLINE Real Acos(Real x) {
  const Arcsine<Real> arc(x);
  const Real eighths = Select(arc.is_outer, Select(x < 0, Real(4), Real(0)), Real(2));
  return arc.Angle(eighths, FlipSign(Select(arc.is_outer, arc.t, -arc.t), x));
}

// The angle of (x, y) in the first quadrant is eighths π/4 + arctan t. Near the diagonal it uses
// tan(θ - π/4) = (y - x) / (y + x), whose numerator is exact.
template <class Real, class T = ScalarOf<Real>>
struct Octant {
  Real eighths, t;

  JL_INLINE Octant(Real y, Real x) {
    const auto is_flat = y + y <= x, is_steep = x + x <= y;
    const auto unless = [](auto mask, Real value) { return Select(mask, Real(0), value); };
    eighths = unless(is_flat, 1) + unless(!is_steep, 1);
    t = (unless(is_steep, y) - unless(is_flat, x)) / (unless(is_steep, x) + unless(is_flat, y));
  }

  JL_INLINE Real Angle() const {
    const Real small = MulAdd(t * (t * t), ArctangentTail(t * t), eighths * kQuarterPiLow<T>);
    return MulAdd(eighths, Real(kQuarterPiHigh<T>), t) + small;
  }
};

template <class Real>
JL_INLINE Real Atan(Real x) {
  return FlipSign(Octant<Real>(Abs(x), 1).Angle(), x);
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Atan2(Real y, Real x) {
  Real rise = Abs(y), run = Abs(x);
  // Sums must not overflow, nor differences be flushed to zero.
  const Real size = rise + run;
  const auto is_huge = size > T(0x1p100), is_tiny = size < T(0x1p-100);
  IfAnyLane(is_huge | is_tiny, [&] {
    const Real factor = Select(is_huge, Real(0.25), Select(is_tiny, Real(0x1p30), Real(1)));
    const auto are_infinite = (rise == kInfinity<T>)&(run == kInfinity<T>);
    rise = Select(are_infinite, Real(1), rise * factor);
    run = Select(are_infinite | (size == 0), Real(1), run * factor);
  });
  Octant<Real> octant(rise, run);
  octant.eighths = Select(HasAnyBit(x, kSignBit<T>), 4 - octant.eighths, octant.eighths);
  octant.t = FlipSign(octant.t, x);
  return FlipSign(octant.Angle(), y);
}

}  // namespace jax_linalg::JL_ISA::elementary
