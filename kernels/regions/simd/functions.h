// The commonest elementary functions, on packs, to within two units in the last place.
//
// Vector libraries choose their method of range reduction for a whole vector, so that one lane's
// bits depend on the others. Here no lane affects another. Each polynomial is a Taylor series.
#pragma once

#include "kernels/algorithms/complex.h"
#include "kernels/cpu/simd/pack.h"

namespace jax_linalg::JL_ISA {

// The nearest integer, with ties to even.
template <class T>
JL_INLINE Pack<T> RoundToEven(Pack<T> x) {
  const Pack<T> rounded = (Abs(x) + kLowestBitIsOne<T>)-kLowestBitIsOne<T>;
  // The sign comes last. Clang 19 miscompiles a choice between x and CopySign(…, x) for AVX-512.
  return CopySign(Select(Abs(x) < kLowestBitIsOne<T>, rounded, Abs(x)), x);
}

template <class T>
JL_INLINE Pack<T> Floor(Pack<T> x) {
  const Pack<T> nearest = RoundToEven(x);
  return Select(nearest > x, nearest - 1, nearest);
}

// Adding this to a number well below it rounds that to an integer, which the lowest bits then hold.
template <class T>
inline constexpr T kRounder = kLowestBitIsOne<T> * T(1.5);

consteval double InverseFactorial(int n) { return n == 0 ? 1 : InverseFactorial(n - 1) / n; }

// 1 / kFirst! + x / (kFirst + kStep)! + …, to kTerms terms.
template <int kFirst, int kStep, int kTerms, class T>
JL_INLINE Pack<T> FactorialSeries(Pack<T> x) {
  const Pack<T> first = InverseFactorial(kFirst);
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
template <class T>
struct Exponential {
  Pack<T> excess, first_factor, second_factor;

  JL_INLINE explicit Exponential(Pack<T> x) {
    const T bound = Limits<T>::max_exponent;  // Beyond it, the result is zero or infinite.
    x = Max(Pack<T>(-bound), Min(Pack<T>(bound), x));
    const Pack<T> k = MulAdd(x, Pack<T>(1.4426950408889634), Pack<T>(kRounder<T>)) - kRounder<T>;
    const Pack<T> r = MulAdd(k, Pack<T>(-kLog2Low<T>), MulAdd(k, Pack<T>(-kLog2High<T>), x));
    excess = MulAdd(r * r, FactorialSeries<2, 1, sizeof(T) == 4 ? 7 : 12>(r), r);
    const Pack<T> half = MulAdd(k, Pack<T>(0.5), Pack<T>(kRounder<T>)) - kRounder<T>;
    first_factor = TwoToThe(half);
    second_factor = TwoToThe(k - half);
  }

  JL_INLINE Pack<T> Value() const { return ((excess + 1) * first_factor) * second_factor; }
};

template <class T>
JL_INLINE Pack<T> Exp(Pack<T> x) {
  return Exponential<T>(x).Value();
}

template <class T>
JL_INLINE Pack<T> Expm1(Pack<T> x) {
  const Exponential<T> e(x);
  const Pack<T> power = e.first_factor * e.second_factor;
  const Pack<T> moderate = Select(x == 0, x, MulAdd(power, e.excess, power - 1));
  return Select(x > 40, e.Value(), moderate);
}

template <class T>
JL_INLINE Pack<T> Tanh(Pack<T> x) {
  const Pack<T> t = Expm1(Min(Pack<T>(40), Abs(x + x)));  // From there on it rounds to one.
  return CopySign(t / (t + 2), x);
}

// log(x) + correction. With x = 2ᵏ (1 + f) and s = f / (2 + f), log(1 + f) = 2 artanh s, which is
// arranged about the exact f (as in Sun's fdlibm).
template <class T>
JL_INLINE Pack<T> LogPlus(Pack<T> x, Pack<T> correction) {
  const auto is_huge = x > 0x1p100;  // Its power of two might have no normal reciprocal.
  const Pack<T> scaled = Select(is_huge, x * T(0x1p-10), x);
  const Pack<T> power = FloorPowerOfTwo(scaled * T(1.4142135623730951));
  const Pack<T> k = ExponentOf(power) + Select(is_huge, Pack<T>(10), Pack<T>(0));
  const Pack<T> f = scaled * InvertPowerOfTwo(power) - 1, s = f / (f + 2), square = s * s;
  Pack<T> series = 0;
  JL_UNROLL for (int j = sizeof(T) == 4 ? 4 : 10; j > 0; --j) {
    series = MulAdd(series, square, Pack<T>(2.0 / (2 * j + 1)));
  }
  const Pack<T> half_square = f * f * T(0.5);
  const Pack<T> small =
      MulAdd(s, MulAdd(series, square, half_square), MulAdd(k, Pack<T>(kLog2Low<T>), correction));
  const Pack<T> finite = MulAdd(k, Pack<T>(kLog2High<T>), f - (half_square - small));
  const Pack<T> otherwise = Select(x == 0, Pack<T>(-kInfinity<T>), Select(x < 0, kNaN<T>, x));
  return Select((x > 0) & (x < kInfinity<T>), finite, otherwise);
}

template <class T>
JL_INLINE Pack<T> Log(Pack<T> x) {
  return LogPlus(x, Pack<T>(0));
}

template <class T>
JL_INLINE Pack<T> Log1p(Pack<T> x) {
  const Pack<T> sum = x + 1;
  return Select(sum == 1, x, LogPlus(sum, (x - (sum - 1)) / sum));
}

// Up to here, the products of a count of quarter turns with the leading parts of π/2 are exact.
template <class T>
inline constexpr T kLargestReducedAngle = sizeof(T) == 4 ? 400 : 1e6;

// sin(x + kQuarterTurns π/2) for |x| ≤ kLargestReducedAngle, by Cody and Waite's reduction.
template <int kQuarterTurns, class T>
JL_INLINE Pack<T> ShiftedSine(Pack<T> x) {
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr T kHalfPi[] = {kSingle ? 0x1.921ep0 : 0x1.921fb544p0,
                           kSingle ? 0x1.b544p-16 : 0x1.0b4611a6p-34,
                           kSingle ? 0x1.0b4612p-34 : 0x1.3198a2e037073p-69};
  const Pack<T> biased = MulAdd(x, Pack<T>(0.6366197723675814), Pack<T>(kRounder<T>));
  const Pack<T> k = biased - kRounder<T>;
  // The reduced angle is r + error.
  const Pack<T> rough = MulAdd(k, Pack<T>(-kHalfPi[0]), x), middle = k * kHalfPi[1];
  const Pack<T> finer = rough - middle;
  const Pack<T> rest = MulAdd(k, Pack<T>(-kHalfPi[2]), (rough - finer) - middle);
  const Pack<T> r = finer + rest, error = (finer - r) + rest;

  const Pack<T> u = -(r * r);
  const Pack<T> sine = r + MulAdd(r * u, FactorialSeries<3, 2, kSingle ? 4 : 8>(u), error);
  const Pack<T> cosine = MulAdd(u, FactorialSeries<2, 2, kSingle ? 5 : 8>(u), -(r * error)) + 1;
  const auto quadrant = (typename Pack<T>::Bits)biased.lanes + kQuarterTurns;
  const Pack<T> value = Select(PackMask<T>{(quadrant & 1) != 0}, cosine, sine);
  const Pack<T> result = Select(PackMask<T>{(quadrant & 2) != 0}, -value, value);
  return kQuarterTurns == 0 ? Select(x == 0, x, result) : result;
}

}  // namespace jax_linalg::JL_ISA
