// Householder QR factorisation (Golub & Van Loan, §5.2 and §5.4.2). Both forms leave R in the
// upper triangle and the reflectors of Q below it.
#pragma once

#include "kernels/algorithms/householder.h"
#include "kernels/algorithms/pivoting.h"

namespace jax_linalg::JL_ISA {

// Clears column k below the diagonal, and updates the columns before `end`.
template <class Team, class Element>
JL_INLINE void QrStep(Team team, Matrix<Element> a, Vector<Element> taus, int k, int end) {
  const Vector<Element> column = a.Column(k).From(k);
  const Element tau = MakeReflector(team, column);
  team.Once([&] { taus[k] = tau; });
  Reflect(team, column, Conj(tau), a.Block(k, k + 1, a.rows - k, end - k - 1));
}

// A = Q R
template <class Team, class Element>
JL_INLINE void Qr(Team team, Matrix<Element> a, Vector<Element> taus) {
  constexpr int kWidth = kPanel<Team, Element>;
  for (int begin = 0; begin < taus.size; begin += kWidth) {
    // A panel pays only if it is full and has several columns to its right.
    const bool blocked = begin + kWidth <= taus.size && begin + 2 * kWidth <= a.cols;
    const int end = blocked ? begin + kWidth : a.cols;
    for (int k = begin; k < Min(begin + kWidth, taus.size); ++k) QrStep(team, a, taus, k, end);
    if (blocked) {
      ApplyFullPanel<Apply::kAdjoint>(team, a.From(begin, begin), taus.From(begin),
                                      a.From(begin, end));
    }
  }
}

// A[:, permutation] = Q R, with |R₀₀| ≥ |R₁₁| ≥ …. Column norms are computed afresh at each step:
// downdating them needs a rescue that some lane or other would always call for.
template <class Team, class Element, class Real>
JL_ROUTINE void PivotedQr(Team team, Matrix<Element> a, Vector<Element> taus,
                          Vector<Real> permutation, Vector<Real> norms) {
  SetToIndices(team, permutation);
  for (int k = 0; k < taus.size; ++k) {
    team.ForEach(k, a.cols, [&](int j) { norms[j] = Norm(a.Column(j).From(k)); });
    const RowExchange exchange(k, a.cols,
                               FindMaximum(k, a.cols, [&](int j) { return norms[j]; }).index);
    exchange.Apply(team, a.Transposed());
    exchange.Apply(team, AsColumn(permutation));
    QrStep(team, a, taus, k, a.cols);
  }
}

}  // namespace jax_linalg::JL_ISA
