// Filling, copying and measuring matrices.
#pragma once

#include "kernels/algorithms/matrix.h"
#include "kernels/algorithms/scaling.h"

namespace jax_linalg::JL_ISA {

// a(i, j) = value(i, j)
template <class Team, class Element, class Value>
JL_INLINE void Assign(Team team, Matrix<Element> a, const Value& value) {
  team.ForEach(0, a.rows, [&](int i) {
    for (int j = 0; j < a.cols; ++j) a(i, j) = value(i, j);
  });
}

template <class Team, class Element>
JL_INLINE void SetIdentity(Team team, Matrix<Element> a) {
  team.ForEach(0, a.rows, [&](int i) {
    for (int j = 0; j < a.cols; ++j) a(i, j) = Element(0);
    if (i < a.cols) a(i, i) = Element(1);
  });
}

template <class Team, class Element>
JL_INLINE void ZeroBelowDiagonal(Team team, Matrix<Element> a) {
  team.ForEach(1, a.rows, [&](int i) {
    for (int j = 0; j < Min(i, a.cols); ++j) a(i, j) = Element(0);
  });
}

template <class Team, class Element>
JL_INLINE void ConjugateInPlace(Team team, Matrix<Element> a) {
  if constexpr (kIsComplex<Element>) Assign(team, a, [&](int i, int j) { return Conj(a(i, j)); });
}

// Fills the matrices that failed with NaN, and leaves the others as they are.
template <class Team, class Element>
JL_INLINE void Invalidate(Team team, Matrix<Element> a, MaskOf<Element> failed) {
  if (!team.Any(failed)) return;
  Assign(team, a, [&](int i, int j) { return Select(failed, NotANumber<Element>(), a(i, j)); });
}

// Fills those matrices with NaN that have any entry that is not finite.
template <class Team, class Element>
JL_INLINE void InvalidateUnlessFinite(Team team, Matrix<Element> a) {
  Invalidate(team, a, team.AnyOf(a.rows, [&](int i) {
    MaskOf<Element> failed{};
    for (int j = 0; j < a.cols; ++j) {
      const Element x = a(i, j);
      failed = failed | !((Abs(Re(x)) < kInfinity<Element>)&(Abs(Im(x)) < kInfinity<Element>));
    }
    return failed;
  }));
}

// The largest real or imaginary part in magnitude. It may overlook NaN.
template <class Element>
JL_INLINE RealOf<Element> LargestPart(Vector<Element> x) {
  RealOf<Element> largest = 0;
  for (int i = 0; i < x.size; ++i) largest = Max(AbsMax(x[i]), largest);
  return largest;
}

// ‖factor x‖²
template <class Element>
JL_INLINE RealOf<Element> ScaledSumOfSquares(Vector<Element> x, RealOf<Element> factor) {
  RealOf<Element> sum = 0;
  for (int i = 0; i < x.size; ++i) sum = AddSquare(x[i] * factor, sum);
  return sum;
}

template <class Element>
JL_INLINE RealOf<Element> Norm(Vector<Element> x) {
  const Scale scale(LargestPart(x));
  return Sqrt(ScaledSumOfSquares(x, scale.down)) * scale.up;
}

}  // namespace jax_linalg::JL_ISA
