// The iteration of algorithms/bidiagonal_qr.h, by sweeps.h. Each number is rounded as it is there:
// another rounding could add a sweep, and so change the signs of vectors.
#pragma once

#include "kernels/algorithms/bidiagonal_qr.h"
#include "kernels/gpu/bodies/sweeps.h"

namespace jax_linalg::gpu {

// Zeroes the entries before `end` that Demmel and Kahan's tests find negligible, given `inverses`,
// which are 1 / |d|. Returns whether a shift could spoil the last block's least singular value.
template <class Real>
JL_DEVICE bool DeflateBidiagonal(Vector<Real> d, Vector<Real> e, Vector<Real> inverses, int end,
                                 Real tolerance) {
  const Real most_condition = Real(64) * d.size;
  // For the rows since the last split: their largest entry, the sum of column k of |B⁻¹|, and the
  // largest such sum.
  Real largest = Abs(d[0]), column_sum = inverses[0], inverse_norm = column_sum;
  bool ill_conditioned = false;
  for (int k = 0; k < end; ++k) {
    const Real entry = Abs(e[k]), next = Abs(d[k + 1]), inverse = inverses[k + 1];
    const bool is_last = k + 1 == end || e[k + 1] == 0;
    const Real floor = Select(is_last, next * tolerance, Real(0)) + kNegligible<Real>;
    const Real effect = entry * column_sum;
    if (effect > tolerance && entry > floor) {
      column_sum = (effect + 1) * inverse;
      inverse_norm = Max(inverse_norm, column_sum);
      largest = Max(largest, Max(entry, next));
      ill_conditioned = largest * inverse_norm > most_condition;
    } else {
      e[k] = 0;
      column_sum = inverse_norm = inverse;
      largest = next;
    }
  }
  return ill_conditioned;
}

// One Golub-Kahan step, or one of Demmel and Kahan's if it is `unshifted`.
template <class Real>
JL_DEVICE void BidiagonalSweep(Vector<Real> d, Vector<Real> e, Span block, bool unshifted,
                               RotationLog<Real> left_log, RotationLog<Real> right_log) {
  const int first = block.first, last = block.last;
  Real upper = d[first], off = e[first], beside = 0;
  // The entry above row k and the bulge beside it are weight (x, y). They start as the first column
  // of BᵀB - shift² I, up to a factor.
  Real x = upper, y = off, weight = 1;
  if (!unshifted) {
    const Real shift = BidiagonalShift(d[last - 1], e[last - 1], d[last]);
    x = Abs(upper) - shift;
    y = off * (upper / (Abs(upper) + shift));
  }
  JL_NO_UNROLL for (int k = first; k < last; ++k) {
    const Real lower = d[k + 1], next_off = k + 1 < last ? e[k + 1] : Real(0);
    const Givens<Real> right(x, y);
    const Real fill = Select(unshifted, Real(0), MulSub(right.s, upper, right.c * off));
    const Real rest = right.c * lower;
    const Givens<Real> left(MulAdd(right.s, off, right.c * upper), right.s * lower);
    if (k > first) e[k - 1] = weight * right.r;
    d[k] = left.r;
    left_log.Record(k, left);
    right_log.Record(k, right);
    upper = MulSub(left.s, fill, left.c * rest);
    beside = MulAdd(left.s, rest, left.c * fill);
    x = Select(unshifted, rest, beside);
    y = Select(unshifted, next_off, left.s * next_off);
    weight = Select(unshifted, left.s, Real(1));
    off = left.c * next_off;
  }
  d[last] = upper;
  e[last - 1] = beside;
}

// As `BidiagonalQr`, but calls replay(block) once the logs, of the size of `d`, hold a sweep.
template <class Real, class Replay>
JL_DEVICE bool BidiagonalQrBySweeps(Team team, Vector<Real> d, Vector<Real> e,
                                    RotationLog<Real> left_log, RotationLog<Real> right_log,
                                    const Replay& replay) {
  bool ill_conditioned = false;  // Only the first thread knows.
  const auto deflate = [&](int end, const Stalls<Real>& stalls) {
    // Within a cluster, rounding alone can hold an entry at a few ε, so the test slowly relents.
    const Real tolerance = Min(Max(stalls.count * Real(0.5), Real(1)), Real(8)) * kEpsilon<Real>;
    // The tests are a recurrence, but the team can share its divisions.
    const Vector<Real> inverses = left_log.cosines;  // Free until the sweep.
    team.ForEach(0, end + 1, [&](int k) { inverses[k] = 1 / Abs(d[k]); });
    team.Once([&] { ill_conditioned = DeflateBidiagonal(d, e, inverses, end, tolerance); });
  };
  const auto sweep = [&](Span block) {
    BidiagonalSweep(d, e, block, ill_conditioned, left_log, right_log);
  };
  return IterateBySweeps(team, e, deflate, sweep, replay);
}

}  // namespace jax_linalg::gpu
