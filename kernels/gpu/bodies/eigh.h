#pragma once

#include "kernels/gpu/bodies/second_body.h"
#include "kernels/gpu/bodies/tridiagonal_sweeps.h"
#include "kernels/ops/eigh.h"

namespace jax_linalg::gpu {

// Overwrites what `Tridiagonalise` left in A with Q. Reflector k lies in column k, and changes only
// the columns after it, whose own reflectors are spent by then.
template <class Element>
JL_DEVICE void FormTridiagonalQ(Team team, Matrix<Element> a, Vector<Element> taus) {
  for (int j = a.cols - 1; j >= 0; --j) {
    team.ForEach(0, a.rows, [&](int i) { a(i, j) = Element(i == j ? 1 : 0); });
    if (j > 0) Reflect(team, a.Column(j - 1).From(j), taus[j - 1], a.From(j, j));
  }
}

// `EighOp`, with the same eigenvalues to the bit. It forms Q in the place of A and rotates that, so
// it takes half the shared memory, and twice as many matrices hide each other's latency.
template <class Element>
class EighInPlaceOp {
 public:
  using First = EighOp<Element>;
  using Real = RealOf<Element>;
  static constexpr Signature kSignature = Renamed(First::kSignature, "eigh_in_place");

  JL_INLINE EighInPlaceOp(const Call& call, Arena& arena)
      : lower_(call.flags[First::kLower]),
        compute_vectors_(call.flags[First::kComputeVectors]),
        n_(call.size('n')),
        a_(arena.NewMatrix<Element>(n_, n_)),
        values_(arena.NewVector<Real>(n_)),
        work_{arena.NewVector<Real>(n_ - 1), arena.NewVector<Element>(n_ - 1),
              arena.NewMatrix<Element>(2, n_)} {}

  double Work() const { return Volume(n_, n_, 50 + (compute_vectors_ ? 3 * n_ : n_ / 2)); }

  template <class Io>
  JL_DEVICE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    if (!lower_) {
      team.ForEach(1, n_, [&](int i) {
        for (int j = 0; j < i; ++j) a_(i, j) = Conj(a_(j, i));
      });
    }
    MakeDiagonalReal(team, a_);
    bool failed = ZeroNonFinite(team, a_, Part::kLower);
    const WorkingScale<Real> scale(team, a_, Part::kLower);
    const bool reversed = Reduce(team);

    const RotationLog<Real> log = {RealParts(work_.rows.Row(0)), RealParts(work_.rows.Row(1))};
    failed |= TridiagonalQrBySweeps(team, values_, work_.e, log, [&](Span block) {
      if (compute_vectors_) log.Replay(team, block, a_);
    });
    Sort<Order::kAscending>(team, values_, [&](const RowExchange<Real>& exchange) {
      if (compute_vectors_) exchange.Apply(team, a_.Transposed());
    });

    if (compute_vectors_) {
      ReverseRows(team, a_, reversed);
      Finish(team, a_, failed);
      io.Store(0, a_);
    }
    scale.Undo(team, AsRow(values_));
    Finish(team, AsRow(values_), failed);
    io.Store(1, AsRow(values_));
  }

 private:
  // A = Q T Qᴴ, turned as `Eigh` turns a graded matrix. Returns whether A was reversed.
  JL_DEVICE bool Reduce(Team team) const {
    const bool has_direction = n_ > 2;
    const bool reversed = has_direction && Growth(a_) > (lower_ ? 2 : -3);
    ReverseHermitian(team, a_, reversed);
    Tridiagonalise(team, a_, values_, work_.e, work_.taus, work_.rows);
    const Vector<Real> source = RealParts(work_.rows.Row(0));
    const bool moved = has_direction && ReverseGrowingBlocks(team, a_, values_, work_.e, source);
    if (!compute_vectors_) return reversed;

    FormTridiagonalQ(team, a_, work_.taus);
    if (moved) {  // Reversing a block exchanges its columns in pairs.
      team.ForEach(0, n_, [&](int i) {
        for (int j = 0; j < n_; ++j)
          SwapWhere(source[j] > j, a_(i, j), a_(i, static_cast<int>(source[j])));
      });
    }
    return reversed;
  }

  bool lower_, compute_vectors_;
  int n_;
  Matrix<Element> a_;
  Vector<Real> values_;
  EighWork<Element> work_;
};

}  // namespace jax_linalg::gpu
