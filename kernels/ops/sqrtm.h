#pragma once

#include "kernels/algorithms/sqrtm.h"
#include "kernels/ops/schur.h"

namespace jax_linalg::JL_ISA {

// a → its principal square root; both complex.
template <class Real>
class ComplexSqrtm {
 public:
  using Element = Complex<Real>;
  static constexpr Signature kSignature = {
      .name = "sqrtm",
      .inputs = {{"nn"}},
      .outputs = {{"nn"}},
      .accepts =
          [](const Call& call) { return call.dtype == Dtype::kC64 || call.dtype == Dtype::kC128; },
      .requirement = "a must be complex"};

  JL_INLINE ComplexSqrtm(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))),
        z_(arena.NewMatrix<Element>(a_.rows, a_.rows)),
        product_(arena.NewMatrix<Element>(a_.rows, a_.rows)),
        work_(NewSchurWork<Element>(a_.rows, arena)) {}

  JL_INLINE double Work() const { return 8 * Volume(a_.rows, a_.rows, a_.rows + 20); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Sqrtm(team, a_, z_, product_, work_);
    io.Store(0, a_);
  }

 private:
  Matrix<Element> a_, z_, product_;
  SchurWork<Element> work_;
};

template <class Element>
using SqrtmOp = ComplexSqrtm<RealOf<Element>>;

}  // namespace jax_linalg::JL_ISA
