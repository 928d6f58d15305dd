#pragma once

#include "kernels/algorithms/qr.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → [q], r, [permutation]. The shape of r says whether the factorisation is thin or full.
template <class Element>
class QrOp {
 public:
  enum Flag { kComputeQ, kPivoting };
  static constexpr Signature kSignature = {
      .name = "qr",
      .flags = {"compute_q", "pivoting"},
      .inputs = {{"mn"}},
      .outputs = {{"mk", Holds::kValues, kComputeQ}, {"kn"}, {"n", Holds::kIndices, kPivoting}},
      .accepts =
          [](const Call& call) {
            return KIsTheLesserOfMAndN(call) || call.size('k') == call.size('m');
          },
      .requirement = "r must have m or min(m, n) rows"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 4;
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE QrOp(const Call& call, Arena& arena)
      : compute_q_(call.flags[kComputeQ]),
        pivoting_(call.flags[kPivoting]),
        a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        taus_(arena.NewVector<Element>(Min(a_.rows, a_.cols))),
        permutation_(arena.NewVector<RealOf<Element>>(a_.cols)),
        norms_(arena.NewVector<RealOf<Element>>(permutation_.size)),
        q_(arena.NewMatrix<Element>(compute_q_ ? a_.rows : 0, call.size('k'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.cols + q_.cols, taus_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    if (pivoting_) {
      PivotedQr(team, a_, taus_, permutation_, norms_);
      io.StoreIndices(2, permutation_);
    } else {
      Qr(team, a_, taus_);
    }
    if (compute_q_) {
      FormQ(team, a_, taus_, q_);
      io.Store(0, q_);
    }
    const Matrix<Element> r = a_.Block(0, 0, q_.cols, a_.cols);
    ZeroBelowDiagonal(team, r);
    io.Store(1, r);
  }

 private:
  bool compute_q_, pivoting_;
  Matrix<Element> a_;
  Vector<Element> taus_;
  Vector<RealOf<Element>> permutation_, norms_;
  Matrix<Element> q_;  // Last, or a flag would move the others, and so out of a GPU's registers.
};

// a → r and the reflectors, taus.
template <class Element>
class GeqrfOp {
 public:
  static constexpr Signature kSignature = {.name = "geqrf",
                                           .inputs = {{"mn"}},
                                           .outputs = {{"mn"}, {"k"}},
                                           .accepts = KIsTheLesserOfMAndN,
                                           .requirement = "there must be min(m, n) taus"};

  JL_INLINE GeqrfOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        taus_(arena.NewVector<Element>(call.size('k'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.cols, taus_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Qr(team, a_, taus_);
    io.Store(0, a_);
    io.Store(1, AsRow(taus_));
  }

 private:
  Matrix<Element> a_;
  Vector<Element> taus_;
};

}  // namespace jax_linalg::JL_ISA
