#pragma once

#include "kernels/algorithms/determinant.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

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
