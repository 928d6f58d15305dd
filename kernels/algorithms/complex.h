// Complex numbers over any `Real`, and the vocabulary that lets one algorithm serve both kinds.
// An `Element` is a `Real` or a `Complex<Real>`.
#pragma once

#include "kernels/algorithms/real.h"

namespace jax_linalg::JL_ISA {

template <class Real>
struct Complex {
  using Scalar = ScalarOf<Real>;
  static constexpr int kLanes = kLanesOf<Real>;

  Real re, im;

  Complex() = default;
  Complex(const Complex&) = default;
  // Part by part: a copy of bytes can keep a scalar out of registers.
  JL_INLINE Complex& operator=(const Complex& x) {
    re = x.re;
    im = x.im;
    return *this;
  }
  JL_INLINE Complex(Real re, Real im) : re(re), im(im) {}
  JL_INLINE explicit Complex(Real re) : re(re), im(0) {}

  JL_INLINE friend Complex operator-(Complex x) { return {-x.re, -x.im}; }
  JL_INLINE friend Complex operator+(Complex x, Complex y) { return {x.re + y.re, x.im + y.im}; }
  JL_INLINE friend Complex operator-(Complex x, Complex y) { return {x.re - y.re, x.im - y.im}; }
  JL_INLINE friend Complex operator*(Complex x, Real y) { return {x.re * y, x.im * y}; }
  JL_INLINE friend Complex operator*(Real x, Complex y) { return y * x; }
  JL_INLINE friend Complex operator/(Complex x, Real y) { return {x.re / y, x.im / y}; }
  JL_INLINE friend Complex operator*(Complex x, Complex y) {
    return {MulAdd(x.re, y.re, -(x.im * y.im)), MulAdd(x.re, y.im, x.im * y.re)};
  }
  JL_INLINE friend Complex MulAdd(Complex x, Complex y, Complex z) {
    return {MulAdd(-x.im, y.im, MulAdd(x.re, y.re, z.re)),
            MulAdd(x.im, y.re, MulAdd(x.re, y.im, z.im))};
  }
  JL_INLINE friend Complex MulAdd(Real x, Complex y, Complex z) {
    return {MulAdd(x, y.re, z.re), MulAdd(x, y.im, z.im)};
  }
};

template <class Element>
inline constexpr bool kIsComplex = !RealNumber<Element>;

template <RealNumber Real>
JL_INLINE Real Re(Real x) {
  return x;
}
template <class Real>
JL_INLINE Real Re(Complex<Real> x) {
  return x.re;
}

template <class Element>
using RealOf = decltype(Re(Element()));
template <class Element>
using MaskOf = decltype(RealOf<Element>() < RealOf<Element>());

template <class Element>
JL_INLINE RealOf<Element> Im(Element x) {
  if constexpr (kIsComplex<Element>)
    return x.im;
  else
    return 0;
}

template <class Element>
JL_INLINE Element Conj(Element x) {
  if constexpr (kIsComplex<Element>)
    return {x.re, -x.im};
  else
    return x;
}

template <class Element>
JL_INLINE Element NotANumber() {
  if constexpr (kIsComplex<Element>)
    return {kNaN<Element>, kNaN<Element>};
  else
    return kNaN<Element>;
}

template <class Mask, class Real>
JL_INLINE Complex<Real> Select(Mask mask, Complex<Real> if_true, Complex<Real> if_false) {
  return {Select(mask, if_true.re, if_false.re), Select(mask, if_true.im, if_false.im)};
}

template <class Element>
JL_INLINE void SwapWhere(MaskOf<Element> mask, Element& x, Element& y) {
  const Element old_x = x;
  x = Select(mask, y, x);
  y = Select(mask, old_x, y);
}

// z - x y.
template <class Factor, class Element>
JL_INLINE Element MulSub(Factor x, Element y, Element z) {
  return MulAdd(-x, y, z);
}

// |re| + |im|, by which LAPACK ranks pivots.
template <class Element>
JL_INLINE RealOf<Element> Abs1(Element x) {
  if constexpr (kIsComplex<Element>)
    return Abs(x.re) + Abs(x.im);
  else
    return Abs(x);
}

// max(|re|, |im|), which cannot overflow.
template <class Element>
JL_INLINE RealOf<Element> AbsMax(Element x) {
  if constexpr (kIsComplex<Element>)
    return Max(Abs(x.re), Abs(x.im));
  else
    return Abs(x);
}

// |x|² + sum. The caller scales x first.
template <class Element>
JL_INLINE RealOf<Element> AddSquare(Element x, RealOf<Element> sum) {
  if constexpr (kIsComplex<Element>)
    return MulAdd(x.im, x.im, MulAdd(x.re, x.re, sum));
  else
    return MulAdd(x, x, sum);
}

// Clang would make a test of bits from Abs(x) == 0, and so miss a subnormal x that counts as zero.
template <class Element>
JL_INLINE MaskOf<Element> IsZero(Element x) {
  if constexpr (kIsComplex<Element>)
    return Abs1(x) == 0;
  else
    return x == 0;
}

// x, negated if `sign` is negative. Unlike `CopySign`, it takes both zeros as positive.
template <class Real>
JL_INLINE Real TimesSignOf(Real x, Real sign) {
  return Select(sign < 0, -x, x);
}

}  // namespace jax_linalg::JL_ISA
