// What an FFT of a given length works out beforehand.
#pragma once

#include <initializer_list>

#include "kernels/algorithms/roots_of_unity.h"
#include "kernels/algorithms/stockham.h"

namespace jax_linalg::JL_ISA {

inline constexpr int kLongestFft = 1 << 14;
inline constexpr int kLongestFftSide = 256;

// A cached table starts with its plan, in this many bytes.
inline constexpr int kFftPlanBytes = 128;

JL_INLINE bool IsPrime(int n) {
  for (int divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return true;
}

// Those whose butterflies have a constant size.
JL_INLINE bool HasOnlySmallFactors(int n) {
  for (int divisor = 2; divisor <= 13; ++divisor) {
    while (n % divisor == 0) n /= divisor;
  }
  return n == 1;
}

// The least number whose powers are all the nonzero residues of an odd prime.
JL_INLINE int Generator(int prime) {
  for (int candidate = 2;; ++candidate) {
    int order = 1;
    for (int power = candidate; power != 1; power = power * candidate % prime) ++order;
    if (order == prime - 1) return candidate;
  }
}

// How a length is transformed, and where each part of its table of constants lies.
//
// A real signal of even length is transformed as a complex one of half the length. A length with a
// large prime factor becomes a convolution with the chirp cⱼ = exp(-πi j² / n), by Bluestein's
// identity Xₖ = cₖ Σⱼ (xⱼ cⱼ) conj(cₖ₋ⱼ). For a prime n, Rader's is half as long: with j and 1 / k
// as powers of a generator modulo n, Xₖ - x₀ is a cyclic convolution of length n - 1.
struct FftPlan {
  int length;
  bool pairs;   // Whether real points are taken in pairs.
  int points;   // Of the complex transform.
  int outputs;  // How many of its results are needed.
  Radices radices;
  int size;  // Of the passes: `points`, or the convolution's.

  // A long complex transform may be done as a matrix instead; `rows` is zero if not.
  int rows = 0, cols = 0;
  Radices row_radices{1}, column_radices{1};

  JL_INLINE FftPlan(int length, bool real)
      : length(length),
        pairs(real && length % 2 == 0),
        points(pairs ? length / 2 : length),
        outputs(real && !pairs ? length / 2 + 1 : points),
        radices(points),
        size(points) {
    if (!kAnyFftLength || radices.complete()) return;
    if (IsPrime(points) && HasOnlySmallFactors(points - 1)) {
      size = points - 1;
      radices = Radices(size);
      return;
    }
    const int least = points + outputs - 1;
    size = 4 * least;
    for (int odd : {1, 3, 5, 7, 9, 15}) {
      while (odd < least) odd *= 2;
      size = Min(size, odd);
    }
    radices = Radices(size);
  }

  // Finds the matrix whose sides best fill packs of `lanes`, if one fills them well enough.
  JL_INLINE void Fold(int lanes) {
    if (size < 16 * lanes || outputs < points || pairs || convolves()) return;
    const auto cost = [&](int side) {
      const int padded = (side + lanes - 1) / lanes * lanes;
      return 1.0 * padded / side;
    };
    double best = 9;
    for (int side = lanes; side * side <= size; ++side) {
      const int other = size / side;
      if (size % side != 0 || other > kLongestFftSide) continue;
      const Radices first(side), second(other);
      const double total = (first.size() + 1) * cost(other) + (second.size() + 1) * cost(side);
      if (total <= best) {
        best = total;
        rows = side;
        cols = other;
        row_radices = first;
        column_radices = second;
      }
    }
  }

  JL_INLINE bool convolves() const { return kAnyFftLength && size != points; }
  JL_INLINE bool is_raders() const { return kAnyFftLength && size < points; }
  JL_INLINE int work_size() const { return convolves() ? 2 * size : size; }

  // The table starts with the roots for the passes.
  JL_INLINE int pair_roots() const { return size + 1; }
  // Rader's method has the generator's powers here instead, as real parts.
  JL_INLINE int chirp() const { return pair_roots() + (pairs ? points / 2 + 1 : 0); }
  JL_INLINE int chirp_spectrum() const { return chirp() + points; }
  // All real parts and then all imaginary parts of a matrix's twiddles.
  JL_INLINE int twiddles() const {
    return convolves() ? chirp_spectrum() + size : (chirp() + 7) / 8 * 8;
  }
  JL_INLINE int table_size() const { return twiddles() + rows * cols; }
};

// Computes a plan's constants, with angles in `Wide`. Only a convolution needs `work`.
template <class Wide, class Team, class Scalar>
JL_INLINE void FillFftTable(Team team, const FftPlan& plan, Complex<Scalar>* table,
                            Vector<Complex<Scalar>> work) {
  team.ForEach(0, plan.chirp(), [&](int i) {
    const bool for_passes = i < plan.pair_roots();
    table[i] = RootOfUnity<Scalar, Wide>(for_passes ? i : i - plan.pair_roots(),
                                         for_passes ? plan.size : plan.length);
  });
  if (plan.rows > 0) {
    Scalar* parts = &table[plan.twiddles()].re;
    team.ForEachPair(plan.rows, plan.cols, [&](int i, int j) {
      parts[i * plan.cols + j] = table[i * j].re;

      parts[plan.size + i * plan.cols + j] = table[i * j].im;
    });
  }
  if (!plan.convolves()) return;
  const int n = plan.points;
  Complex<Scalar>* chirp = table + plan.chirp();
  const Vector<Complex<Scalar>> spectrum = {table + plan.chirp_spectrum(), plan.size, 1};
  if (plan.is_raders()) {
    team.Once([&] {
      const int generator = Generator(n);
      for (int q = 0, power = 1; q < n; ++q, power = power * generator % n) {
        chirp[q] = Complex<Scalar>(Scalar(power));
        if (q > 0) spectrum[plan.size - q] = RootOfUnity<Scalar, Wide>(power, n);
      }
    });
  } else {
    team.ForEach(0, n,
                 [&](int j) { chirp[j] = RootOfUnity<Scalar, Wide>(j * j % (2 * n), 2 * n); });
    team.ForEach(0, plan.size, [&](int i) {
      const int distance = i < plan.outputs ? i : plan.size - i;
      spectrum[i] = distance < n ? Conj(chirp[distance]) : Complex<Scalar>(0);
    });
  }
  const FftOptions<Scalar> scaled = {.scale = Scalar(1) / Scalar(plan.size)};
  Stockham(team, plan.radices, Roots<Scalar>{table, plan.size + 1, 1}, scaled, spectrum, work);
}

}  // namespace jax_linalg::JL_ISA
