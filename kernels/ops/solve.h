#pragma once

#include "kernels/algorithms/determinant.h"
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

// a → its determinant; or, with the flag, its phase and the logarithm of its modulus.
template <class Element>
class DetOp {
 public:
  enum Flag { kLogarithm };
  static constexpr Signature kSignature = {.name = "det",
                                           .flags = {"logarithm"},
                                           .inputs = {{"nn"}},
                                           .outputs = {{""}, {"", Holds::kReals, kLogarithm}}};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 4;

  JL_INLINE DetOp(const Call& call, Arena& arena)
      : logarithm_(call.flags[kLogarithm]),
        a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        value_(arena.NewMatrix<Element>(1, 1)),
        log_(arena.NewMatrix<RealOf<Element>>(1, 1)) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.rows, a_.rows); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    const Determinant<Element> determinant(team, a_);
    team.Once([&] {
      value_(0, 0) = logarithm_ ? determinant.Phase() : determinant.Value();
      if (logarithm_) log_(0, 0) = determinant.LogModulus();
    });
    io.Store(0, value_);
    if (logarithm_) io.Store(1, log_);
  }

 private:
  bool logarithm_;
  Matrix<Element> a_, value_;
  Matrix<RealOf<Element>> log_;
};

}  // namespace jax_linalg::JL_ISA
