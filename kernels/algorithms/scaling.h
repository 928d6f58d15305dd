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

// The root with a real part that is not negative. On the cut, the imaginary part is positive.
template <class Real>
JL_INLINE Complex<Real> PrincipalRoot(Complex<Real> x) {
  const Complex<Real> half = x * Real(0.5);
  const Real major = Sqrt(Hypot(half.re, half.im) + Abs(half.re));
  const Real minor = Select(major == 0, Real(0), half.im / major);
  return Select(x.re < 0, Complex<Real>(Abs(minor), TimesSignOf(major, x.im)),
                Complex<Real>(major, minor));
}

// Divides many numbers by one, with multiplications only. The reciprocal is kept in two factors,
// because that of a huge number is not a normal number.
template <class Element>
class Divisor {
 public:
  Divisor() = default;

  JL_INLINE explicit Divisor(Element y) : down_(Scale(AbsMax(y)).down) {
    const Element scaled = y * down_;
    if constexpr (kIsComplex<Element>) {
      const auto square = AddSquare(scaled, 0);
      reciprocal_ = Select(square == kInfinity<Element>, Element(0), Conj(scaled) / square);
    } else {
      reciprocal_ = 1 / scaled;
    }
  }

  JL_INLINE friend Element operator/(Element x, const Divisor& y) {
    return (x * y.down_) * y.reciprocal_;
  }

 private:
  RealOf<Element> down_;
  Element reciprocal_;
};

// One quotient. Unlike with a `Divisor`, c / c is exactly one for real c, so that elimination can
// end in an exact zero. The complex form is Smith's.
template <class Element>
JL_INLINE Element Divide(Element x, Element y) {
  if constexpr (kIsComplex<Element>) {
    const auto down = Scale(AbsMax(y)).down;
    x = x * down, y = y * down;
    const auto turn = Abs(y.im) > Abs(y.re);  // Multiply both by -i.
    x = Select(turn, Element(x.im, -x.re), x), y = Select(turn, Element(y.im, -y.re), y);
    const auto ratio = y.im / y.re;
    return Element(MulAdd(x.im, ratio, x.re), MulSub(x.re, ratio, x.im)) /
           MulAdd(y.im, ratio, y.re);
  } else {
    return x / y;
  }
}

}  // namespace jax_linalg::JL_ISA
