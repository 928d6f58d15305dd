// Singular values of an upper bidiagonal matrix by the Golub-Kahan step (Golub & Van Loan, §8.6.3).
// An ill-conditioned block takes Demmel and Kahan's zero-shift step instead, which deflates a zero
// on the diagonal. With their tests for deflation, it keeps every singular value accurate relative
// to its own size ("Accurate singular values of bidiagonal matrices", 1990).
#pragma once

#include "kernels/algorithms/active_block.h"
#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// The singular value of [f g; 0 h] whose square is closer to h².
template <class Real>
JL_INLINE Real BidiagonalShift(Real f, Real g, Real h) {
  const Scale scale(Max(Max(Abs(f), Abs(h)), Abs(g)));
  f = Abs(f) * scale.down;
  g = g * scale.down;
  h = Abs(h) * scale.down;
  const Real sum = f + h, difference = f - h, square = g * g;
  const Real larger =
      (Sqrt(MulAdd(sum, sum, square)) + Sqrt(MulAdd(difference, difference, square))) * Real(0.5);
  return Select(MulAdd(f, f, square) < h * h, larger, f * h / larger) * scale.up;
}

// Demmel and Kahan's tests, which go down the superdiagonal and find its negligible entries.
template <class Real>
class DeflationTests {
 public:
  // Whether a shift could spoil the least singular value of the last block so far.
  MaskOf<Real> ill_conditioned{};

  // Takes |d₀| and its inverse.
  JL_INLINE DeflationTests(int order, const Stalls<Real>& stalls, Real first, Real inverse)
      // Within a cluster, rounding alone can hold an entry at a few ε, so the test slowly relents.
      : tolerance_(Min(Max(stalls.count * Real(0.5), Real(1)), Real(8)) * kEpsilon<Real>),
        most_condition_(Real(64) * order),
        largest_(first),
        column_sum_(inverse),
        inverse_norm_(inverse) {}

  // To be called for k = 0, 1, … with |eₖ|, |dₖ₊₁| and its inverse, and whether eₖ₊₁ is zero.
  // Returns whether eₖ couples its two rows.
  JL_INLINE MaskOf<Real> Next(Real entry, Real next, Real inverse, MaskOf<Real> is_last) {
    const Real effect = entry * column_sum_;
    const Real floor = Select(is_last, next * tolerance_, Real(0)) + kNegligible<Real>;
    const auto coupled = (effect > tolerance_) & (entry > floor);
    column_sum_ = Select(coupled, (effect + 1) * inverse, inverse);
    inverse_norm_ = Select(coupled, Max(inverse_norm_, column_sum_), column_sum_);
    largest_ = Select(coupled, Max(largest_, Max(entry, next)), next);
    ill_conditioned =
        (coupled & (largest_ * inverse_norm_ > most_condition_)) | (ill_conditioned & !coupled);
    return coupled;
  }

 private:
  Real tolerance_, most_condition_;
  // For the rows since the last split: their largest entry, the sum of column k of |B⁻¹|, and the
  // largest such sum.
  Real largest_, column_sum_, inverse_norm_;
};

// The bulge that a sweep chases down B, as it reaches row k.
template <class Real>
struct BidiagonalBulge {
  // The entry above row k and the bulge beside it are weight (x, y). Without a shift they can
  // vanish, and the weight keeps their direction.
  Real x = 0, y = 0, weight = 1;
  Real off = 0;  // eₖ, as the last rotation has left it.

  // The rotations of rows and of columns k and k + 1, and the new eₖ₋₁, dₖ, eₖ and dₖ₊₁.
  struct Step {
    Rotation<Real> left, right;
    Real above, upper, beside, lower;
  };

  // Where a sweep starts, (x, y) is the first column of BᵀB - shift² I, up to a factor.
  JL_INLINE void Start(MaskOf<Real> starts, Real upper, Real shift, MaskOf<Real> unshifted) {
    x = Select(starts, Select(unshifted, upper, Abs(upper) - shift), x);
    y = Select(starts, Select(unshifted, off, off * (upper / (Abs(upper) + shift))), y);
  }

