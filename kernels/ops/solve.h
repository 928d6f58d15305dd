#pragma once

#include "kernels/algorithms/solve.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a, [b] → a⁻¹ b, where b is the identity if it is absent.
template <class Element>
class SolveOp {
 public:
  enum Flag { kPositiveDefinite, kHasB };
  static constexpr Signature kSignature = {.name = "solve",
                                           .flags = {"positive_definite", "has_b", "b_is_matrix"},
                                           .axes_of_flag = {"", "", "q"},
                                           .inputs = {{"nn"}, {"nq", Holds::kValues, kHasB}},
                                           .outputs = {{"nq"}}};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquareOrOneColumn;

  JL_INLINE SolveOp(const Call& call, Arena& arena)
      : positive_definite_(call.flags[kPositiveDefinite]),
        has_b_(call.flags[kHasB]),
        a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        b_(arena.NewMatrix<Element>(a_.rows, call.size('q'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows + b_.cols); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_, positive_definite_ ? Part::kLower : Part::kAll);
    if (has_b_)
      io.Load(1, b_);
    else
      SetIdentity(team, b_);
    if (positive_definite_)
      SolvePositiveDefinite(team, a_, b_);
    else
      Solve(team, a_, b_);
    io.Store(0, b_);
  }

 private:
  bool positive_definite_, has_b_;
  Matrix<Element> a_, b_;
};

}  // namespace jax_linalg::JL_ISA
