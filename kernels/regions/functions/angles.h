// Takes whole quarter turns out of an angle that is not negative.
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/regions/functions/coefficients.h"
#include "kernels/regions/functions/exact.h"

namespace jax_linalg::JL_ISA::elementary {

template <class T>
inline constexpr T kHalfPi = T(1.5707963267948966);
template <class T>
inline constexpr T kHalfPiSecond = ByPrecision<T>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54);
template <class T>
inline constexpr T kHalfPiThird = ByPrecision<T>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);

// The angle is k π/2 + r + error, where |r| is about π/4 at most. The two lowest bits of `quadrant`
// are those of k.
template <class Real>
struct ReducedAngle {
  Real quadrant, r, error;
};

template <class T>
inline constexpr T kLargestModerateAngle = ByPrecision<T>(0x1p17, 0x1p40);

// By Cody and Waite's method.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE ReducedAngle<Real> ReduceModerate(Real x) {
  const Real quadrant = MulAdd(x, Real(0.6366197723675814), Real(kRounder<T>));
  const Real k = quadrant - kRounder<T>;
  const Sum<Real> middle = ExactProduct(k, Real(-kHalfPiSecond<T>));
  const Sum<Real> rest = OrderedSum(Residual(x, k, Real(kHalfPi<T>)), middle.high);
  return {quadrant, rest.high, rest.low + MulAdd(k, Real(-kHalfPiThird<T>), middle.low)};
}

// The word whose place is in the lowest bits of `marked`. Lanes cannot index a table, so this
// bisects the places from kFirst, of which there are at most kSpan.
template <int kFirst, int kSpan, class Real, int64_t... kWord>
JL_INLINE Real WordAt(Words<kWord...> words, Real marked) {
  constexpr int kHalf = kSpan / 2;
  if constexpr (kSpan == 1) {
    constexpr int64_t kWords[] = {kWord...}, kFound = kWords[kFirst];
    return Real(kFound);
  } else if constexpr (kFirst + kHalf >= sizeof...(kWord)) {
    return WordAt<kFirst, kHalf>(words, marked);
  } else {
    return Select(HasAnyBit(marked, kHalf), WordAt<kFirst + kHalf, kHalf>(words, marked),
                  WordAt<kFirst, kHalf>(words, marked));
  }
}

template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real ModuloFour(Real x) {
  return MulAdd(RoundToEven(x * T(0.25)), Real(-4), x);
}

// The angle of `turns` quarter turns, beside the whole ones that `quadrant` counts.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE ReducedAngle<Real> AngleOfTurns(Real quadrant, Sum<Real> turns) {
  const Sum<Real> angle = ExactProduct(turns.high, Real(kHalfPi<T>));
  const Real error = MulAdd(turns.high, Real(kHalfPiSecond<T>), angle.low);
  return {quadrant, angle.high, MulAdd(turns.low, Real(kHalfPi<T>), error)};
}

inline constexpr float kLargestMiddlingAngle = 0x1p32;

// For single precision, whose moderate angles end early. It multiplies x by the first 100 bits of
// 2/π without a loop. Each sum is exact until the whole turns have cancelled.
template <class Real>
JL_INLINE ReducedAngle<Real> ReduceMiddling(Real x) {
  const Sum<Real> first = ExactProduct(x, Real(0x1.45f306p-1));
  const Sum<Real> second = ExactProduct(x, Real(0x1.b9391p-26));
  const Sum<Real> third = ExactProduct(x, Real(0x1.529fc2p-52));
  const Sum<Real> middle = ExactSum(first.low, second.high);
  const Sum<Real> small = ExactSum(second.low, third.high);
  const Sum<Real> large = ExactSum(ModuloFour(first.high), middle.high);
  const Real whole = RoundSmall(large.high);
  const Sum<Real> fraction = ExactSum(large.high - whole, large.low + middle.low);
  const Sum<Real> turns = ExactSum(fraction.high, small.high);
  const Real least = MulAdd(x, Real(0x1.d5f47ep-78), third.low) + small.low;
  return AngleOfTurns(whole + kRounder<float>, {turns.high, (fraction.low + turns.low) + least});
}

// By Payne and Hanek's method, in the lanes that are `wanted`. It multiplies x by one word of 2/π
// after another, and keeps the fraction of the sum. While that is small enough for a rounding error
// to matter, it has so few digits that it is exact.
template <class Real, class Mask, int64_t... kWord, class T = ScalarOf<Real>>
JL_INLINE ReducedAngle<Real> ReduceLarge(Real x, Mask wanted, Words<kWord...> words) {
  constexpr T kWordStep = 4 * kEpsilon<T>;
  constexpr T kNegligible = kEpsilon<T> * kEpsilon<T> * T(0x1p-16);
  Real weight = Select(wanted, x, Real(0)), place = kRounder<T>, quadrant = kRounder<T>;
  Sum<Real> turns = {0, 0};
  BoundedLoop<Real> loop(sizeof...(kWord));
  loop.Run([&] {
    const auto goes_on = weight > kNegligible;
    if (loop.Ends(goes_on)) return;
    weight = weight * kWordStep;
    const Sum<Real> term = ExactProduct(weight, WordAt<0, 32>(words, place));
    place = place + 1;
    const Sum<Real> partial = ExactSum(turns.high, ModuloFour(term.high));
    const Real first_whole = RoundSmall(partial.high);
    const Sum<Real> sum =
        ExactSum(partial.high - first_whole, (turns.low + partial.low) + ModuloFour(term.low));
    const Real whole = RoundSmall(sum.high);
    quadrant = Select(goes_on, quadrant + (first_whole + whole), quadrant);
    turns = {Select(goes_on, sum.high - whole, turns.high), Select(goes_on, sum.low, turns.low)};
  });
  return AngleOfTurns(quadrant, turns);
}

// For the lanes that are `wanted`, whose angles are finite and not moderate.
template <class Real, class Mask, class T = ScalarOf<Real>>
JL_INLINE ReducedAngle<Real> ReduceBeyondModerate(Real x, Mask wanted) {
  if constexpr (kIsSingle<T>) {
    ReducedAngle<Real> angle = ReduceMiddling(x);
    const auto is_large = wanted & (x > kLargestMiddlingAngle);
    IfAnyLane(is_large, [&] {
      const ReducedAngle<Real> large = ReduceLarge(x, is_large, SingleTwoOverPi());
      angle = {Select(is_large, large.quadrant, angle.quadrant), Select(is_large, large.r, angle.r),
               Select(is_large, large.error, angle.error)};
    });
    return angle;
  } else {
    return ReduceLarge(x, wanted, DoubleTwoOverPi());
  }
}

// f(the reduced |x|), which is a real or a complex number. The moderate angles are in no branch, so
// that a compiler can share their work between the sine and the cosine of one angle.
template <class Real, class Function, class T = ScalarOf<Real>>
JL_INLINE auto OfReducedAngle(Real x, const Function& f) {
  auto result = f(ReduceModerate(Abs(x)));
  // An infinite angle already has its NaN, and would take the longest way to another.
  const auto is_beyond = (Abs(x) > kLargestModerateAngle<T>)&(Abs(x) < kInfinity<T>);
  IfAnyLane(is_beyond, [&] {
    result = Select(is_beyond, f(ReduceBeyondModerate(Abs(x), is_beyond)), result);
  });
  return result;
}

}  // namespace jax_linalg::JL_ISA::elementary
