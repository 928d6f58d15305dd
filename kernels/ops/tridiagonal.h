#pragma once

#include "kernels/algorithms/tridiagonal.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → a with T and the reflectors in one triangle, d, e, taus.
template <class Element>
class TridiagonalOp {
 public:
  enum Flag { kLower };
  static constexpr Signature kSignature = {
      .name = "tridiagonal",
      .flags = {"lower"},
      .inputs = {{"nn"}},
      .outputs = {{"nn"}, {"n", Holds::kReals}, {"l", Holds::kReals}, {"l"}},
      .accepts = LIsOneLessThanN,
      .requirement = "e and taus must have n - 1 entries"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;

  JL_INLINE TridiagonalOp(const Call& call, Arena& arena)
      : lower_(call.flags[kLower]),
        a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        work_(arena.NewMatrix<Element>(2, a_.rows)),
        d_(arena.NewVector<RealOf<Element>>(a_.rows)),
        e_(arena.NewVector<RealOf<Element>>(call.size('l'))),
        taus_(arena.NewVector<Element>(e_.size)) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows + 40) / 2; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    MakeDiagonalReal(team, a_);
    // LAPACK reduces an upper triangle from its last column, which is this same method reversed.
    const auto oriented = [&](auto view) { return lower_ ? view : view.Reversed(); };
    Tridiagonalise(team, oriented(a_), oriented(d_), oriented(e_), oriented(taus_), work_);
    io.Store(0, a_);
    io.Store(1, AsRow(d_));
    io.Store(2, AsRow(e_));
    io.Store(3, AsRow(taus_));
  }

 private:
  bool lower_;
  Matrix<Element> a_, work_;
  Vector<RealOf<Element>> d_, e_;
  Vector<Element> taus_;
};

}  // namespace jax_linalg::JL_ISA
