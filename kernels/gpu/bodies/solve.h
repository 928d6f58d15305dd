#pragma once

#include "kernels/gpu/bodies/elimination.h"
#include "kernels/gpu/bodies/second_body.h"
#include "kernels/ops/solve.h"

namespace jax_linalg::gpu {

// `SolveOp` for a general matrix, with a row for each thread.
template <class Element>
class SolveInRegistersOp {
 public:
  using First = SolveOp<Element>;
  static constexpr Signature kSignature = Restricted(
      Renamed(First::kSignature, "solve_in_registers"),
      [](const Call& call) {
        return !call.flags[First::kPositiveDefinite] && call.size('n') <= kMostRowsInRegisters;
      },
      "the matrix must be general, and of order 32 at most");

  JL_INLINE SolveInRegistersOp(const Call& call, Arena& arena)
      : has_b_(call.flags[First::kHasB]),
        a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        b_(arena.NewMatrix<Element>(a_.rows, call.size('q'))) {}

  double Work() const { return Volume(a_.rows, a_.rows, a_.rows + b_.cols); }
  int TeamThreads() const { return TeamFor(a_); }

  template <class Io>
  JL_DEVICE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    if (has_b_)
      io.Load(1, b_);
    else
      SetIdentity(team, b_);
    PermuteRows(team, LuInRegisters(team, a_), b_);
    if (4 * b_.cols <= team.size()) {
      for (int j = 0; j < b_.cols; ++j) SubstituteInRegisters(team, a_, b_.Column(j));
    } else {  // There are enough columns for each thread to take its own.
      TriangularSolve(team, a_, b_, /*lower=*/true, /*unit_diagonal=*/true);
      TriangularSolve(team, a_, b_, /*lower=*/false, /*unit_diagonal=*/false);
    }
    io.Store(0, b_);
  }

 private:
  bool has_b_;
  Matrix<Element> a_, b_;
};

}  // namespace jax_linalg::gpu
