#pragma once

#include "kernels/algorithms/elementwise.h"
#include "kernels/algorithms/triangular_solve.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a, b → op(a)⁻¹ b or b op(a)⁻¹.
template <class Element>
class TriangularSolveOp {
 public:
  enum Flag { kLeftSide, kLower, kTranspose, kConjugate, kUnitDiagonal };
  static constexpr Signature kSignature = {
      .name = "triangular_solve",
      .flags = {"left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"},
      .inputs = {{"nn"}, {"pq"}},
      .outputs = {{"pq"}},
      .accepts =
          [](const Call& call) {
            return call.size('n') == call.size(call.flags[kLeftSide] ? 'p' : 'q');
          },
      .requirement = "b must match a on the side that is solved for"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquareOrOneColumn;
  static constexpr bool kMayGoOneByOne = true;

  JL_INLINE TriangularSolveOp(const Call& call, Arena& arena)
      : flags_(call.flags),
        a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        b_(arena.NewMatrix<Element>(call.size('p'), call.size('q'))) {}

  JL_INLINE double Work() const { return Volume(b_.rows, b_.cols, a_.rows) / 2; }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_, flags_[kLower] ? Part::kLower : Part::kUpper);
    io.Load(1, b_);
    // X A = B is Aᵀ Xᵀ = Bᵀ, and conj(A) X = B is A conj(X) = conj(B).
    const bool transposed = flags_[kTranspose] == flags_[kLeftSide];
    if (flags_[kConjugate]) ConjugateInPlace(team, b_);
    TriangularSolve(team, transposed ? a_.Transposed() : a_,
                    flags_[kLeftSide] ? b_ : b_.Transposed(), flags_[kLower] != transposed,
                    flags_[kUnitDiagonal]);
    if (flags_[kConjugate]) ConjugateInPlace(team, b_);
    io.Store(0, b_);
  }

 private:
  const bool* flags_;
  Matrix<Element> a_, b_;
};

}  // namespace jax_linalg::JL_ISA
