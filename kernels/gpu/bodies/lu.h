#pragma once

#include "kernels/gpu/bodies/elimination.h"
#include "kernels/gpu/bodies/second_body.h"
#include "kernels/ops/lu.h"

namespace jax_linalg::gpu {

// `LuOp`, with a row for each thread.
template <class Element>
class LuInRegistersOp {
 public:
  static constexpr Signature kSignature = Restricted(
      Renamed(LuOp<Element>::kSignature, "lu_in_registers"),
      [](const Call& call) {
        return KIsTheLesserOfMAndN(call) &&
               Max(call.size('m'), call.size('n')) <= kMostRowsInRegisters;
      },
      "there must be min(m, n) pivots, and no side longer than 32");

  JL_INLINE LuInRegistersOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        pivots_(arena.NewVector<RealOf<Element>>(call.size('k'))),
        permutation_(arena.NewVector<RealOf<Element>>(call.size('m'))) {}

  double Work() const { return Volume(a_.rows, a_.cols, pivots_.size); }
  int TeamThreads() const { return TeamFor(a_); }

  template <class Io>
  JL_DEVICE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    const RowFate fate = LuInRegisters(team, a_);
    team.ForEach(0, a_.rows, [&](int i) {
      if (i < pivots_.size) pivots_[i] = fate.partner;
      permutation_[fate.place] = i;
    });
    io.Store(0, a_);
    io.StoreIndices(1, pivots_);
    io.StoreIndices(2, permutation_);
  }

 private:
  Matrix<Element> a_;
  Vector<RealOf<Element>> pivots_, permutation_;
};

}  // namespace jax_linalg::gpu
