#pragma once

#include "kernels/algorithms/eigh.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// a → [vectors], values. Reads one triangle.
template <class Element>
class EighOp {
 public:
  enum Flag { kLower, kComputeVectors };
  static constexpr Signature kSignature = {
      .name = "eigh",
      .flags = {"lower", "compute_vectors"},
      .inputs = {{"nn"}},
      .outputs = {{"nn", Holds::kValues, kComputeVectors}, {"n", Holds::kReals}}};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 4;
  static constexpr bool kIterative = true;

  JL_INLINE EighOp(const Call& call, Arena& arena)
      : lower_(call.flags[kLower]),
        compute_vectors_(call.flags[kComputeVectors]),
        n_(call.size('n')),
        a_(arena.NewMatrix<Element>(n_, n_)),
        values_(arena.NewVector<RealOf<Element>>(n_)),
        work_{arena.NewVector<RealOf<Element>>(n_ - 1), arena.NewVector<Element>(n_ - 1),
              arena.NewMatrix<Element>(2, n_),
              arena.NewVector<Rotation<RealOf<Element>>>(
                  compute_vectors_ ? RotationsToDefer<Element>(n_) : 0)},
        vectors_(arena.NewColumns<Element>(n_, n_, compute_vectors_)) {}

  JL_INLINE double Work() const {
    return Volume(n_, n_, 50 + (compute_vectors_ ? 3 * n_ : n_ / 2));
  }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_, lower_ ? Part::kLower : Part::kUpper);
    Eigh(team, a_, lower_, values_, compute_vectors_, vectors_, work_);
    if (compute_vectors_) io.Store(0, vectors_);
    io.Store(1, AsRow(values_));
  }

 private:
  bool lower_, compute_vectors_;
  int n_;
  Matrix<Element> a_;
  Vector<RealOf<Element>> values_;
  EighWork<Element> work_;
  Matrix<Element> vectors_;
};

}  // namespace jax_linalg::JL_ISA
