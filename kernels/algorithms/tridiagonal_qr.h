// Eigenvalues of a symmetric tridiagonal matrix by the implicit QR algorithm with Wilkinson's shift
// (Golub & Van Loan, §8.3.5).
#pragma once

#include "kernels/algorithms/active_block.h"
#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// Whether e² > (ε/2)² |d₁ d₂|, roughly, for the entry e between d₁ and d₂. This respects small
// eigenvalues. Both sides are divided by about |e|, so that neither underflows.
template <class Real>
JL_INLINE MaskOf<Real> IsCoupling(Real e, Real d1, Real d2) {
  constexpr auto kTolerance = kEpsilon<Real> * kEpsilon<Real> / 8;
  const Real ratio = Abs(d1) * InvertPowerOfTwo(FloorPowerOfTwo(e));
  return Abs(e) > MulAdd(ratio * kTolerance, Abs(d2), Real(kNegligible<Real>));
}

// By how much the eigenvalue of [a b; b c] that is nearer to c falls short of c.
template <class Real>
JL_INLINE Real WilkinsonOffset(Real a, Real b, Real c) {
  const Real half_gap = (a - c) * Real(0.5);
  return b * (b / (half_gap + Givens<Real>(half_gap, b).r));
}

// Overwrites the diagonal `d` with the eigenvalues, unsorted, and destroys the off-diagonal `e`.
// Calls rotate(k, G) for each rotation of columns k and k + 1. The matrix is in the working range.
// Returns which matrices did not converge.
template <class Team, class Real, class Rotate>
JL_INLINE MaskOf<Real> TridiagonalQr(Team team, Vector<Real> d, Vector<Real> e,
                                     const Rotate& rotate) {
  Stalls<Real> stalls;
  int end = e.size;
  BoundedLoop<Real> sweeps(MostSweeps(d.size));
  return sweeps.Run([&] {
    stalls.ForEachStuck(team, e.size, [&](int k, MaskOf<Real> stuck) {
      e[k] = Select(stuck & (Abs(e[k]) < kMayLoseBulge<Real>), Real(0), e[k]);
    });

    // Deflate, and find each block's trailing 2 × 2.
    ActiveBlock<Real> block;
    Real above = 0, corner = 0, coupling = 1;
    InOrder(team, 0, end, e.size, [&](int k) {
      const Real entry = e[k];
      const auto coupled = IsCoupling(entry, d[k], d[k + 1]);
      team.Once([&] { e[k] = Select(coupled, entry, Real(0)); });
      block.Extend(team, k, coupled);
      above = Select(coupled, d[k], above);
      corner = Select(coupled, d[k + 1], corner);
      coupling = Select(coupled, entry, coupling);
    });
    end = block.end;
    if (sweeps.Ends(block.Exists(), end > 0)) return;
    stalls.Record(block);

    const Real offset = WilkinsonOffset(above, coupling, corner);  // The shift is corner - offset.
    const auto is_pair = block.last == block.first + 1;  // The shift is exact, so one step ends it.

    const int begin = block.Begin(team);
    Rotation<Real> previous = {1, 0};
    Real beside = 0;  // The entry to the left of row k, above the bulge.
    InOrder(team, begin, end, e.size, [&](int k) {
      const auto starts = block.first == k;
      const Real upper = d[k], lower = d[k + 1], off = previous.c * e[k];
      const Givens<Real> g(Select(starts, (upper - corner) + offset, beside),
                           Select(starts, Real(1), previous.s) * e[k]);
      const Real t = MulAdd(lower - upper, g.s, g.c * (off + off)), moved = g.s * t;
      beside = Select(starts & is_pair, Real(0), MulAdd(g.c, t, -off));
      team.Once([&] {
        if (k > begin) e[k - 1] = Select(starts, Real(0), g.r);
        d[k] = upper + moved;
        d[k + 1] = lower - moved;
        e[k] = beside;
      });
      rotate(k, g);
      previous = g;
    });
  });
}

}  // namespace jax_linalg::JL_ISA
