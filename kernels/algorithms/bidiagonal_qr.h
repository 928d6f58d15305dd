// Singular values of an upper bidiagonal matrix by the Golub-Kahan step (Golub & Van Loan, §8.6.3).
// A nearly singular block takes Demmel and Kahan's zero-shift step instead, which deflates a zero
// on the diagonal and keeps tiny singular values accurate.
#pragma once

#include "kernels/algorithms/active_block.h"
#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// The singular value of [f g; 0 h] whose square is closer to h².
template <class Real>
JL_INLINE Real BidiagonalShift(Real f, Real g, Real h) {
  const Real sum = Abs(f) + Abs(h), difference = Abs(f) - Abs(h), square = g * g;
  const Real larger =
      (Sqrt(MulAdd(sum, sum, square)) + Sqrt(MulAdd(difference, difference, square))) * Real(0.5);
  return Select(MulAdd(f, f, square) < h * h, larger, Abs(f * h) / larger);
}

// Overwrites the diagonal `d` with the singular values, signed and unsorted, and destroys the
// superdiagonal `e`. Calls rotate(k, L, R) for each pair of rotations of the left and right vectors
// k and k + 1. The matrix is in the working range. Returns which matrices did not converge.
template <class Team, class Real, class Rotate>
JL_INLINE MaskOf<Real> BidiagonalQr(Team team, Vector<Real> d, Vector<Real> e,
                                    const Rotate& rotate) {
  Stalls<Real> stalls;
  for (int sweep = 0, end = e.size;; ++sweep) {
    // Within a cluster, rounding alone can hold an entry at a few ε, so the test slowly relents.
    const Real tolerance = Min(Max(stalls.count * Real(0.25), Real(0.5)), Real(4)) * kEpsilon<Real>;
    ActiveBlock<Real> block;
    Real above = 0, corner = 0, coupling = 1;
    Real smallest = Abs(d[0]), largest = smallest;  // Of the rows since the last split.
    MaskOf<Real> singular{};
    InOrder(team, 0, end, e.size, [&](int k) {
      const Real entry = e[k], next = Abs(d[k + 1]);
      const auto coupled =
          Abs(entry) > MulAdd(Abs(d[k]) + next, tolerance, Real(kNegligible<Real>));
      team.Once([&] { e[k] = Select(coupled, entry, Real(0)); });
      block.Extend(k, coupled);
      above = Select(coupled, d[k], above);
      corner = Select(coupled, next, corner);
      coupling = Select(coupled, entry, coupling);
      smallest = Select(coupled, Min(smallest, next), next);
      largest = Select(coupled, Max(largest, Max(Abs(entry), next)), next);
      singular = (coupled & (smallest <= largest * kEpsilon<Real>)) | (singular & !coupled);
    });
    end = block.end;
    if (end == 0 || sweep == MostSweeps(d.size)) return block.Exists();
    const Real shift = BidiagonalShift(above, coupling, corner);

    // The entry above row k and the bulge beside it are weight (x, y). Without a shift they can
    // vanish, and the weight keeps their direction.
    const int begin = block.Begin();
    Real x = 0, y = 0, weight = 1, off = 0;
    InOrder(team, begin, end, e.size, [&](int k) {
      const MaskOf<Real> starts = block.first == k, unshifted = singular & (block.first <= k);
      const Real upper = d[k], lower = d[k + 1], next_off = k + 1 < e.size ? e[k + 1] : Real(0);
      if (k == begin) off = e[k];
      if (Any(starts)) {
        // The first column of BᵀB - shift² I, up to a factor.
        x = Select(starts, Select(singular, upper, Abs(upper) - shift), x);
        y = Select(starts, Select(singular, off, off * (upper / (Abs(upper) + shift))), y);
      }
      const Givens<Real> right(x, y);
      const Real fill = Select(unshifted, Real(0), MulSub(right.s, upper, right.c * off));
      const Real rest = right.c * lower;
      const Givens<Real> left(MulAdd(right.s, off, right.c * upper), right.s * lower);
      const Real beside = MulAdd(left.s, rest, left.c * fill);
      team.Once([&] {
        if (k > begin) e[k - 1] = Select(starts, Real(0), weight * right.r);
        d[k] = left.r, d[k + 1] = MulSub(left.s, fill, left.c * rest), e[k] = beside;
      });
      x = Select(unshifted, rest, beside);
      y = Select(unshifted, next_off, left.s * next_off);
      weight = Select(unshifted, left.s, Real(1));
      off = left.c * next_off;
      rotate(k, left, right);
    });
    stalls.Record(block.last);
  }
}

}  // namespace jax_linalg::JL_ISA
