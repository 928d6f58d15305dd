// Eigenvectors from a Schur form (Golub & Van Loan, §7.6.4). A real form is first made complex and
// triangular, so that lanes whose blocks lie in different places share one back-substitution.
#pragma once

#include "kernels/algorithms/pivoting.h"
#include "kernels/algorithms/two_by_two.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// Given copies of a real standard form and its vectors, splits each 2 × 2 block by a complex
// rotation, so that the diagonal holds `values`.
template <class Team, class Real>
JL_INLINE void SplitBlocks(Team team, Matrix<Complex<Real>> t, Matrix<Complex<Real>> z,
                           Vector<Complex<Real>> values) {
  for (int k = 0; k + 1 < t.rows; ++k) {
    const auto is_block = values[k].im > 0;
    if (!team.Any(is_block)) continue;
    // An eigenvector of [a b; c a] is (±√|b|, i √|c|).
    const Real b = t(k, k + 1).re, c = t(k + 1, k).re, sum = Abs(b) + Abs(c);
    const Rotation<Complex<Real>> rotation = {
        Select(is_block, TimesSignOf(Sqrt(Abs(b) / sum), b), Real(1)),
        {0, Select(is_block, Sqrt(Abs(c) / sum), Real(0))}};
    rotation.ApplyAroundBlock(team, t, k);
    rotation.ApplyToColumns(team, z, k);
    team.Once([&] { t(k, k + 1).re = Select(is_block, b + c, b); });
  }
  team.ForEach(0, t.rows, [&](int i) { t(i, i) = values[i]; });
}

// sum += Σ weights[p] X[p, :] over p ≥ begin, for upper triangular X. For one matrix at a time,
// this order of the loops vectorises, and can skip the zeros of a matrix that had little to reduce.
template <class Team, class Element>
JL_INLINE void AddRowsOfTriangle(Team team, Vector<Element> weights, Matrix<Element> x, int begin,
                                 Vector<Element> sum) {
  for (int p = begin; p < x.rows; ++p) {
    const Element weight = weights[p];
    if (!team.Any(!IsZero(weight))) continue;
    team.ForEach(p, x.cols, [&](int j) { sum[j] = MulAdd(weight, x(p, j), sum[j]); });
  }
}

// Column j of upper triangular X becomes a right eigenvector of T for Tⱼⱼ. As in LAPACK, a gap
// between eigenvalues counts as at least ε |Tⱼⱼ|, and a column that grows large is scaled down.
template <class Team, class Element>
JL_INLINE void TriangularEigenvectors(Team team, Matrix<Element> t, Matrix<Element> x) {
  using Real = RealOf<Element>;
  SetIdentity(team, x);
  // Row by row, so that successive divisions are independent.
  for (int i = t.rows - 2; i >= 0; --i) {
    if constexpr (Team::kVectorisesLoops) AddRowsOfTriangle(team, t.Row(i), x, i + 1, x.Row(i));
    team.ForEach(i + 1, t.rows, [&](int j) {
      Element sum = x(i, j);
      if constexpr (!Team::kVectorisesLoops) {
        for (int p = i + 1; p <= j; ++p) sum = MulAdd(t(i, p), x(p, j), sum);
      }
      const Real least_safe = MulAdd(Abs1(sum), Real(kNegligible<Real>), Real(kTiny<Real>));
      const Real least = Max(Abs1(t(j, j)) * kEpsilon<Real>, least_safe);
      const Element gap = t(j, j) - t(i, i);
      x(i, j) = Divide(sum, Select(Abs1(gap) < least, Element(least), gap));
      const Real size = AbsMax(x(i, j));
      if (!AnyLane(size > 0x1p16)) return;
      const Real down = Select(size > 0x1p16, Scale(size).down, Real(1));
      for (int p = i; p <= j; ++p) x(p, j) = x(p, j) * down;
    });
  }
}

// V = Z X for upper triangular X.
template <class Team, class Element>
JL_INLINE void TriangularProduct(Team team, Matrix<Element> z, Matrix<Element> x,
                                 Matrix<Element> v) {
  if constexpr (Team::kVectorisesLoops) {
    Assign(team, v, [](int, int) { return Element(0); });
    for (int i = 0; i < v.rows; ++i) AddRowsOfTriangle(team, z.Row(i), x, 0, v.Row(i));
    return;
  }
  ForEachBlock<kPanel<Team, Element>>(0, x.cols, [&]<int kWidth>(int col, Constant<kWidth>) {
    team.ForEachStrip(kStrip<Team, Element, kPanel<Team, Element>>, 0, z.rows,
                      [&](int row, auto height) {
                        auto tile = Tile<Element, height, kWidth>::Zero();
                        tile.AddProduct(z.From(row, 0), x.From(0, col), col + kWidth);
                        tile.Store(v.From(row, col));
                      });
  });
}

// LAPACK's normalisation: unit length, with the largest entry real. If the true vector `is_real`,
// what is left of the imaginary part is dropped.
template <class Real>
JL_INLINE void NormaliseEigenvector(Vector<Complex<Real>> v, MaskOf<Real> is_real) {
  const Real down = Scale(LargestPart(v)).down;
  Real largest = -1, place = 0;
  Complex<Real> leader(0);
  for (int i = 0; i < v.size; ++i) {
    v[i] = v[i] * down;
    const Real square = AddSquare(v[i], 0);
    leader = Select(square > largest, v[i], leader);
    place = Select(square > largest, Real(i), place);
    largest = Max(square, largest);
  }
  const Complex<Real> phase = Conj(leader) / Sqrt(largest);
  Real sum = 0;
  for (int i = 0; i < v.size; ++i) {
    const Complex<Real> turned = v[i] * phase;
    v[i] = {turned.re, Select(is_real | (place == i), Real(0), turned.im)};
    sum = AddSquare(v[i], sum);
  }
  const Real norm = Sqrt(sum);
  for (int i = 0; i < v.size; ++i) v[i] = v[i] / norm;
}

}  // namespace jax_linalg::JL_ISA
