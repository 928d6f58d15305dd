#pragma once

#include "kernels/algorithms/fft.h"
#include "kernels/ops/caches.h"
#include "kernels/ops/fft_axes.h"
#include "kernels/ops/op.h"
#include "kernels/ops/short_fft.h"

namespace jax_linalg::JL_ISA {

// The transforms along one axis of a call. Their constants come with the call on a CPU, which
// caches them. A GPU may not allocate, so each team there computes its own.
template <class Real>
class FftAxis {
 public:
  using Constant = Complex<ScalarOf<Real>>;

  // `axis` is the letter's place in kFftAxes.
  JL_INLINE FftAxis(const Call& call, int axis, Arena& arena)
      : plan_(kComputesTables ? Max(call.size(kFftAxes[axis]), 1) : 1, IsRealFftAxis(call, axis)) {
    if constexpr (kComputesTables) {
      table_ = own_table_ = arena.NewVector<Constant>(plan_.table_size()).data;
    } else if (const char* cached = static_cast<const char*>(call.tables[axis])) {
      __builtin_memcpy(&plan_, cached, sizeof(plan_));
      table_ = reinterpret_cast<const Constant*>(cached + kFftPlanBytes);
    }
  }

  JL_INLINE const FftPlan& plan() const { return plan_; }
  JL_INLINE const Constant* table() const { return table_; }
  JL_INLINE int length() const { return plan_.length; }
  JL_INLINE int work_size() const {
    return plan_.work_size() +
           (plan_.outputs < plan_.points || plan_.length == 1 ? plan_.length : 0);
  }
  // For each point.
  JL_INLINE double Work() const {
    return 2.0 * plan_.radices.size() * plan_.work_size() / length();
  }

  template <class Team>
  JL_INLINE Fft<Team, Real> Prepare(Team team, Vector<Complex<Real>> work) const {
    if constexpr (kComputesTables) FillFftTable<Real>(team, plan_, own_table_, work);
    return {team, plan_, table_, work};
  }

 private:
  static constexpr bool kComputesTables = !kAnyFftLength;

  FftPlan plan_;
  const Constant* table_ = nullptr;
  Constant* own_table_ = nullptr;
};

// Whether there are kernels for the call's lengths, and its operand is of the right kind.
template <bool kRealOperand>
bool AcceptsFft(const Call& call) {
  const bool is_real = call.dtype == Dtype::kF32 || call.dtype == Dtype::kF64;
  bool ok =
      is_real == kRealOperand && (call.size('h') < 0 || call.size('h') == call.size('n') / 2 + 1);
  for (int axis = 0; axis < 3; ++axis) {
    const int n = call.size(kFftAxes[axis]);
    if (n == 0 || n > kLongestFft) return false;
    ok &= n < 0 || kAnyFftLength || Radices(n).complete();
  }
  return ok && Volume(call.size('a'), call.size('b'), call.size('n')) <= kMaxAxisSize;
}
inline constexpr const char* kFftRequirement =
    "the operand must be real only for rfft, a half spectrum must have n / 2 + 1 points, and the "
    "lengths must be served";

struct Traffic {
  size_t read, written;
};

// x → its transform over the last one to three axes, all in scratch.
template <class Real, FftKind kKind>
class FftOver {
 public:
  enum Flag { kInverse };
  static constexpr Signature kSignature = {
      .name = kKind == FftKind::kComplex       ? "fft"
              : kKind == FftKind::kRealForward ? "rfft"
                                               : "irfft",
      .flags = {"inverse", "has_a", "has_b"},
      .axes_of_flag = {"", "a", "b"},
      .inputs = {{kKind == FftKind::kRealInverse ? "abh" : "abn"}},
      .outputs = {{kKind == FftKind::kRealForward ? "abh" : "abn",
                   kKind == FftKind::kRealInverse ? Holds::kReals : Holds::kComplexes}},
      .accepts = AcceptsFft<kKind == FftKind::kRealForward>,
      .requirement = kFftRequirement,
      .takes_tables = true};

  JL_INLINE FftOver(const Call& call, Arena& arena)
      : inverse_(kKind == FftKind::kComplex ? call.flags[kInverse]
                                            : kKind == FftKind::kRealInverse),
        a_(call, 0, arena),
        b_(call, 1, arena),
        n_(call, 2, arena),
        work_(arena.NewVector<Complex<Real>>(
            Max(Max(a_.work_size(), b_.work_size()), n_.work_size()))),
        rows_(arena.NewMatrix<Complex<Real>>(a_.length() * b_.length(),
                                             call.size(kKind == FftKind::kComplex ? 'n' : 'h'))) {}

  // Calls body(make) if the call has a form with constant sizes, which make(call) constructs.
  template <class Body>
  JL_INLINE static void WithShortForm(const Call& call, const Body& body) {
    const auto offer = [&]<class Short>() {
      if (call.size('n') != Short::kLength || call.size('a') * call.size('b') != 1) return;
      body([](const Call& call) { return Short(call, call.flags[kInverse]); });
    };
    [&]<int... kPoints>(std::integer_sequence<int, kPoints...>) {
      (offer.template operator()<ShortFft<Real, kKind, kPoints>>(), ...);
    }(ShortFftPoints());
  }

