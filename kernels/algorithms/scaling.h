// Arithmetic that neither overflows nor underflows on the way to a representable result.
#pragma once

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

// Exact factors that take numbers of a given magnitude to about one and back.
template <class Real>
struct Scale {
  Real up, down;

  JL_INLINE explicit Scale(Real magnitude)
      : up(Min(Max(FloorPowerOfTwo(magnitude), Real(kTiny<Real>)), Real(1 / kTiny<Real>))),
        down(InvertPowerOfTwo(up)) {}
};

// √(x² + y²)
template <class Real>
JL_INLINE Real Hypot(Real x, Real y) {
  const Scale scale(Max(Abs(x), Abs(y)));
  return Sqrt(AddSquare(Complex<Real>(x, y) * scale.down, 0)) * scale.up;
}

// An exact factor that moves a number away from either end of the range, and is one elsewhere. Any
// x whose quotient by that number is representable can take the same factor.
template <class Real>
JL_INLINE Real AwayFromEnds(Real magnitude) {
  return Select(magnitude > Real(0x1p64), Real(0x1p-32),
                Select(magnitude < Real(0x1p-64), Real(0x1p32), Real(1)));
}

// The root with a real part that is not negative. On the cut, the imaginary part is positive.
template <class Real>
JL_INLINE Complex<Real> PrincipalRoot(Complex<Real> x) {
  const Real factor = AwayFromEnds(AbsMax(x));
  const Complex<Real> half = x * (factor * factor * Real(0.5));
  const Real major = Sqrt(Hypot(half.re, half.im) + Abs(half.re));
  const Real minor = Select(major == 0, Real(0), half.im / major);
  const Complex<Real> root = Select(x.re < 0, Complex<Real>(Abs(minor), TimesSignOf(major, x.im)),
                                    Complex<Real>(major, minor));
  return root * InvertPowerOfTwo(factor);
}

// Divides many numbers by one, with multiplications only. The reciprocal is kept in two factors,
// because that of a huge number is not a normal number.
template <class Element>
class Divisor {
 public:
  Divisor() = default;

  JL_INLINE explicit Divisor(Element y) : factor_(AwayFromEnds(AbsMax(y))) {
    if constexpr (kIsComplex<Element>) {
      const auto down = Scale(AbsMax(y)).down;
      const Element scaled = y * down;
      const auto square = AddSquare(scaled, 0);
      reciprocal_ = Select(square == kInfinity<Element>, Element(0), Conj(scaled) / square) *
                    (down * InvertPowerOfTwo(factor_));
    } else {
      reciprocal_ = 1 / (y * factor_);
    }
  }

  JL_INLINE friend Element operator/(Element x, const Divisor& y) {
    return (x * y.factor_) * y.reciprocal_;
  }

 private:
  RealOf<Element> factor_;
  Element reciprocal_;
};

// One quotient. Unlike with a `Divisor`, c / c is exactly one for real c, so that elimination can
// end in an exact zero. The complex form is Smith's, but divides first so that no sum overflows.
template <class Element>
JL_INLINE Element Divide(Element x, Element y) {
  if constexpr (kIsComplex<Element>) {
    const auto factor = AwayFromEnds(AbsMax(y));
    const auto turn = Abs(y.im) > Abs(y.re);  // Multiply both by -i.
    x = Select(turn, Element(x.im, -x.re), x) * factor;
    y = Select(turn, Element(y.im, -y.re), y) * factor;
    const auto ratio = y.im / y.re;
    x = x / MulAdd(y.im, ratio, y.re);
    return {MulAdd(x.im, ratio, x.re), MulSub(x.re, ratio, x.im)};
  } else {
    return x / y;
  }
}

}  // namespace jax_linalg::JL_ISA
