// The mixed-radix FFT in Stockham's self-sorting form (Van Loan, Computational Frameworks for the
// Fast Fourier Transform, §1.7 and §2.3).
#pragma once

#include "kernels/algorithms/butterflies.h"
#include "kernels/algorithms/team.h"

namespace jax_linalg::JL_ISA {

// Beyond this prime, Bluestein's method is cheaper. GPUs leave both to the vendors' libraries.
#if defined(JL_GPU)
inline constexpr int kLargestRadix = 7, kMostTwos = 3;
#else
inline constexpr int kLargestRadix = 61, kMostTwos = 4;
#endif
inline constexpr bool kAnyFftLength = kLargestRadix > 7;

// The radices of the passes for a length below 2¹⁷.
class Radices {
 public:
  JL_INLINE explicit Radices(int n) {
    // The twos go into as few passes as can hold them, and evenly.
    const int twos = __builtin_ctz(n);
    // Sixteen streams that lie far apart would overflow a set of the cache.
    const int most = n <= 128 ? kMostTwos : 3;
    n >>= twos;
    for (int left = twos, passes = (twos + most - 1) / most; passes > 0; --passes) {
      Add(1 << left / passes);
      left -= left / passes;
    }
    for (int prime = 3; prime <= kLargestRadix && n > 1; prime += 2) {
      for (; n % prime == 0; n /= prime) Add(prime);
    }
    complete_ = n == 1;
  }

  JL_INLINE bool complete() const { return complete_; }  // Whether no prime factor is too large.
  JL_INLINE int size() const { return size_; }
  JL_INLINE int operator[](int pass) const { return static_cast<int>(digits_ >> 6 * pass & 63); }

 private:
  JL_INLINE void Add(int radix) { digits_ |= static_cast<uint64_t>(radix) << 6 * size_++; }

  uint64_t digits_ = 0;  // Not an array, which a GPU could not keep in registers.
  int size_ = 0;
  bool complete_;
};

template <class Real>
struct FftOptions {
  bool inverse = false;
  ScalarOf<Real> scale = 1;
  // For a forward transform of odd length: the input is real, so the upper half of the spectrum is
  // neither computed nor kept, in any pass.
  bool real_input = false;
};

// Makes `count` transforms of length `done * radix` in y, from `count * radix` of length `done` in
// x. Point k of transform j lies at k count + j. Only the first pass may work in place.
template <int kMost, class Team, class Real>
JL_INLINE void StockhamPass(Team team, int radix, int done, int count, Roots<Real> roots,
                            FftOptions<Real> options, Vector<Complex<Real>> x,
                            Vector<Complex<Real>> y) {
  const Roots<Real> twiddles = options.inverse ? roots.Reversed() : roots;
  const Roots<Real> radix_roots = {roots.data, radix, roots.stride * done * count};
  const Stride in_step = x.stride * count, out_step = y.stride * count * done;
  const bool halved = kMost % 2 == 1 && options.real_input, scaled = options.scale != 1;
  // An inverse butterfly is a forward one with its outputs after the first in reverse.
  const Stride out_start = options.inverse ? radix * out_step : 0,
               onward = options.inverse ? -out_step : out_step;

  team.ForEachPair(halved ? (done + 1) / 2 : done, count, [&](int k, int j) {
    const Complex<Real>* in = &x[k * radix * count + j];
    Complex<Real>* out = &y[k * count + j];
    Complex<Real> points[kMost];
    for (int q = 0; q < radix; ++q) points[q] = in[q * in_step];
    if (k > 0) {
      const Stride twiddle_step = k * count * twiddles.stride;
      for (int q = 1; q < radix; ++q)
        points[q] = points[q] * Broadcast<Real>(twiddles.data[q * twiddle_step]);
    }

    if constexpr (kMost % 2 == 0) {
      PowerOfTwoButterfly(points);
    } else if (kMost > 7 && halved && k == 0) {
      OddButterfly</*kRealInput=*/(kMost > 7)>(radix, radix_roots, points);
    } else {
      OddButterfly</*kRealInput=*/false>(radix, radix_roots, points);
    }

    if (scaled) {
      for (int p = 0; p < radix; ++p) points[p] = points[p] * Real(options.scale);
    }
    out[0] = points[0];
    for (int p = 1; p < radix; ++p) {
      if (halved && 2 * p > radix)
        y[(done * (radix - p) - k) * count + j] = Conj(points[p]);
      else
        out[out_start + p * onward] = points[p];
    }
  });
}

// Transforms x in place. `work` is as long.
template <class Team, class Real>
JL_ROUTINE void Stockham(Team team, const Radices& radices, const Roots<Real>& roots,
                         const FftOptions<Real>& options, const Vector<Complex<Real>>& x,
                         const Vector<Complex<Real>>& work) {
  Vector<Complex<Real>> from = x;
  for (int pass = 0, done = 1, count = x.size; pass < radices.size(); ++pass) {
    const int radix = radices[pass], remaining = radices.size() - 1 - pass;
    const Vector<Complex<Real>> to = remaining % 2 == 0 ? x : work;
    FftOptions<Real> own = options;
    if (remaining > 0) own.scale = 1;
    const auto run = [&]<int kRadix>(Constant<kRadix>) {
      const int constant_if_small = kRadix > 16 ? radix : kRadix;
      count /= constant_if_small;
      StockhamPass<kRadix>(team, constant_if_small, done, count, roots, own, from, to);
    };
    switch (radix) {
      case 2:
        run(Constant<2>());
        break;
      case 3:
        run(Constant<3>());
        break;
      case 4:
        run(Constant<4>());
        break;
      case 5:
        run(Constant<5>());
        break;
      case 7:
        run(Constant<7>());
        break;
      case 8:
        run(Constant<8>());
        break;
      case 16:
        if constexpr (kMostTwos == 4) run(Constant<16>());
        break;
      default:
        if constexpr (kAnyFftLength) run(Constant<kLargestRadix>());
    }
    done *= radix, from = to;
  }
}

}  // namespace jax_linalg::JL_ISA
