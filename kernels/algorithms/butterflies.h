// Forward discrete Fourier transforms of a few points, in place.
#pragma once

#include "kernels/algorithms/matrix.h"

namespace jax_linalg::JL_ISA {

// exp(∓2πi j / size) for j in [0, size], which all lanes share.
template <class Real>
using Roots = Vector<const Complex<ScalarOf<Real>>>;

template <class Real>
JL_INLINE Complex<Real> Broadcast(Complex<ScalarOf<Real>> x) {
  return {x.re, x.im};
}

template <class Real>
JL_INLINE Complex<Real> TimesMinusI(Complex<Real> x) {
  return {x.im, -x.re};
}

template <int kRadix, class Real>
JL_INLINE void PowerOfTwoButterfly(Complex<Real> (&x)[kRadix]) {
  if constexpr (kRadix > 1) {
    // cos(π j / 8)
    constexpr double kCosines[] = {1, 0.92387953251128675613, 0.70710678118654752440,
                                   0.38268343236508977173};
    constexpr int kHalf = kRadix / 2;
    Complex<Real> even[kHalf], odd[kHalf];
    JL_UNROLL for (int q = 0; q < kHalf; ++q) {
      even[q] = x[2 * q];
      odd[q] = x[2 * q + 1];
    }
    PowerOfTwoButterfly(even);
    PowerOfTwoButterfly(odd);
    JL_UNROLL for (int p = 0; p < kHalf; ++p) {
      const int sixteenths = p * 16 / kRadix, j = sixteenths % 4;
      Complex<Real> y = sixteenths < 4 ? odd[p] : TimesMinusI(odd[p]);
      if (j > 0) {
        // Taking the cosine out would save a multiplication, but could overflow before the result.
        const Real cosine = ScalarOf<Real>(kCosines[j]), sine = ScalarOf<Real>(kCosines[4 - j]);
        y = {MulAdd(sine, y.im, cosine * y.re), MulAdd(cosine, y.im, -(sine * y.re))};
      }
      x[p] = even[p] + y;
      x[p + kHalf] = even[p] - y;
    }
  }
}

// An odd radix of at most kMost, whose loops unroll if it is a constant. Points q and radix - q
// share their products with the forward `roots`. With `kRealInput`, imaginary parts are not used.
template <bool kRealInput, int kMost, class Real>
JL_INLINE void OddButterfly(int radix, Roots<Real> roots, Complex<Real> (&points)[kMost]) {
  using Point = std::conditional_t<kRealInput, Real, Complex<Real>>;
  const auto point = [&](int q) -> Point {
    if constexpr (kRealInput)
      return points[q].re;
    else
      return points[q];
  };
  const int half = radix / 2;
  Point sums[kMost / 2], differences[kMost / 2];
  const Point first = point(0);
  Point total = first;
  for (int q = 0; q < half; ++q) {
    const Point x = point(q + 1), y = point(radix - 1 - q);
    sums[q] = x + y;
    differences[q] = x - y;
    total = total + sums[q];
  }
  points[0] = Complex<Real>(total);

  // Several outputs at once, whose chains of multiply-adds overlap. The last group may repeat some.
  constexpr int kGroup = Min(kMost / 2, kRealInput ? 4 : 3);
  for (int next = 1; next <= half; next += kGroup) {
    const int start = Min(next, half + 1 - kGroup);
    Point even[kGroup], odd[kGroup];
    int power[kGroup];
    JL_UNROLL for (int g = 0; g < kGroup; ++g) {
      power[g] = start + g;
      even[g] = MulAdd(Real(roots[power[g]].re), sums[0], first);
      odd[g] = Real(roots[power[g]].im) * differences[0];
    }
    for (int q = 1; q < half; ++q) {
      JL_UNROLL for (int g = 0; g < kGroup; ++g) {
        power[g] += power[g] + start + g < radix ? start + g : start + g - radix;
        even[g] = MulAdd(Real(roots[power[g]].re), sums[q], even[g]);
        odd[g] = MulAdd(Real(roots[power[g]].im), differences[q], odd[g]);
      }
    }
    JL_UNROLL for (int g = 0; g < kGroup; ++g) {
      const Complex<Real> x(even[g]), y = TimesMinusI(Complex<Real>(odd[g]));
      points[start + g] = x - y;
      points[radix - start - g] = x + y;
    }
  }
}

// An even radix whose odd part is a prime. The two are coprime, so that no twiddles come between
// their butterflies (Good and Thomas; Van Loan, §4.1).
template <int kRadix, class Real>
JL_INLINE void EvenButterfly(Roots<Real> roots, Complex<Real> (&x)[kRadix]) {
  constexpr int kTwos = kRadix & -kRadix, kOdd = kRadix / kTwos;
  if constexpr (kOdd == 1) {
    PowerOfTwoButterfly(x);
  } else {
    Complex<Real> grid[kOdd][kTwos];
    JL_UNROLL for (int j = 0; j < kTwos; ++j) {
      Complex<Real> column[kOdd];
      JL_UNROLL for (int i = 0; i < kOdd; ++i) column[i] = x[(i * kTwos + j * kOdd) % kRadix];
      OddButterfly</*kRealInput=*/false>(kOdd, {roots.data, kOdd, roots.stride * kTwos}, column);
      JL_UNROLL for (int i = 0; i < kOdd; ++i) grid[i][j] = column[i];
    }
    JL_UNROLL for (int i = 0; i < kOdd; ++i) PowerOfTwoButterfly(grid[i]);
    JL_UNROLL for (int p = 0; p < kRadix; ++p) x[p] = grid[p % kOdd][p % kTwos];
  }
}

}  // namespace jax_linalg::JL_ISA
