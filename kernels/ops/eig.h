#pragma once

#include "kernels/algorithms/eig.h"
#include "kernels/ops/schur.h"

namespace jax_linalg::JL_ISA {

// a → values, [left vectors], [right vectors]; all complex.
template <class Element>
class EigOp {
 public:
  using Real = RealOf<Element>;
  enum Flag { kComputeLeft, kComputeRight };
  static constexpr Signature kSignature = {.name = "eig",
                                           .flags = {"compute_left", "compute_right"},
                                           .inputs = {{"nn"}},
                                           .outputs = {{"n", Holds::kComplexes},
                                                       {"nn", Holds::kComplexes, kComputeLeft},
                                                       {"nn", Holds::kComplexes, kComputeRight}}};
  static constexpr bool kIterative = true;
  static constexpr bool kTakesWorkspace = true;

  JL_INLINE EigOp(const Call& call, Arena& arena)
      : flags_(call.flags),
        n_(call.size('n')),
        vector_rows_(flags_[kComputeLeft] || flags_[kComputeRight] ? n_ : 0),
        a_(arena.NewMatrix<Element>(n_, n_)),
        values_(arena.NewVector<Complex<Real>>(n_)),
        vectors_(arena.NewMatrix<Complex<Real>>(vector_rows_, n_)),
        work_{NewSchurWork<Element>(n_, arena),
              arena.NewVector<Real>(n_),
              arena.NewColumns<Element>(vector_rows_, n_),
              arena.NewMatrix<Complex<Real>>(vector_rows_, n_),
              arena.NewMatrix<Complex<Real>>(kIsComplex<Element> ? 0 : vector_rows_, n_),
              arena.NewMatrix<Complex<Real>>(kIsComplex<Element> ? 0 : vector_rows_, n_)} {}

  JL_INLINE double Work() const { return 4 * Volume(n_, n_, n_ + 2 * vector_rows_ + 50); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    const Eig eig(team, a_, values_, work_);
    io.Store(0, AsRow(values_));
    for (int flag = kComputeLeft; flag <= kComputeRight; ++flag) {
      if (!flags_[flag]) continue;
      eig.Vectors(flag == kComputeLeft ? Side::kLeft : Side::kRight, vectors_);
      io.Store(1 + flag, vectors_);
    }
  }

 private:
  const bool* flags_;
  int n_, vector_rows_;
  Matrix<Element> a_;
  Vector<Complex<Real>> values_;
  Matrix<Complex<Real>> vectors_;
  EigWork<Element> work_;
};

}  // namespace jax_linalg::JL_ISA
