// Transforms that are one butterfly. With constant sizes, a pack goes from the transposition of its
// operand through the arithmetic to that of its result without leaving the registers.
#pragma once

#include "kernels/algorithms/fft.h"
#include "kernels/ops/fft_axes.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// How many complex points they may have. A real signal has twice as many numbers.
using ShortFftPoints = std::integer_sequence<int, 4, 6, 8, 12, 16>;

// It gives the bits of `FftOver`, for a call with one axis and cached tables.
template <class Real, FftKind kKind, int kPoints>
class ShortFft {
 public:
  static constexpr bool kIsReal = kKind != FftKind::kComplex;
  static constexpr int kLength = kIsReal ? 2 * kPoints : kPoints;

  JL_INLINE ShortFft(const Call& call, bool inverse)
      : inverse_(inverse),
        table_(reinterpret_cast<const Complex<ScalarOf<Real>>*>(
            static_cast<const char*>(call.tables[2]) + kFftPlanBytes)) {}

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    Complex<Real> points[kPoints + kIsReal];
    const Vector<Complex<Real>> x = {points, kPoints + kIsReal, 1};
    const Matrix<Real> signal = {&points[0].re, 1, kLength, kLength, 1};
    const Fft<Team, Real, kPoints> fft(team, FftPlan(kLength, kIsReal), table_, {});
    if constexpr (kKind == FftKind::kRealForward) {
      io.Load(0, signal);
      fft.RealForward(x);
      io.Store(0, AsRow(x));
    } else if constexpr (kKind == FftKind::kRealInverse) {
      io.Load(0, AsRow(x));
      fft.RealInverse(x);
      io.Store(0, signal);
    } else {
      io.Load(0, AsRow(x));
      fft.Transform(x, inverse_);
      io.Store(0, AsRow(x));
    }
  }

 private:
  bool inverse_;
  const Complex<ScalarOf<Real>>* table_;
};

}  // namespace jax_linalg::JL_ISA