  // Whether each of `batch` transforms is better spread across the lanes than given one.
  JL_INLINE bool IsLong(int64_t batch, const Caches& caches) const
    requires(kKind == FftKind::kComplex)
  {
    const FftPlan& plan = n_.plan();
    const bool fills_packs = plan.rows % kLanesOf<Real> == 0 && plan.cols % kLanesOf<Real> == 0;
    const bool is_cheap = fills_packs && sizeof(Real) == 64;  // Narrow packs shuffle too much.
    // A pack passes between two buffers, which must share the second level with the operand.
    const size_t room = is_cheap ? caches.l1_bytes : caches.l2_bytes * 2 / 5;
    const bool spills = plan.size * sizeof(Complex<Real>) > room;
    return rows_.rows == 1 && plan.rows > 0 && (spills || 4 * batch < 3 * kLanesOf<Real>);
  }

  JL_INLINE double Work() const {
    return Volume(rows_.rows, n_.length(), 1) * (a_.Work() + b_.Work() + n_.Work());
  }

  JL_INLINE Traffic Streamed() const {
    const size_t part = rows_.rows * sizeof(ScalarOf<Real>);
    const size_t spectrum = 2 * part * rows_.cols, signal = part * n_.length();
    return {kKind == FftKind::kRealForward ? signal : spectrum,
            kKind == FftKind::kRealInverse ? signal : spectrum};
  }

  // What a platform needs to do a long transform in its own way.
  JL_INLINE bool inverse() const { return inverse_; }
  JL_INLINE const FftAxis<Real>& last_axis() const { return n_; }
  JL_INLINE Matrix<Complex<Real>> rows() const { return rows_; }
  JL_INLINE Vector<Complex<Real>> work() const { return work_; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    const Matrix<Real> signals = {reinterpret_cast<Real*>(rows_.data), rows_.rows, n_.length(),
                                  2 * rows_.row_stride, 1};
    if (kKind == FftKind::kRealForward)
      io.Load(0, signals);
    else
      io.Load(0, rows_);
    if (kKind == FftKind::kRealInverse) TransformColumns(team);
    const Fft<Team, Real> fft = n_.Prepare(team, work_);
    for (int i = 0; i < rows_.rows; ++i) {
      if constexpr (kKind == FftKind::kComplex) fft.Transform(rows_.Row(i), inverse_);
      if constexpr (kKind == FftKind::kRealForward) fft.RealForward(rows_.Row(i));
      if constexpr (kKind == FftKind::kRealInverse) fft.RealInverse(rows_.Row(i));
    }
    if (kKind != FftKind::kRealInverse) TransformColumns(team);
    if (kKind == FftKind::kRealInverse)
      io.Store(0, signals);
    else
      io.Store(0, rows_);
  }

 private:
  template <class Team>
  JL_INLINE void TransformColumns(Team team) const {
    for (int step = 1; step < rows_.rows;) {
      const FftAxis<Real> axis = step < b_.length() ? b_ : a_;
      const Fft<Team, Real> fft = axis.Prepare(team, work_);
      const int span = step * axis.length();
      for (int slab = 0; slab < rows_.rows; slab += span) {
        for (int i = slab; i < slab + step; ++i) {
          for (int j = 0; j < rows_.cols; ++j)
            fft.Transform({&rows_(i, j), axis.length(), step * rows_.row_stride}, inverse_);
        }
      }
      step = span;
    }
  }

  bool inverse_;
  FftAxis<Real> a_, b_, n_;
  Vector<Complex<Real>> work_;
  Matrix<Complex<Real>> rows_;
};

// x → the transforms of its columns, each of which counts as one of the batch.
template <class Real>
class FftOfColumns {
 public:
  enum Flag { kInverse };
  static constexpr Signature kSignature = {.name = "fft_columns",
                                           .flags = {"inverse"},
                                           .inputs = {{"nz"}},
                                           .outputs = {{"nz"}},
                                           .accepts = AcceptsFft<false>,
                                           .requirement = kFftRequirement,
                                           .takes_tables = true};

  JL_INLINE FftOfColumns(const Call& call, Arena& arena)
      : inverse_(call.flags[kInverse]),
        n_(call, 2, arena),
        x_(arena.NewMatrix<Complex<Real>>(1, n_.length()).Row(0)),
        work_(arena.NewVector<Complex<Real>>(n_.work_size())) {}

  JL_INLINE double Work() const { return x_.size * n_.Work(); }
  JL_INLINE Traffic Streamed() const { return {}; }  // A column is not one range of memory.

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.LoadColumn(0, x_);
    n_.Prepare(team, work_).Transform(x_, inverse_);
    io.StoreColumn(0, x_);
  }

 private:
  bool inverse_;
  FftAxis<Real> n_;
  Vector<Complex<Real>> x_, work_;
};

template <class Element>
using FftOp = FftOver<RealOf<Element>, FftKind::kComplex>;
template <class Element>
using RfftOp = FftOver<RealOf<Element>, FftKind::kRealForward>;
template <class Element>
using IrfftOp = FftOver<RealOf<Element>, FftKind::kRealInverse>;
template <class Element>
using FftColumnsOp = FftOfColumns<RealOf<Element>>;

// The table of the `_fft` module.
using Transforms = OpList<FftOp, RfftOp, IrfftOp, FftColumnsOp>;

}  // namespace jax_linalg::JL_ISA
