#pragma once

#include "kernels/algorithms/product.h"
#include "kernels/ops/svd.h"

namespace jax_linalg::JL_ISA {

// a → u, p with a = u p, or a = p u on the left.
// From A = W Σ Vᴴ: U = W Vᴴ, and P = V Σ Vᴴ or W Σ Wᴴ.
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

}  // namespace jax_linalg::JL_ISA
