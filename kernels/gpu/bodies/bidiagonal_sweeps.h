// The iteration of algorithms/bidiagonal_qr.h, by sweeps.h. It uses the formulas that are there,
// since another rounding could add a sweep, and so change the signs of vectors.
#pragma once

#include "kernels/algorithms/bidiagonal_qr.h"
#include "kernels/gpu/bodies/sweeps.h"

namespace jax_linalg::gpu {

// Zeroes the entries before `end` that Demmel and Kahan's tests find negligible, given `inverses`,
// which are 1 / |d|. Returns whether a shift could spoil the last block's least singular value.
template <class Real>
JL_DEVICE bool DeflateBidiagonal(Vector<Real> d, Vector<Real> e, Vector<Real> inverses, int end,
                                 const Stalls<Real>& stalls) {
  DeflationTests<Real> tests(d.size, stalls, Abs(d[0]), inverses[0]);
  for (int k = 0; k < end; ++k) {
    const bool is_last = k + 1 == end || e[k + 1] == 0;
    if (!tests.Next(Abs(e[k]), Abs(d[k + 1]), inverses[k + 1], is_last)) e[k] = 0;
  }
  return tests.ill_conditioned;
}

// One Golub-Kahan step, or one of Demmel and Kahan's if it is `unshifted`.
template <class Real>
JL_DEVICE void BidiagonalSweep(Vector<Real> d, Vector<Real> e, Span block, bool unshifted,
                               RotationLog<Real> left_log, RotationLog<Real> right_log) {
  const int first = block.first, last = block.last;
  const Real shift = unshifted ? Real(0) : BidiagonalShift(d[last - 1], e[last - 1], d[last]);
  Real upper = d[first], beside = 0;
  BidiagonalBulge<Real> bulge = {.off = e[first]};
  bulge.Start(true, upper, shift, unshifted);
  JL_NO_UNROLL for (int k = first; k < last; ++k) {
    const auto step = bulge.Chase(upper, d[k + 1], k + 1 < last ? e[k + 1] : Real(0), unshifted);
    if (k > first) e[k - 1] = step.above;
    d[k] = step.upper;
    left_log.Record(k, step.left);
    right_log.Record(k, step.right);
    upper = step.lower;
    beside = step.beside;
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
    // The tests are a recurrence, but the team can share its divisions.
    const Vector<Real> inverses = left_log.cosines;  // Free until the sweep.
    team.ForEach(0, end + 1, [&](int k) { inverses[k] = 1 / Abs(d[k]); });
    team.Once([&] { ill_conditioned = DeflateBidiagonal(d, e, inverses, end, stalls); });
  };
  const auto sweep = [&](Span block) {
    BidiagonalSweep(d, e, block, ill_conditioned, left_log, right_log);
  };
  return IterateBySweeps(team, e, deflate, sweep, replay);
}

}  // namespace jax_linalg::gpu