  // Moves on to row k + 1, given dₖ, dₖ₊₁ and eₖ₊₁.
  JL_INLINE Step Chase(Real upper, Real lower, Real next_off, MaskOf<Real> unshifted) {
    const Givens<Real> right(x, y);
    const Real fill = Select(unshifted, Real(0), MulSub(right.s, upper, right.c * off));
    const Real rest = right.c * lower;
    const Givens<Real> left(MulAdd(right.s, off, right.c * upper), right.s * lower);
    const Real above = weight * right.r, beside = MulAdd(left.s, rest, left.c * fill);
    x = Select(unshifted, rest, beside);
    y = Select(unshifted, next_off, left.s * next_off);
    weight = Select(unshifted, left.s, Real(1));
    off = left.c * next_off;
    return {left, right, above, left.r, beside, MulSub(left.s, fill, left.c * rest)};
  }
};

// Overwrites the diagonal `d` with the singular values, signed and unsorted, and destroys the
// superdiagonal `e`. Calls rotate(k, L, R) for each pair of rotations of the left and right vectors
// k and k + 1. The matrix is in the working range. Returns which matrices did not converge.
template <class Team, class Real, class Rotate>
JL_INLINE MaskOf<Real> BidiagonalQr(Team team, Vector<Real> d, Vector<Real> e,
                                    const Rotate& rotate) {
  Stalls<Real> stalls;
  int end = e.size;
  BoundedLoop<Real> sweeps(MostSweeps(d.size));
  return sweeps.Run([&]() JL_INLINE_LAMBDA {
    stalls.ForEachStuck(team, e.size, [&](int k, MaskOf<Real> stuck) {
      e[k] = Select(stuck & (Abs(e[k]) < kMayLoseBulge<Real>), Real(0), e[k]);
    });

    ActiveBlock<Real> block;
    Real above = 0, corner = 0, coupling = 1;
    DeflationTests<Real> tests(d.size, stalls, Abs(d[0]), 1 / Abs(d[0]));
    InOrder(team, 0, end, e.size, [&](int k) {
      const Real entry = e[k], next = Abs(d[k + 1]);
      const Real next_entry = k + 1 < e.size ? e[k + 1] : Real(0);
      const auto coupled = tests.Next(Abs(entry), next, 1 / next, next_entry == 0);
      team.Once([&] { e[k] = Select(coupled, entry, Real(0)); });
      block.Extend(team, k, coupled);
      above = Select(coupled, d[k], above);
      corner = Select(coupled, next, corner);
      coupling = Select(coupled, entry, coupling);
    });
    end = block.end;
    if (sweeps.Ends(block.Exists(), end > 0)) return;
    const Real shift = BidiagonalShift(above, coupling, corner);

    const int begin = block.Begin(team);
    BidiagonalBulge<Real> bulge;
    InOrder(team, begin, end, e.size, [&](int k) {
      const MaskOf<Real> starts = block.first == k,
                         unshifted = tests.ill_conditioned & (block.first <= k);
      const Real upper = d[k], lower = d[k + 1], next_off = k + 1 < e.size ? e[k + 1] : Real(0);
      if (k == begin) bulge.off = e[k];
      if (team.Any(starts)) bulge.Start(starts, upper, shift, tests.ill_conditioned);
      const auto step = bulge.Chase(upper, lower, next_off, unshifted);
      team.Once([&] {
        if (k > begin) e[k - 1] = Select(starts, Real(0), step.above);
        d[k] = step.upper;
        d[k + 1] = step.lower;
        e[k] = step.beside;
      });
      rotate(k, step.left, step.right);
    });
    stalls.Record(block);
  });
}

}  // namespace jax_linalg::JL_ISA
