// The determinant, as the signed product of the pivots of LU.
#pragma once

#include "kernels/algorithms/exponential.h"
#include "kernels/algorithms/lu.h"

namespace jax_linalg::JL_ISA {

// log x for x in [1, 4), by the series for 2 artanh((x - 1) / (x + 1)) about a power of two.
template <class Real>
JL_INLINE Real LogNearOne(Real x, Real twos) {
  const Real nearest = FloorPowerOfTwo(x * Real(1.4142135623730951));
  const Real s = (x - nearest) / (x + nearest);
  Real series = 0;
  JL_UNROLL for (int j = sizeof(ScalarOf<Real>) == 4 ? 4 : 10; j >= 0; --j) series =
      MulAdd(series, s * s, Real(2.0 / (2 * j + 1)));
  return MulAdd(twos + ExponentOf(nearest), Real(0.6931471805599453094), s * series);
}

// Held as a fraction and a power of two, so that no partial product overflows or underflows.
template <class Element>
class Determinant {
 public:
  using Real = RealOf<Element>;

  // Destroys A.
  template <class Team>
  JL_INLINE Determinant(Team team, Matrix<Element> a) {
    Lu(team, a, [&](int k, Real partner, const auto&) {
      fraction_ = Select(partner == k, fraction_, -fraction_);
    });
    for (int k = 0; k < a.rows; ++k) {
      fraction_ = fraction_ * Normalised(a(k, k));
      if (k % 4 == 3) fraction_ = Normalised(fraction_);  // A subnormal pivot stays small.
    }
    fraction_ = Normalised(fraction_);
  }

  JL_INLINE Element Value() const { return TimesTwoToThe(fraction_, exponent_); }

  // Zero for a singular matrix.
  JL_INLINE Element Phase() const {
    if constexpr (kIsComplex<Element>)
      return Select(IsZero(fraction_), Element(0), fraction_ / Modulus());
    else
      return Select(Abs(fraction_) > 0, CopySign(Real(1), fraction_), Abs(fraction_));
  }

  JL_INLINE Real LogModulus() const {
    const Real modulus = Modulus();
    const Real finite =
        Select(modulus == 0, Real(-kInfinity<Real>), LogNearOne(modulus, exponent_));
    return Select(modulus == kInfinity<Real>, modulus, finite);
  }

 private:
  JL_INLINE Real Modulus() const {
    return kIsComplex<Element> ? Sqrt(AddSquare(fraction_, 0)) : Abs1(fraction_);
  }

  JL_INLINE Element Normalised(Element x) {
    const Scale scale(AbsMax(x));
    exponent_ = exponent_ + ExponentOf(scale.up);
    return x * scale.down;
  }

  Element fraction_ = Element(1);
  Real exponent_ = 0;
};

}  // namespace jax_linalg::JL_ISA
