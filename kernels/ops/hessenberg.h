#pragma once

#include "kernels/algorithms/hessenberg.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → h and the reflectors, taus.
template <class Element>
class HessenbergOp {
 public:
  static constexpr Signature kSignature = {.name = "hessenberg",
                                           .inputs = {{"nn"}},
                                           .outputs = {{"nn"}, {"l"}},
                                           .accepts = LIsOneLessThanN,
                                           .requirement = "there must be n - 1 taus"};
  static constexpr bool kTakesWorkspace = true;

  JL_INLINE HessenbergOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        taus_(arena.NewVector<Element>(call.size('l'))),
        work_(arena.NewVector<Element>(a_.rows)) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows + 20); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Hessenberg(team, a_, taus_, work_);
    io.Store(0, a_);
    io.Store(1, AsRow(taus_));
  }

 private:
  Matrix<Element> a_;
  Vector<Element> taus_, work_;
};

}  // namespace jax_linalg::JL_ISA
