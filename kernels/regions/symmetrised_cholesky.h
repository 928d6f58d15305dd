#pragma once

#include "kernels/algorithms/cholesky.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → the factor l of (a + aᴴ) / 2, as jnp.linalg.cholesky gives it: if that is not positive
// definite, the lower triangle is NaN and the upper one still zero.
template <class Element>
class SymmetrisedCholeskyOp {
 public:
  static constexpr Signature kSignature = {
      .name = "symmetrised_cholesky", .inputs = {{"nn"}}, .outputs = {{"nn"}}};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;

  JL_INLINE SymmetrisedCholeskyOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows) / 6; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    team.ForEach(0, a_.rows, [&](int i) {
      for (int j = 0; j <= i; ++j) a_(i, j) = (a_(i, j) + Conj(a_(j, i))) * RealOf<Element>(0.5);
    });
    Invalidate(team, a_, Cholesky(team, a_));
    ZeroBelowDiagonal(team, a_.Transposed());
    io.Store(0, a_);
  }

 private:
  Matrix<Element> a_;
};

}  // namespace jax_linalg::JL_ISA
