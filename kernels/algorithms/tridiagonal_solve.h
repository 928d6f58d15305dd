// Tridiagonal systems by Gaussian elimination with partial pivoting, as in LAPACK's xGTSV.
#pragma once

#include "kernels/algorithms/elementwise.h"
#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// Row i holds below[i], diagonal[i] and above[i]; below[0] and above[n - 1] are ignored.
// Elimination replaces the matrix with U, whose second superdiagonal takes the place of `below`.
template <class Element>
struct Tridiagonal {
  Vector<Element> below, diagonal, above;
};

// The difference of an entry and a product that is already rounded, so that a singular matrix can
// end in an exact zero, as in LAPACK. The smaller part of a complex number has a finer grid, on
// which what is less than half a rounding of the whole would survive.
template <class Element>
JL_INLINE Element Eliminated(Element entry, Element product) {
  const Element rest = entry - product;
  if constexpr (kIsComplex<Element>)
    return Select(AbsMax(rest) < AbsMax(entry) * (kEpsilon<Element> / 2), Element(0), rest);
  else
    return rest;
}

// Reduces A X = B to U X = B'. With `kRelative`, pivots are compared relative to the size of their
// rows, as in xLAGTF.
template <bool kRelative, class Element>
JL_INLINE void EliminateTridiagonal(Tridiagonal<Element> a, Matrix<Element> b) {
  using Real = RealOf<Element>;
  const int n = b.rows;
  const Element zero(0);
  a.above[n - 1] = zero;
  Element first = a.diagonal[0], second = a.above[0];  // What is left of row k.
  Real row_size = Abs1(first) + Abs1(second);
  for (int k = 0; k + 1 < n; ++k) {
    const Element next[] = {a.below[k + 1], a.diagonal[k + 1], a.above[k + 1]};
    MaskOf<Element> keep = Abs1(first) >= Abs1(next[0]);
    if constexpr (kRelative) {
      const Real next_size = Abs1(next[0]) + Abs1(next[1]) + Abs1(next[2]);
      keep = IsZero(next[0]) | (Abs1(first) / row_size >= Abs1(next[0]) / next_size);
      row_size = Select(keep, next_size, row_size);
    }

    const Element pivot = Select(keep, first, next[0]), beside = Select(keep, second, next[1]);
    Element factor = Divide(Select(keep, next[0], first), pivot);
    if constexpr (kRelative) factor = Select(IsZero(pivot), zero, factor);
    a.diagonal[k] = pivot;
    a.above[k] = beside;
    a.below[k] = Select(keep, zero, next[2]);
    first = Eliminated(Select(keep, next[1], second), factor * beside);
    second = Select(keep, next[2], -(factor * next[2]));
    for (int j = 0; j < b.cols; ++j) {
      const Element upper = b(k, j), lower = b(k + 1, j), kept = Select(keep, upper, lower);
      b(k, j) = kept;
      b(k + 1, j) = MulSub(factor, kept, Select(keep, lower, upper));
    }
  }
  a.diagonal[n - 1] = first;
  a.below[n - 1] = zero;
}

// B ← U⁻¹ B, where divide(x, i) is x / Uᵢᵢ.
template <class Team, class Element, class Division>
JL_INLINE void SubstituteTridiagonal(Team team, Tridiagonal<Element> u, Matrix<Element> b,
                                     const Division& divide) {
  team.ForEachStrip(kStrip<Team, Element, 4>, 0, b.cols, [&](int col, auto width) {
    auto next = Tile<Element, 1, width>::Zero(), after_next = next;
    for (int i = b.rows - 1; i >= 0; --i) {
      next.ForEachIndex([&](int, int j) {
        const Element rest = MulSub(u.below[i], after_next(0, j), b(i, col + j));
        after_next(0, j) = next(0, j);
        next(0, j) = divide(MulSub(u.above[i], next(0, j), rest), i);
      });
      next.Store(b.From(i, col));
    }
  });
}

// B ← A⁻¹ B. Returns which matrices are singular.
template <class Team, class Element>
JL_INLINE MaskOf<Element> TridiagonalSolve(Team team, Tridiagonal<Element> a, Matrix<Element> b) {
  team.Once([&] { EliminateTridiagonal</*kRelative=*/false>(a, b); });
  SubstituteTridiagonal(team, a, b, [&](Element x, int i) { return Divide(x, a.diagonal[i]); });
  MaskOf<Element> singular{};
  for (int i = 0; i < b.rows; ++i) singular = singular | IsZero(a.diagonal[i]);
  return singular;
}

// B ← A⁻¹ B for inverse iteration, where A is singular on purpose. As in xLAGTS, a pivot that would
// make a quotient overflow is moved away from zero by ε max |Uᵢⱼ|, or by more if it needs more.
template <class Team, class Element>
JL_INLINE void PerturbedTridiagonalSolve(Team team, Tridiagonal<Element> a, Matrix<Element> b) {
  using Real = RealOf<Element>;
  team.Once([&] { EliminateTridiagonal</*kRelative=*/true>(a, b); });
  const Real largest =
      Max(LargestPart(a.diagonal), Max(LargestPart(a.above), LargestPart(a.below)));
  const Real nudge = Max(largest * kEpsilon<Real>, Real(kTiny<Real>));
  SubstituteTridiagonal(team, a, b, [&](Element x, int i) {
    const Element pivot = a.diagonal[i];
    const Real least = Abs1(x) * kTiny<Real>;  // A smaller pivot would overflow.
    const Real shift = CopySign(Max(2 * FloorPowerOfTwo(least), nudge), Re(pivot));
    return Divide(x, Select(IsZero(pivot) | (Abs1(pivot) < least), pivot + Element(shift), pivot));
  });
}

}  // namespace jax_linalg::JL_ISA
