// Reduction of a Hermitian matrix to real tridiagonal form, A = Q T Qᴴ (Golub & Van Loan, §8.3.1).
#pragma once

#include "kernels/algorithms/householder.h"

namespace jax_linalg::JL_ISA {

// y = τ A x, reading the lower triangle of Hermitian A.
template <class Team, class Element>
JL_INLINE void HermitianProduct(Team team, Element tau, Matrix<Element> a, Vector<Element> x,
                                Vector<Element> y) {
  team.ForEachStrip(kStrip<Team, Element>, 0, a.rows, [&]<int kHeight>(int row, Constant<kHeight>) {
    const int below = row + kHeight;
    auto sum = Tile<Element, kHeight, 1>::Zero();
    sum.SubtractProduct(a.From(row, 0), AsColumn(x), row);
    sum.ForEachIndex([&](int i, int) {
      JL_UNROLL for (int j = 0; j < kHeight; ++j) {
        const Element entry = j <= i ? a(row + i, row + j) : Conj(a(row + j, row + i));
        sum(i, 0) = MulSub(entry, x[row + j], sum(i, 0));
      }
    });
    sum.template SubtractProduct<Conjugate::kLeft>(a.From(below, row).Transposed(),
                                                   AsColumn(x.From(below)), a.rows - below);
    sum.ForEachIndex([&](int i, int) { y[row + i] = -tau * sum(i, 0); });
  });
}

// A -= x yᴴ + y xᴴ in the lower triangle, whose diagonal stays real.
template <class Team, class Element>
JL_INLINE void HermitianUpdate(Team team, Matrix<Element> a, Vector<Element> x, Vector<Element> y) {
  team.ForEachStrip(
      kStrip<Team, Element, 2>, 0, a.rows, [&]<int kHeight>(int row, Constant<kHeight>) {
        using Strip = Tile<Element, kHeight, 1>;
        const auto xs = Strip::Load(AsColumn(x.From(row))), ys = Strip::Load(AsColumn(y.From(row)));
        const auto updated = [&](int i, int j, Element xj, Element yj) {
          return MulSub(ys(i, 0), Conj(xj), MulSub(xs(i, 0), Conj(yj), a(row + i, j)));
        };
        for (int j = 0; j < row; ++j) {
          const Element xj = x[j], yj = y[j];
          Strip::ForEachIndex([&](int i, int) { a(row + i, j) = updated(i, j, xj, yj); });
        }
        Tile<Element, kHeight, kHeight>::ForEachIndex([&](int i, int j) {
          if (j > i) return;
          const Element entry = updated(i, row + j, xs(j, 0), ys(j, 0));
          a(row + i, row + j) = i == j ? Element(Re(entry)) : entry;
        });
      });
}

template <class Team, class Element>
JL_INLINE void MakeDiagonalReal(Team team, Matrix<Element> a) {
  if constexpr (kIsComplex<Element>) team.ForEach(0, a.rows, [&](int i) { a(i, i).im = 0; });
}

// Works in the lower triangle, whose diagonal is real. Leaves T there, with the reflectors below
// it, and also in `d` and `e`. `work` has two rows.
template <class Team, class Element, class Real>
JL_INLINE void Tridiagonalise(Team team, Matrix<Element> a, Vector<Real> d, Vector<Real> e,
                              Vector<Element> taus, Matrix<Element> work) {
  for (int k = 0; k + 1 < a.rows; ++k) {
    const Vector<Element> column = a.Column(k).From(k + 1);
    const Element tau = MakeReflector(team, column);
    team.Once([&] { taus[k] = tau; });
    if (column.size == 1) break;  // A change of phase leaves the last entry as it is.

    // Hᴴ A H = A - v wᴴ - w vᴴ, where p = τ A v and w = p - (τ/2) (pᴴ v) v.
    const Vector<Element> v = work.Row(0).First(column.size), w = work.Row(1).First(column.size);
    team.ForEach(0, v.size, [&](int i) { v[i] = i == 0 ? Element(1) : column[i]; });
    HermitianProduct(team, tau, a.From(k + 1, k + 1), v, w);
    Element product(0);
    for (int i = 0; i < v.size; ++i) product = MulAdd(Conj(w[i]), v[i], product);
    const Element alpha = tau * product * Real(0.5);
    // The identity must not turn an infinity into NaN.
    team.ForEach(0, v.size,
                 [&](int i) { w[i] = Select(IsZero(tau), Element(0), MulSub(alpha, v[i], w[i])); });
    HermitianUpdate(team, a.From(k + 1, k + 1), v, w);
  }
  team.ForEach(0, d.size, [&](int i) { d[i] = Re(a(i, i)); });
  team.ForEach(0, e.size, [&](int i) { e[i] = Re(a(i + 1, i)); });
}

}  // namespace jax_linalg::JL_ISA
