#pragma once

#include "kernels/algorithms/householder.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

// reflectors, taus → the leading columns of their product.
template <class Element>
class HouseholderProductOp {
 public:
  static constexpr Signature kSignature = {.name = "householder_product",
                                           .inputs = {{"mn"}, {"k"}},
                                           .outputs = {{"mn"}},
                                           .accepts =
                                               [](const Call& call) {
                                                 return call.size('k') <= call.size('n') &&
                                                        call.size('n') <= call.size('m');
                                               },
                                           .requirement = "m ≥ n ≥ the number of taus"};

  JL_INLINE HouseholderProductOp(const Call& call, Arena& arena)
      : v_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        q_(arena.NewMatrix<Element>(v_.rows, v_.cols)),
        taus_(arena.NewVector<Element>(call.size('k'))) {}

  JL_INLINE double Work() const { return Volume(q_.rows, q_.cols, taus_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, v_, Part::kLower);
    io.Load(1, AsRow(taus_));
    FormQ(team, v_, taus_, q_);
    io.Store(0, q_);
  }

 private:
  Matrix<Element> v_, q_;
  Vector<Element> taus_;
};

// reflectors, taus, c → Q c, Qᴴ c, c Q or c Qᴴ.
template <class Element>
class OrmqrOp {
 public:
  enum Flag { kLeft, kTranspose };
  static constexpr Signature kSignature = {
      .name = "ormqr",
      .flags = {"left", "transpose"},
      .inputs = {{"mn"}, {"k"}, {"pq"}},
      .outputs = {{"pq"}},
      .accepts =
          [](const Call& call) {
            return call.size('k') <= Min(call.size('m'), call.size('n')) &&
                   call.size('m') == call.size(call.flags[kLeft] ? 'p' : 'q');
          },
      .requirement = "c must match the reflectors, of which there are at most min(m, n)"};

  JL_INLINE OrmqrOp(const Call& call, Arena& arena)
      : left_(call.flags[kLeft]),
        adjoint_(call.flags[kTranspose]),
        v_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        c_(arena.NewMatrix<Element>(call.size('p'), call.size('q'))),
        taus_(arena.NewVector<Element>(call.size('k'))) {}

  JL_INLINE double Work() const { return Volume(c_.rows, c_.cols, taus_.size); }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, v_, Part::kLower);
    io.Load(1, AsRow(taus_));
    io.Load(2, c_);
    // C Q = (Qᴴ Cᴴ)ᴴ
    if (!left_) ConjugateInPlace(team, c_);
    const Matrix<Element> c = left_ ? c_ : c_.Transposed();
    if (adjoint_ == left_)
      MultiplyByAdjointQ(team, v_, taus_, c);
    else
      MultiplyByQ(team, v_, taus_, c);
    if (!left_) ConjugateInPlace(team, c_);
    io.Store(0, c_);
  }

 private:
  bool left_, adjoint_;
  Matrix<Element> v_, c_;
  Vector<Element> taus_;
};

}  // namespace jax_linalg::JL_ISA
