// The iteration of algorithms/tridiagonal_qr.h, by sweeps.h. It uses the formulas that are there,
// since another rounding could add a sweep, and so change the sign of a vector.
#pragma once

#include "kernels/algorithms/tridiagonal_qr.h"
#include "kernels/gpu/bodies/sweeps.h"

namespace jax_linalg::gpu {

// One implicit QR step with Wilkinson's shift.
template <class Real>
JL_DEVICE void TridiagonalSweep(Vector<Real> d, Vector<Real> e, Span block, RotationLog<Real> log) {
  const int first = block.first, last = block.last;
  Real upper = d[first], entry = e[first];
  // The first column of T - shift I stands in for the entry beside row k and the bulge below it.
  Real beside = (upper - d[last]) + WilkinsonOffset(d[last - 1], e[last - 1], d[last]);
  Rotation<Real> previous = {1, 1};
  JL_NO_UNROLL for (int k = first; k < last; ++k) {
    const Real lower = d[k + 1], next_entry = e[Min(k + 1, last - 1)];  // Ahead of the chain.
    const Givens<Real> g(beside, previous.s * entry);
    const auto turned = SymmetricBlock<Real>{upper, previous.c * entry, lower}.TurnedBy(g);
    if (k > first) e[k - 1] = g.r;
    d[k] = turned.upper;
    log.Record(k, g);
    upper = turned.lower;
    beside = turned.off;
    entry = next_entry;
    previous = g;
  }
  d[last] = upper;
  e[last - 1] = last == first + 1 ? Real(0) : beside;  // The shift of a pair is exact.
}

// As `TridiagonalQr`, but calls replay(block) once the log holds a sweep.
template <class Real, class Replay>
JL_DEVICE bool TridiagonalQrBySweeps(Team team, Vector<Real> d, Vector<Real> e,
                                     RotationLog<Real> log, const Replay& replay) {
  const auto deflate = [&](int end, const Stalls<Real>&) {
    team.ForEach(0, end, [&](int k) {
      if (!IsCoupling(e[k], d[k], d[k + 1])) e[k] = 0;
    });
  };
  const auto sweep = [&](Span block) { TridiagonalSweep(d, e, block, log); };
  return IterateBySweeps(team, e, deflate, sweep, replay);
}

}  // namespace jax_linalg::gpu
