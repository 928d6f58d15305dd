#pragma once

#include "kernels/algorithms/cholesky.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → l. Reads the lower triangle. A matrix that is not positive definite gives NaN.
template <class Element>
class CholeskyOp {
 public:
  static constexpr Signature kSignature = {
      .name = "cholesky", .inputs = {{"nn"}}, .outputs = {{"nn"}}};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 8;
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE CholeskyOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows) / 6; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_, Part::kLower);
    const auto failed = Cholesky(team, a_);
    ZeroBelowDiagonal(team, a_.Transposed());
    Invalidate(team, a_, failed);
    io.Store(0, a_);
  }

 private:
  Matrix<Element> a_;
};

}  // namespace jax_linalg::JL_ISA
