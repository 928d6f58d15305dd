#pragma once

#include "kernels/algorithms/schur.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

template <class Element>
JL_INLINE SchurWork<Element> NewSchurWork(int n, Arena& arena) {
  return {arena.NewVector<Element>(n - 1), arena.NewVector<Element>(n),
          arena.NewVector<RealOf<Element>>(n)};
}

// a → t, [z].
template <class Element>
class SchurOp {
 public:
  enum Flag { kComputeVectors };
  static constexpr Signature kSignature = {
      .name = "schur",
      .flags = {"compute_vectors"},
      .inputs = {{"nn"}},
      .outputs = {{"nn"}, {"nn", Holds::kValues, kComputeVectors}}};
  static constexpr bool kIterative = true;
  static constexpr bool kTakesWorkspace = true;

  JL_INLINE SchurOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        z_(arena.NewColumns<Element>(call.flags[kComputeVectors] ? a_.rows : 0, a_.cols)),
        work_(NewSchurWork<Element>(a_.rows, arena)) {}

  JL_INLINE double Work() const { return 4 * Volume(a_.rows, a_.rows, a_.rows + z_.rows + 40); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Schur(team, a_, z_, work_);
    io.Store(0, a_);
    if (z_.rows > 0) io.Store(1, z_);
  }

 private:
  Matrix<Element> a_, z_;
  SchurWork<Element> work_;
};

}  // namespace jax_linalg::JL_ISA
