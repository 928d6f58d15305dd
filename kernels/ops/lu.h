#pragma once

#include "kernels/algorithms/lu.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → lu, pivots, permutation. Step k exchanged rows k and pivots[k], and row i of P A is row
// permutation[i] of A.
template <class Element>
class LuOp {
 public:
  static constexpr Signature kSignature = {
      .name = "lu",
      .inputs = {{"mn"}},
      .outputs = {{"mn"}, {"k", Holds::kIndices}, {"m", Holds::kIndices}},
      .accepts = KIsTheLesserOfMAndN,
      .requirement = "there must be min(m, n) pivots"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 8;
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE LuOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        pivots_(arena.NewVector<RealOf<Element>>(call.size('k'))),
        permutation_(arena.NewVector<RealOf<Element>>(call.size('m'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.cols, pivots_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    SetToIndices(team, permutation_);
    Lu(team, a_, [&](int k, RealOf<Element> partner, const auto& exchange) {
      team.Once([&] { pivots_[k] = partner; });
      exchange.Apply(team, AsColumn(permutation_));
    });
    io.Store(0, a_);
    io.StoreIndices(1, pivots_);
    io.StoreIndices(2, permutation_);
  }

 private:
  Matrix<Element> a_;
  Vector<RealOf<Element>> pivots_, permutation_;
};

}  // namespace jax_linalg::JL_ISA
