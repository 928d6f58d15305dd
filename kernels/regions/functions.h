// The commonest elementary functions, on packs or scalars, to within two units in the last place.
//
// Vector libraries choose their method of range reduction for a whole vector, so that one lane's
// bits depend on the others. Here no lane affects another. Each polynomial is a Taylor series.
#pragma once

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA::elementary {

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

// Adding this to a number well below it rounds that to an integer, which the lowest bits then hold.
template <class T>
inline constexpr T kRounder = kLowestBitIsOne<T> * T(1.5);

consteval double InverseFactorial(int n) { return n == 0 ? 1 : InverseFactorial(n - 1) / n; }

// 1 / kFirst! + x / (kFirst + kStep)! + …, to kTerms terms.
template <int kFirst, int kStep, int kTerms, class Real>
JL_INLINE Real FactorialSeries(Real x) {
  const Real first(InverseFactorial(kFirst));
  if constexpr (kTerms == 1)
    return first;
  else
    return MulAdd(x, FactorialSeries<kFirst + kStep, kStep, kTerms - 1>(x), first);
}

// log 2 in two parts. The first is so short that its product with any exponent is exact.
template <class T>
inline constexpr T kLog2High = sizeof(T) == 4 ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class T>
inline constexpr T kLog2Low = sizeof(T) == 4 ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;

// eˣ = 2ᵏ (1 + excess), with 2ᵏ in two factors so that each is a normal number.
template <class Real, class T = ScalarOf<Real>>
struct Exponential {
  Real excess, first_factor, second_factor;

  JL_INLINE explicit Exponential(Real x) {
    const T bound = Limits<T>::max_exponent;  // Beyond it, the result is zero or infinite.
    x = Max(Real(-bound), Min(Real(bound), x));
    const Real k = MulAdd(x, Real(1.4426950408889634), Real(kRounder<T>)) - kRounder<T>;
    const Real r = MulAdd(k, Real(-kLog2Low<T>), MulAdd(k, Real(-kLog2High<T>), x));
    excess = MulAdd(r * r, FactorialSeries<2, 1, sizeof(T) == 4 ? 7 : 12>(r), r);
    const Real half = MulAdd(k, Real(0.5), Real(kRounder<T>)) - kRounder<T>;
    first_factor = TwoToThe(half);
    second_factor = TwoToThe(k - half);
  }

  JL_INLINE Real Value() const { return ((excess + 1) * first_factor) * second_factor; }
};

template <class Real>
JL_INLINE Real Exp(Real x) {
  return Exponential<Real>(x).Value();
}

template <class Real>
JL_INLINE Real Expm1(Real x) {
  const Exponential<Real> e(x);
  const Real power = e.first_factor * e.second_factor;
  const Real moderate = Select(x == 0, x, MulAdd(power, e.excess, power - 1));
  return Select(x > 40, e.Value(), moderate);
}

template <class Real>
JL_INLINE Real Tanh(Real x) {
  const Real t = Expm1(Min(Real(40), Abs(x + x)));  // From there on it rounds to one.
  return CopySign(t / (t + 2), x);
}

// log(x) + correction. With x = 2ᵏ (1 + f) and s = f / (2 + f), log(1 + f) = 2 artanh s, which is
// arranged about the exact f (as in Sun's fdlibm).
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real LogPlus(Real x, Real correction) {
  const auto is_huge = x > T(0x1p100);  // Its power of two might have no normal reciprocal.
  const Real scaled = Select(is_huge, x * T(0x1p-10), x);
  const Real power = FloorPowerOfTwo(scaled * T(1.4142135623730951));
  const Real k = ExponentOf(power) + Select(is_huge, Real(10), Real(0));
  const Real f = scaled * InvertPowerOfTwo(power) - 1, s = f / (f + 2), square = s * s;
  Real series = 0;
  JL_UNROLL for (int j = sizeof(T) == 4 ? 4 : 10; j > 0; --j) {
    series = MulAdd(series, square, Real(2.0 / (2 * j + 1)));
  }
  const Real half_square = f * f * T(0.5);
  const Real small =
      MulAdd(s, MulAdd(series, square, half_square), MulAdd(k, Real(kLog2Low<T>), correction));
  const Real finite = MulAdd(k, Real(kLog2High<T>), f - (half_square - small));
  const Real otherwise = Select(x == 0, Real(-kInfinity<T>), Select(x < 0, kNaN<T>, x));
  return Select((x > 0) & (x < kInfinity<T>), finite, otherwise);
}

template <class Real>
JL_INLINE Real Log(Real x) {
  return LogPlus(x, Real(0));
}

template <class Real>
JL_INLINE Real Log1p(Real x) {
  const Real sum = x + 1;
  return Select(sum == 1, x, LogPlus(sum, (x - (sum - 1)) / sum));
}

// Up to here, the products of a count of quarter turns with the leading parts of π/2 are exact.
template <class T>
inline constexpr T kLargestReducedAngle = sizeof(T) == 4 ? 400 : 1e6;

// sin(x + kQuarterTurns π/2) for |x| ≤ kLargestReducedAngle, by Cody and Waite's reduction.
template <int kQuarterTurns, class Real, class T = ScalarOf<Real>>
JL_INLINE Real ShiftedSine(Real x) {
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr T kHalfPi[] = {kSingle ? 0x1.921ep0 : 0x1.921fb544p0,
                           kSingle ? 0x1.b544p-16 : 0x1.0b4611a6p-34,
                           kSingle ? 0x1.0b4612p-34 : 0x1.3198a2e037073p-69};
  const Real biased = MulAdd(x, Real(0.6366197723675814), Real(kRounder<T>));
  const Real k = biased - kRounder<T>;
  // The reduced angle is r + error.
  const Real rough = MulAdd(k, Real(-kHalfPi[0]), x), middle = k * kHalfPi[1];
  const Real finer = rough - middle;
  const Real rest = MulAdd(k, Real(-kHalfPi[2]), (rough - finer) - middle);
  const Real r = finer + rest, error = (finer - r) + rest;

  const Real u = -(r * r);
  const Real sine = r + MulAdd(r * u, FactorialSeries<3, 2, kSingle ? 4 : 8>(u), error);
  const Real cosine = MulAdd(u, FactorialSeries<2, 2, kSingle ? 5 : 8>(u), -(r * error)) + 1;
  const Real quadrant = kQuarterTurns == 0 ? biased : biased + kQuarterTurns;
  const Real value = Select(HasAnyBit(quadrant, 1), cosine, sine);
  const Real result = Select(HasAnyBit(quadrant, 2), -value, value);
  return kQuarterTurns == 0 ? Select(x == 0, x, result) : result;
}

}  // namespace jax_linalg::JL_ISA::elementary
