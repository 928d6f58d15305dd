#pragma once

#include "kernels/algorithms/expm.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → exp(a).
template <class Element>
class ExpmOp {
 public:
  static constexpr Signature kSignature = {.name = "expm", .inputs = {{"nn"}}, .outputs = {{"nn"}}};

  JL_INLINE ExpmOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))) {
    const int n = a_.rows;
    const auto square = [&] { return arena.NewMatrix<Element>(n, n); };
    work_ = {{square(), square(), arena.NewMatrix<Element>(kTaylorStep<Element> > 3 ? n : 0, n)},
             square(),
             square(),
             arena.NewVector<Element>(n)};
  }

  JL_INLINE double Work() const { return 5 * Volume(a_.rows, a_.rows, a_.rows + 4); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    io.Store(0, Expm(team, a_, work_));
  }

 private:
  Matrix<Element> a_;
  ExpmWork<Element> work_;
};

}  // namespace jax_linalg::JL_ISA
