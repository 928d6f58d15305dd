// QR iteration with the work divided by its kind. A sweep is a chain of dependent scalar steps, so
// one thread makes it, with no barrier or vote, and writes down its rotations. The team then turns
// the vectors by several rotations at a time.
#pragma once

#include "kernels/algorithms/active_block.h"
#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/tile.h"
#include "kernels/algorithms/working_range.h"
#include "kernels/gpu/teams.h"

namespace jax_linalg::gpu {

// The first and the last row of an unreduced block. Both are zero if there is none.
struct Span {
  int first, last;
};

// The rotations of one sweep. Rotation k is of columns k and k + 1.
template <class Real>
struct RotationLog {
  Vector<Real> cosines, sines;

  JL_DEVICE void Record(int k, Rotation<Real> rotation) const {
    cosines[k] = rotation.c;
    sines[k] = rotation.s;
  }

  // Each thread keeps to its own rows, and passes over them once for every four rotations.
  template <class Element>
  JL_DEVICE void Replay(Team team, Span block, Matrix<Element> a) const {
    team.ForEach(0, team.size(), [&](int rank) {
      ForEachBlock<4>(block.first, block.last, [&]<int kCount>(int k, Constant<kCount>) {
        Rotation<Real> rotations[kCount];
        JL_UNROLL for (int j = 0; j < kCount; ++j) rotations[j] = {cosines[k + j], sines[k + j]};
        JL_NO_UNROLL for (int i = rank; i < a.rows; i += team.size()) {
          auto tile = Tile<Element, 1, kCount + 1>::Load(a.From(i, k));
          const Matrix<Element> row = {tile.at[0], 1, kCount + 1, 0, 1};
          JL_UNROLL for (int j = 0; j < kCount; ++j) {
            rotations[j].ApplyToColumns(SoloTeam<2>(), row, j);
          }
          tile.Store(a.From(i, k));
        }
      });
    });
  }
};

// The last block that the off-diagonal `e` couples, given that it is zero from `end` on.
template <class Real>
JL_DEVICE Span LastBlock(Team team, Vector<Real> e, int end) {
  const int last = team.Largest(end, [&](int k) { return e[k] != 0 ? k + 1 : 0; });
  return {team.Largest(last, [&](int k) { return e[k] == 0 ? k + 1 : 0; }), last};
}

// Iterates until the off-diagonal `e` is zero, and returns whether that failed.
//
//   deflate(end, stalls)   zeroes the negligible entries before `end`
//   sweep(block)           is run by the team's first thread alone
//   replay(block)          applies that sweep's rotations
template <class Real, class Deflate, class Sweep, class Replay>
JL_DEVICE bool IterateBySweeps(Team team, Vector<Real> e, const Deflate& deflate,
                               const Sweep& sweep, const Replay& replay) {
  Stalls<Real> stalls;
  Span block = {0, e.size};
  for (int count = 0;; ++count) {
    stalls.ForEachStuck(team, e.size, [&](int k, bool stuck) {
      if (stuck && Abs(e[k]) < kMayLoseBulge<Real>) e[k] = 0;
    });
    deflate(block.last, stalls);
    block = LastBlock(team, e, block.last);
    const bool is_coupled = block.last > 0;
    if (!team.Any(is_coupled) || count == MostSweeps(e.size + 1)) return is_coupled;
    stalls.Record(block);
    team.Once([&] {
      if (is_coupled) sweep(block);
    });
    replay(block);
  }
}

}  // namespace jax_linalg::gpu
