// The matrix functions in the `_solver` module, and their table.
#pragma once

#include "kernels/algorithms/expm.h"
#include "kernels/algorithms/sqrtm.h"
#include "kernels/ops/schur.h"
#include "kernels/ops/svd.h"

namespace jax_linalg::JL_ISA {

// a → exp(a).
template <class Element>
class ExpmOp {
 public:
  static constexpr Signature kSignature = {.name = "expm", .inputs = {{"nn"}}, .outputs = {{"nn"}}};

  JL_INLINE ExpmOp(const Call& call, Arena& arena)
      : a_(arena.NewMatrix<Element>(call.size('n'), call.size('n'))) {
    const int n = a_.rows;
    const auto square = [&] { return arena.NewMatrix<Element>(n, n); };
    work_ = {{square(), square(), arena.NewMatrix<Element>(kTaylorStep<Element> > 3 ? n : 0, n)},
             square(),
             square(),
             arena.NewVector<Element>(n)};
  }

  JL_INLINE double Work() const { return 5 * Volume(a_.rows, a_.rows, a_.rows + 4); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    io.Store(0, Expm(team, a_, work_));
  }

 private:
  Matrix<Element> a_;
  ExpmWork<Element> work_;
};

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

// a → u, p with a = u p, or a = p u on the left. From A = W Σ Vᴴ: U = W Vᴴ, and P = V Σ Vᴴ or W Σ
// Wᴴ.
template <class Element>
class PolarOp {
 public:
  enum Flag { kLeft };
  static constexpr Signature kSignature = {
      .name = "polar",
      .flags = {"left"},
      .inputs = {{"mn"}},
      .outputs = {{"mn"}, {"pp"}},
      .accepts =
          [](const Call& call) {
            return call.size('p') == call.size(call.flags[kLeft] ? 'm' : 'n') &&
                   Min(call.size('m'), call.size('n')) > 0;
          },
      .requirement = "a must not be empty, and p must match it on its side"};

  JL_INLINE PolarOp(const Call& call, Arena& arena)
      : left_(call.flags[kLeft]),
        a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        values_(arena.NewVector<RealOf<Element>>(Min(a_.rows, a_.cols))),
        work_(NewSvdWork<Element>(values_.size, arena)),
        w_(arena.NewMatrix<Element>(a_.rows, values_.size)),
        vh_(arena.NewMatrix<Element>(values_.size, a_.cols)),
        p_(arena.NewMatrix<Element>(call.size('p'), call.size('p'))) {}

  JL_INLINE double Work() const { return Volume(a_.rows, a_.cols, 100 + 10 * values_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Svd(team, a_, values_, /*want_vectors=*/true, w_, vh_, work_);
    Product(team, w_, vh_, a_);
    io.Store(0, a_);

    // P = F Fᴴ for F = W √Σ, and its transpose is that for F = conj(V) √Σ.
    const Matrix<Element> f = left_ ? w_ : vh_.Transposed(), p = left_ ? p_ : p_.Transposed();
    team.ForEach(0, f.cols, [&](int j) {
      const auto root = Sqrt(values_[j]);
      for (int i = 0; i < f.rows; ++i) f(i, j) = f(i, j) * root;
    });
    Product<Conjugate::kRight>(team, f, f.Transposed(), p);
    if constexpr (kIsComplex<Element>) {  // Rounding leaves a complex product not quite Hermitian.
      team.ForEach(0, p.rows, [&](int i) {
        for (int j = 0; j < i; ++j) p(j, i) = Conj(p(i, j));
        p(i, i).im = 0;
      });
    }
    io.Store(1, p_);
  }

 private:
  bool left_;
  Matrix<Element> a_;
  Vector<RealOf<Element>> values_;
  SvdWork<Element> work_;
  Matrix<Element> w_, vh_, p_;
};

using MatrixFunctions = OpList<ExpmOp, SqrtmOp, PolarOp>;

}  // namespace jax_linalg::JL_ISA
