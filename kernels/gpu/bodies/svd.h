#pragma once

#include "kernels/gpu/bodies/bidiagonal_sweeps.h"
#include "kernels/gpu/bodies/second_body.h"
#include "kernels/ops/svd.h"

namespace jax_linalg::gpu {

// Overwrites the reflectors in the leading columns of `q` with the columns of their product.
template <class Element>
JL_DEVICE void FormQInPlace(Team team, Matrix<Element> q, Vector<Element> taus) {
  Assign(team, q.From(0, taus.size),
         [&](int i, int j) { return Element(i == taus.size + j ? 1 : 0); });
  for (int k = taus.size - 1; k >= 0; --k) {
    const Element tau = taus[k];
    Reflect(team, q.Column(k).From(k), tau, q.From(k, k + 1));
    // H eₖ = eₖ - τ v
    team.ForEach(0, q.rows, [&](int i) {
      q(i, k) = i < k ? Element(0) : i == k ? Element(1) - tau : -tau * q(i, k);
    });
  }
}

// `SvdOp`, with the same singular values to the bit. It forms the longer vectors in the place of A,
// so that a square takes two matrices of scratch and not three.
//
// It works on a tall matrix: the transpose of a wide one is conj(V) Σ Uᵀ.
template <class Element>
class SvdInPlaceOp {
 public:
  using First = SvdOp<Element>;
  using Real = RealOf<Element>;
  static constexpr Signature kSignature = Renamed(First::kSignature, "svd_in_place");
  static constexpr bool kTakesWorkspace = true;

  JL_INLINE SvdInPlaceOp(const Call& call, Arena& arena)
      : compute_uv_(call.flags[First::kComputeUv]),
        wide_(call.size('m') < call.size('n')),
        k_(call.size('k')),
        left_(arena.NewColumns<Element>(Max(call.size('m'), call.size('n')),
                                        Max(Max(call.size('p'), call.size('q')), k_))),
        right_(arena.NewColumns<Element>(k_, k_, compute_uv_)),
        values_(arena.NewVector<Real>(k_)),
        work_(NewSvdWork<Element>(k_, arena)),
        left_log_{arena.NewVector<Real>(k_), arena.NewVector<Real>(k_)},
        right_log_{arena.NewVector<Real>(k_), arena.NewVector<Real>(k_)} {}

  double Work() const {
    return Volume(k_, k_, 100) + Volume(left_.rows, left_.cols, (compute_uv_ ? 8 : 2) * k_);
  }

  template <class Io>
  JL_DEVICE void Run(Team team, const Io& io) const {
    const Matrix<Element> a = left_.Block(0, 0, left_.rows, k_);
    io.Load(0, wide_ ? a.Transposed() : a);
    bool failed = ZeroNonFinite(team, a);
    const WorkingScale<Real> scale(team, a);
    Reduce(team, a);

    failed |= BidiagonalQrBySweeps(team, values_, work_.e, left_log_, right_log_, [&](Span block) {
      if (!compute_uv_) return;
      left_log_.Replay(team, block, left_);
      right_log_.Replay(team, block, right_);
    });
    if (compute_uv_) {
      Assign(team, right_,
             [&](int i, int j) { return Select(values_[j] < 0, -right_(i, j), right_(i, j)); });
    }
    team.ForEach(0, k_, [&](int i) { values_[i] = Abs(values_[i]); });
    Sort<Order::kDescending>(team, values_, [&](const RowExchange<Real>& exchange) {
      if (!compute_uv_) return;
      exchange.Apply(team, left_.Transposed());
      exchange.Apply(team, right_.Transposed());
    });

    scale.Undo(team, AsRow(values_));
    Finish(team, AsRow(values_), failed);
    io.Store(0, AsRow(values_));
    if (compute_uv_) {
      Finish(team, left_, failed);
      Finish(team, right_, failed);
      io.Store(1, wide_ ? right_ : left_);
      io.Store(2, (wide_ ? left_ : right_).Transposed());
    }
  }

 private:
  // A = Q B Pᵀ, by steps of QR on the columns and on the rows in turn.
  JL_DEVICE void Reduce(Team team, Matrix<Element> a) const {
    const Matrix<Element> rows = a.From(0, 1).Transposed();
    for (int k = 0; k < k_; ++k) {
      QrStep(team, a, work_.left_taus, k, a.cols);
      if (k + 1 < k_) QrStep(team, rows, work_.right_taus, k, rows.cols);
    }
    team.ForEach(0, k_, [&](int i) { values_[i] = Re(a(i, i)); });
    team.ForEach(0, k_ - 1, [&](int i) { work_.e[i] = Re(a(i, i + 1)); });
    if (!compute_uv_) return;

    SetIdentity(team, right_);
    for (int k = k_ - 2; k >= 0; --k)
      Reflect(team, rows.Column(k).From(k), work_.right_taus[k], right_.From(k + 1, k + 1));
    FormQInPlace(team, left_, work_.left_taus);
  }

  bool compute_uv_, wide_;
  int k_;
  Matrix<Element> left_, right_;  // A starts in the first k columns of `left_`.
  Vector<Real> values_;
  SvdWork<Element> work_;
  RotationLog<Real> left_log_, right_log_;
};

}  // namespace jax_linalg::gpu
