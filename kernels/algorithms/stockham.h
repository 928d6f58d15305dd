// The mixed-radix FFT in Stockham's self-sorting form (Van Loan, Computational Frameworks for the
// Fast Fourier Transform, §1.7 and §2.3).
#pragma once

#include <utility>

#include "kernels/algorithms/butterflies.h"
#include "kernels/algorithms/team.h"

namespace jax_linalg::JL_ISA {

inline constexpr int kLargestRadix = JL_LARGEST_RADIX;
inline constexpr bool kAnyFftLength = kLargestRadix > 7;
inline constexpr int kMostTwos = kAnyFftLength ? 4 : 3;  // In one radix.

// The radices whose butterflies are compiled with a constant size.
using WiredRadices =
    std::conditional_t<kAnyFftLength,
                       std::integer_sequence<int, 8, 4, 16, 5, 3, 2, 6, 10, 12, 7, 11, 13>,
                       std::integer_sequence<int, 2, 3, 4, 5, 7, 8>>;

// The radices of the passes for a length below 2¹⁷.
class Radices {
 public:
  JL_INLINE explicit Radices(int n) {
    // Sixteen streams that lie far apart would overflow a set of the cache.
    const int most = n <= 128 ? kMostTwos : 3;
    int twos = __builtin_ctz(n);
    n >>= twos;

    // Threes and fives take twos along, if that spares a pass.
    while (kAnyFftLength && twos > 0) {
      const int spare = (twos - 1) % most + 1;
      if (SharesOfTwos(n) < spare) break;
      const int odd = n % 5 == 0 && (spare == 1 || n % 3 != 0) ? 5 : 3,
                taken = odd == 3 && spare > 1 ? 2 : 1;
      Add(odd << taken);
      n /= odd;
      twos -= taken;
    }

    // The other twos go into as few passes as can hold them, and evenly.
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
  // How many twos the radices 12 and 10 could hold.
  JL_INLINE static int SharesOfTwos(int n) {
    int shares = 0;
    for (; n % 3 == 0; n /= 3) shares += 2;
    for (; n % 5 == 0; n /= 5) ++shares;
    return shares;
  }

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

// A pointer that advances by one addition. A compiler would rather keep every multiple of the step,
// for which it has no registers, and preparing them costs a short pass more than its arithmetic.
template <class Element>
class Walker {
 public:
  JL_INLINE Walker(Element* start, Stride step) : at_(start), step_(step) { JL_HIDE(at_); }
  JL_INLINE Element& operator*() const { return *at_; }
  JL_INLINE Walker& operator++() {
    at_ += step_;
    JL_HIDE(at_);
    return *this;
  }

 private:
  Element* at_;
  Stride step_;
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

  const auto butterfly = [&](int k, int j, bool twiddled, bool scaled) {
    Complex<Real> points[kMost];
    Walker in(&x[k * radix * count + j], in_step);
    Walker twiddle(twiddles.data, k * count * twiddles.stride);
    points[0] = *in;
    for (int q = 1; q < radix; ++q) {
      points[q] = *++in;
      if (twiddled) points[q] = points[q] * Broadcast<Real>(*++twiddle);
    }

    if constexpr (kMost % 2 == 0) {
      EvenButterfly(radix_roots, points);
    } else if (kMost > 7 && halved && k == 0) {
      OddButterfly</*kRealInput=*/(kMost > 7)>(radix, radix_roots, points);
    } else {
      OddButterfly</*kRealInput=*/false>(radix, radix_roots, points);
    }

    const auto result = [&](int p) { return scaled ? points[p] * Real(options.scale) : points[p]; };
    y[k * count + j] = result(0);
    Walker out(&y[k * count + j] + out_start, onward);
    for (int p = 1; p < radix; ++p) {
      if (halved && 2 * p > radix)
        y[(done * (radix - p) - k) * count + j] = Conj(result(p));
      else
        *++out = result(p);
    }
  };

  const int end = halved ? (done + 1) / 2 : done;
  if constexpr (!Team::kIsSolo || (kMost > 7 && kMost % 2 == 1)) {
    team.ForEachPair(end, count, [&](int k, int j) { butterfly(k, j, k > 0, scaled); });
  } else {
    // A branch inside a butterfly would hold all of its points in registers, or spill them.
    const auto all = [&](bool scaled) {
      team.ForEachPair(1, count, [&](int, int j) { butterfly(0, j, false, scaled); });
      team.ForEachPair(end - 1, count, [&](int k, int j) { butterfly(k + 1, j, true, scaled); });
    };
    scaled ? all(true) : all(false);
  }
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
    const auto run_if_wanted = [&](auto wired) {
      if (radix == wired) run(wired);
      return radix == wired;
    };
    const auto run_any = [&]<int... kRadices>(std::integer_sequence<int, kRadices...>) {
      return (run_if_wanted(Constant<kRadices>()) || ...);
    };
    if (!run_any(WiredRadices())) {
      if constexpr (kAnyFftLength) run(Constant<kLargestRadix>());
    }
    done *= radix;
    from = to;
  }
}

}  // namespace jax_linalg::JL_ISA
