// The iterative algorithms work on a finite matrix of a known size. It is high in the range, which
// leaves the most room for small entries while squares still cannot overflow.
#pragma once

#include "kernels/algorithms/elementwise.h"

namespace jax_linalg::JL_ISA {

// About the largest entry of a matrix in the working range.
template <class Number>
inline constexpr auto kWorkingNorm =
    ScalarOf<Number>(sizeof(ScalarOf<Number>) == 4 ? 0x1p50 : 0x1p400);

// Entries this small always count as zero, since rounding errors beside them would underflow.
template <class Number>
inline constexpr auto kNegligible = kTiny<Number> / kEpsilon<Number>;

// A sweep may lose its bulge to underflow as it passes entries smaller than this, and so stall. If
// there are none, the bulge is at least about kMayLoseBulge² / kWorkingNorm.
template <class Number>
inline constexpr auto kMayLoseBulge =
    ScalarOf<Number>(sizeof(ScalarOf<Number>) == 4 ? 0x1p-25 : 0x1p-200);

// Calls body(entry) for the entries of row i that lie in `part`.
template <class Element, class Body>
JL_INLINE void ForEachInRow(Matrix<Element> a, int i, Part part, const Body& body) {
  const int end = part == Part::kLower ? Min(i + 1, a.cols) : a.cols;
  for (int j = part == Part::kUpper ? i : 0; j < end; ++j) body(a(i, j));
}

// Replaces the matrices that hold NaN or Inf with zero, on which every iteration ends at once.
// Returns which they are.
template <class Team, class Element>
JL_INLINE MaskOf<Element> ZeroNonFinite(Team team, Matrix<Element> a, Part part = Part::kAll) {
  const MaskOf<Element> failed = team.AnyOf(a.rows, [&](int i) {
    MaskOf<Element> any{};
    ForEachInRow(a, i, part, [&](Element x) { any = any | !IsZero(x - x); });
    return any;
  });
  if (team.Any(failed)) {
    team.ForEach(0, a.rows, [&](int i) {
      ForEachInRow(a, i, part, [&](Element& x) { x = Select(failed, Element(0), x); });
    });
  }
  return failed;
}

// Scales a finite matrix into the working range, exactly, and remembers how to undo it.
template <class Real>
class WorkingScale {
 public:
  template <class Team, class Element>
  JL_INLINE WorkingScale(Team team, Matrix<Element> a, Part part = Part::kAll) {
    const Real largest = team.Largest(a.rows, [&](int i) {
      Real in_row = 0;
      ForEachInRow(a, i, part, [&](Element x) { in_row = Max(AbsMax(x), in_row); });
      return in_row;
    });
    // Two factors, because that of a tiny matrix is not representable.
    const Real down = Scale(largest).down;
    const Real first = Select(down > 1, down, down * kWorkingNorm<Real>);
    const Real second = Select(down > 1, Real(kWorkingNorm<Real>), Real(1));
    team.ForEach(0, a.rows, [&](int i) {
      ForEachInRow(a, i, part, [&](Element& x) { x = (x * first) * second; });
    });
    undo_first_ = InvertPowerOfTwo(first);
    undo_second_ = InvertPowerOfTwo(second);
  }

  template <class Team, class Element>
  JL_INLINE void Undo(Team team, Matrix<Element> a) const {
    Assign(team, a, [&](int i, int j) { return (a(i, j) * undo_second_) * undo_first_; });
  }

  // The least magnitude that `Undo` does not flush to zero.
  JL_INLINE Real LeastKept() const { return (kTiny<Real> / undo_first_) / undo_second_; }

 private:
  Real undo_first_, undo_second_;
};

// The last step for a result of an iteration: NaN where it failed. Adding zero elsewhere turns -0
// into 0, the one change that idling through other lanes' sweeps can make.
template <class Team, class Element>
JL_INLINE void Finish(Team team, Matrix<Element> a, MaskOf<Element> failed) {
  const Element addend = Select(failed, NotANumber<Element>(), Element(0));
  Assign(team, a, [&](int i, int j) { return a(i, j) + addend; });
}

}  // namespace jax_linalg::JL_ISA
