// Applies the rotations of QR iterations to the columns of a matrix.
#pragma once

#include "kernels/algorithms/rotation.h"
#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// How many rotations should wait for a matrix of this order. A large pack would pass through the
// outer caches in every sweep. A scalar matrix is small, and its columns are contiguous.
template <class Real>
JL_INLINE int RotationsToDefer(int order) {
  return kLanesOf<Real> > 1 && order >= 32 ? 12 * order : 0;
}

// If `waiting` has room, it collects several sweeps, and then takes a few rows at a time through
// them all. Each entry meets the same arithmetic either way.
template <class Team, class Real>
class ColumnRotations {
 public:
  JL_INLINE ColumnRotations(Team team, Matrix<Real> z, Vector<Rotation<Real>> waiting)
      : team_(team), z_(z), waiting_(waiting) {}

  // Of columns k and k + 1.
  JL_INLINE void Add(int k, Rotation<Real> rotation) {
    if (!MayDefer()) return rotation.ApplyToColumns(team_, z_, k);
    if (count_ == waiting_.size || sweep_count_ == kMostSweeps) Finish();
    if (sweep_count_ == 0 || sweeps_[sweep_count_ - 1].end != k) sweeps_[sweep_count_++].begin = k;
    sweeps_[sweep_count_ - 1].end = k + 1;
    waiting_[count_++] = rotation;
  }

  // To be called before the matrix is read.
  JL_INLINE void Finish() {
    if constexpr (kLanesOf<Real> > 1) {
      if (MayDefer()) ApplySweeps(z_, sweeps_, sweep_count_, waiting_.data);
      count_ = sweep_count_ = 0;
    }
  }

 private:
  static constexpr int kMostSweeps = 64;
  struct Sweep {
    int begin, end;
  };

  JL_INLINE bool MayDefer() const { return kLanesOf<Real> > 1 && waiting_.size > 0; }

  JL_ROUTINE static void ApplySweeps(Matrix<Real> z, const Sweep* sweeps, int sweep_count,
                                     const Rotation<Real>* rotations) {
    ForEachBlock<4>(0, z.rows, [&](int row, auto height) {
      const Rotation<Real>* next = rotations;
      for (const Sweep* sweep = sweeps; sweep != sweeps + sweep_count; ++sweep) {
        const int begin = sweep->begin, end = sweep->end;
        auto carried = Tile<Real, height, 1>::Load(z.From(row, begin));
        for (int k = begin; k < end; ++k) {
          const Rotation<Real> by = *next++;
          carried.ForEachIndex([&](int i, int) {
            Real first = carried(i, 0), second = z(row + i, k + 1);
            by.Turn(first, second);
            z(row + i, k) = first;
            carried(i, 0) = second;
          });
        }
        carried.Store(z.From(row, end));
      }
    });
  }

  Team team_;
  Matrix<Real> z_;
  Vector<Rotation<Real>> waiting_;
  int count_ = 0, sweep_count_ = 0;
  Sweep sweeps_[kLanesOf<Real> > 1 ? kMostSweeps : 1];
};

}  // namespace jax_linalg::JL_ISA
