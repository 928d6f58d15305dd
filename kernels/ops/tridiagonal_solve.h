#pragma once

#include "kernels/algorithms/tridiagonal_solve.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// dl, d, du, b → x. A singular matrix gives NaN, unless it is to be perturbed.
template <class Element>
class TridiagonalSolveOp {
 public:
  enum Flag { kPerturbSingular };
  static constexpr Signature kSignature = {.name = "tridiagonal_solve",
                                           .flags = {"perturb_singular"},
                                           .inputs = {{"n"}, {"n"}, {"n"}, {"nq"}},
                                           .outputs = {{"nq"}}};

  JL_INLINE TridiagonalSolveOp(const Call& call, Arena& arena)
      : perturb_singular_(call.flags[kPerturbSingular]),
        b_(arena.NewMatrix<Element>(call.size('n'), call.size('q'))),
        a_{arena.NewVector<Element>(b_.rows), arena.NewVector<Element>(b_.rows),
           arena.NewVector<Element>(b_.rows)} {}

  JL_INLINE double Work() const { return Volume(b_.rows, b_.cols + 8, 8); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, AsRow(a_.below));
    io.Load(1, AsRow(a_.diagonal));
    io.Load(2, AsRow(a_.above));
    io.Load(3, b_);
    if (perturb_singular_)
      PerturbedTridiagonalSolve(team, a_, b_);
    else
      Invalidate(team, b_, TridiagonalSolve(team, a_, b_));
    io.Store(0, b_);
  }

 private:
  bool perturb_singular_;
  Matrix<Element> b_;
  Tridiagonal<Element> a_;
};

}  // namespace jax_linalg::JL_ISA
