// The exponential of a real or complex number, in each lane.
#pragma once

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

// 1 / j! for j up to 18.
struct InverseFactorials {
  double of[19] = {1};

  constexpr InverseFactorials() {
    double factorial = 1;
    for (int j = 1; j < 19; ++j) {
      factorial *= j;
      of[j] = 1 / factorial;
    }
  }
};

// For |x| far below 1 / ε.
template <class Real>
JL_INLINE Real NearestInteger(Real x) {
  constexpr auto kNoFraction = 3 * kLowestBitIsOne<ScalarOf<Real>> / 2;
  return (x + kNoFraction) - kNoFraction;
}

// x 2ᵉ in two steps, since the power alone may be out of range when the product is not.
template <class Element, class Real>
JL_INLINE Element TimesTwoToThe(Element x, Real exponent) {
  constexpr auto kMost = Limits<Real>::max_exponent - 2;
  const Real first = Min(Max(exponent, Real(-kMost)), Real(kMost));
  return x * TwoToThe(first) * TwoToThe(Min(Max(exponent - first, Real(-kMost)), Real(kMost)));
}

// exp x = 2ᵏ iᵐ exp r, where r = x - k ln 2 - m πi / 2 is small enough for Taylor's series. The
// constants come in short pieces whose multiples are exact (Cody and Waite), for imaginary parts
// up to 2¹² in single precision and 2²⁴ in double.
template <class Element>
JL_INLINE Element Exp(Element x) {
  using Real = RealOf<Element>;
  constexpr bool kSingle = sizeof(ScalarOf<Real>) == 4;
  const Real re = Min(Max(Re(x), Real(-1500)), Real(1500));
  const Real twos = NearestInteger(re * Real(1.4426950408889634));
  Element rest(MulSub(twos, Real(kSingle ? 0x1.0bfbe8e7bcd5ep-15 : 0x1.f473de6af278fp-30),
                      MulSub(twos, Real(kSingle ? 0x1.62ep-1 : 0x1.62e42fep-1), re)));
  Element phase(1);
  if constexpr (kIsComplex<Element>) {
    const Real quarters = NearestInteger(x.im * Real(0.6366197723675814));
    rest.im = MulSub(quarters, Real(kSingle ? 0x1.922p+0 : 0x1.921fb54p+0), x.im);
    rest.im = MulSub(quarters, Real(kSingle ? -0x1.2aep-18 : 0x1.10b4612p-30), rest.im);
    rest.im =
        MulSub(quarters, Real(kSingle ? -0x1.de973dcb3b39ap-31 : -0x1.676733ae8fe48p-60), rest.im);
    const Real m = quarters - 4 * NearestInteger(quarters * Real(0.25));  // From -2 to 2.
    phase = {1 - Abs(m), m * (2 - Abs(m))};
  }
  constexpr InverseFactorials kTerms;
  Element series(0);
  JL_UNROLL for (int j = kSingle ? 10 : 18; j >= 0; --j) {
    series = MulAdd(series, rest, Element(Real(kTerms.of[j])));
  }
  return TimesTwoToThe(series * phase, twos);
}

}  // namespace jax_linalg::JL_ISA
