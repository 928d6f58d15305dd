#pragma once

#include "kernels/algorithms/cholesky_update.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// z, r → the upper triangular factor of Rᴴ R ± zᴴ z, or NaN if there is none.
template <class Element>
class CholeskyUpdateOp {
 public:
  enum Flag { kDowndate };
  static constexpr Signature kSignature = {
      .name = "cholesky_update",
      .flags = {"downdate"},
      .inputs = {{"on"}, {"nn"}},
      .outputs = {{"nn"}},
      .accepts = [](const Call& call) { return call.size('o') == 1; },
      .requirement = "z must be one row"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;

  JL_INLINE CholeskyUpdateOp(const Call& call, Arena& arena)
      : downdate_(call.flags[kDowndate]),
        z_(arena.NewVector<Element>(call.size('n'))),
        r_(arena.NewMatrix<Element>(z_.size, z_.size)) {}

  JL_INLINE double Work() const { return Volume(z_.size, z_.size + 20, 2); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, AsRow(z_));
    io.Load(1, r_, Part::kUpper);
    CholeskyUpdate(team, r_, z_, downdate_);
    ZeroBelowDiagonal(team, r_);
    InvalidateUnlessFinite(team, r_);
    io.Store(0, r_);
  }

 private:
  bool downdate_;
  Vector<Element> z_;
  Matrix<Element> r_;
};

}  // namespace jax_linalg::JL_ISA
