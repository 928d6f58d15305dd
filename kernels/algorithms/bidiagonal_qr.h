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

// Overwrites the diagonal `d` with the singular values, signed and unsorted, and destroys the
// superdiagonal `e`. Calls rotate(k, L, R) for each pair of rotations of the left and right vectors
// k and k + 1. The matrix is in the working range. Returns which matrices did not converge.
template <class Team, class Real, class Rotate>
JL_INLINE MaskOf<Real> BidiagonalQr(Team team, Vector<Real> d, Vector<Real> e,
                                    const Rotate& rotate) {
  // Beyond this condition number, a shift could spoil the least singular value.
  const Real most_condition = Real(64) * d.size;
  Stalls<Real> stalls;
  int end = e.size;
  BoundedLoop<Real> sweeps(MostSweeps(d.size));
  return sweeps.Run([&] {
    stalls.ForEachStuck(team, e.size, [&](int k, MaskOf<Real> stuck) {
      e[k] = Select(stuck & (Abs(e[k]) < kMayLoseBulge<Real>), Real(0), e[k]);
    });

    // Within a cluster, rounding alone can hold an entry at a few ε, so the test slowly relents.
    const Real tolerance = Min(Max(stalls.count * Real(0.5), Real(1)), Real(8)) * kEpsilon<Real>;
    ActiveBlock<Real> block;
    Real above = 0, corner = 0, coupling = 1;
    // For the rows since the last split: their largest entry, the sum of column k of |B⁻¹|, and
    // the largest such sum.
    Real largest = Abs(d[0]), column_sum = 1 / largest, inverse_norm = column_sum;
    MaskOf<Real> ill_conditioned{};
    InOrder(team, 0, end, e.size, [&](int k) {
      const Real entry = e[k], next = Abs(d[k + 1]), effect = Abs(entry) * column_sum;
      const Real next_entry = k + 1 < e.size ? e[k + 1] : Real(0);
      const Real floor = Select(next_entry == 0, next * tolerance, Real(0)) + kNegligible<Real>;
      const auto coupled = (effect > tolerance) & (Abs(entry) > floor);
      team.Once([&] { e[k] = Select(coupled, entry, Real(0)); });
      block.Extend(team, k, coupled);
      above = Select(coupled, d[k], above);
      corner = Select(coupled, next, corner);
      coupling = Select(coupled, entry, coupling);
      const Real inverse = 1 / next;
      column_sum = Select(coupled, (effect + 1) * inverse, inverse);
      inverse_norm = Select(coupled, Max(inverse_norm, column_sum), column_sum);
      largest = Select(coupled, Max(largest, Max(Abs(entry), next)), next);
      ill_conditioned =
          (coupled & (largest * inverse_norm > most_condition)) | (ill_conditioned & !coupled);
    });
    end = block.end;
    if (sweeps.Ends(block.Exists(), end > 0)) return;
    const Real shift = BidiagonalShift(above, coupling, corner);

    // The entry above row k and the bulge beside it are weight (x, y). Without a shift they can
    // vanish, and the weight keeps their direction.
    const int begin = block.Begin(team);
    Real x = 0, y = 0, weight = 1, off = 0;
    InOrder(team, begin, end, e.size, [&](int k) {
      const MaskOf<Real> starts = block.first == k,
                         unshifted = ill_conditioned & (block.first <= k);
      const Real upper = d[k], lower = d[k + 1], next_off = k + 1 < e.size ? e[k + 1] : Real(0);
      if (k == begin) off = e[k];
      if (team.Any(starts)) {
        // The first column of BᵀB - shift² I, up to a factor.
        x = Select(starts, Select(ill_conditioned, upper, Abs(upper) - shift), x);
        y = Select(starts, Select(ill_conditioned, off, off * (upper / (Abs(upper) + shift))), y);
      }
      const Givens<Real> right(x, y);
      const Real fill = Select(unshifted, Real(0), MulSub(right.s, upper, right.c * off));
      const Real rest = right.c * lower;
      const Givens<Real> left(MulAdd(right.s, off, right.c * upper), right.s * lower);
      const Real beside = MulAdd(left.s, rest, left.c * fill);
      team.Once([&] {
        if (k > begin) e[k - 1] = Select(starts, Real(0), weight * right.r);
        d[k] = left.r;
        d[k + 1] = MulSub(left.s, fill, left.c * rest);
        e[k] = beside;
      });
      x = Select(unshifted, rest, beside);
      y = Select(unshifted, next_off, left.s * next_off);
      weight = Select(unshifted, left.s, Real(1));
      off = left.c * next_off;
      rotate(k, left, right);
    });
    stalls.Record(block);
  });
}

}  // namespace jax_linalg::JL_ISA
