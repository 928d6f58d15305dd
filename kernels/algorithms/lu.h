// LU factorisation with partial pivoting, P A = L U (Crout's order, by panels).
#pragma once

#include "kernels/algorithms/control.h"
#include "kernels/algorithms/pivoting.h"
#include "kernels/algorithms/triangular_solve.h"

namespace jax_linalg::JL_ISA {

// Zeroes, in the `suspect` lanes, the candidates for pivot k that are less than half a rounding of
// what was subtracted from them. LAPACK rounds a sum of products before subtracting it, so that a
// singular matrix often gets an exact zero, for which programs test. Fused multiply-adds do not.
template <class Team, class Element>
JL_INLINE void ZeroCancelledEntries(Team team, Matrix<Element> a, int k, MaskOf<Element> suspect) {
  team.ForEach(k, a.rows, [&](int i) {
    Element sum(0);
    for (int p = 0; p < k; ++p) sum = MulAdd(a(i, p), a(p, k), sum);
    const auto size = Max(Abs1(sum), Abs1(a(i, k - 1) * a(k - 1, k)));
    const auto cancelled = Abs1(a(i, k)) < size * (kEpsilon<Element> / 2);
    a(i, k) = Select(suspect & cancelled, Element(0), a(i, k));
  });
}

// The row of pivot k, given the factors so far.
template <class Team, class Element, class Real = RealOf<Element>>
JL_INLINE Real ChoosePivot(Team team, Matrix<Element> a, int k) {
  const auto weight = [&](int i) { return Abs1(a(i, k)); };
  Maximum<Real> pivot = FindPivot(team, k, a.rows, weight);
  if (k == 0) return pivot.index;
  Real most_subtracted = weight(0);  // Since no multiplier exceeds one.
  for (int p = 1; p < k; ++p) most_subtracted = most_subtracted + weight(p);
  const auto suspect = pivot.value < most_subtracted * (kEpsilon<Real> / 2);
  IfAny(team, suspect, [&]() JL_INLINE_LAMBDA {
    ZeroCancelledEntries(team, a, k, suspect);
    pivot = FindPivot(team, k, a.rows, weight);
  });
  return pivot.index;
}

// Overwrites A with L (less its unit diagonal) and U. As in LAPACK, a zero pivot is left in U.
// Calls also(k, partner, exchange) for the exchange of rows at each step.
template <class Team, class Element, class Also>
JL_INLINE void Lu(Team team, Matrix<Element> a, const Also& also) {
  using Real = RealOf<Element>;
  constexpr int kWidth = kPanel<Team, Element>;
  const int steps = Min(a.rows, a.cols);
  for (int begin = 0; begin < steps; begin += kWidth) {
    const int end = Min(begin + kWidth, steps);

    // Bring the panel up to date: A₁₁ -= L₁₀ U₀₁ and A₂₁ -= L₂₀ U₀₁.
    if (begin > 0) {
      WithConstant<kWidth>(begin, end - begin, [&]<int kSize>(int, Constant<kSize>) {
        team.ForEachStrip(kStrip<Team, Element, kWidth>, begin, a.rows, [&](int row, auto height) {
          auto tile = Tile<Element, height, kSize>::Load(a.From(row, begin));
          tile.SubtractProduct(a.From(row, 0), a.From(0, begin), begin);
          tile.Store(a.From(row, begin));
        });
      });
    }

    for (int k = begin; k < end; ++k) {
      const Real partner = ChoosePivot(team, a, k);
      const RowExchange exchange(k, a.rows, partner);
      also(k, partner, exchange);
      if (k + 1 == a.rows) break;
      exchange.Apply(team, a);

      // l₂₁ = a₂₁ / a₁₁ and, within the panel, A₂₂ -= l₂₁ u₁₂.
      const Divisor pivot(Select(IsZero(a(k, k)), Element(1), a(k, k)));
      WithConstant<kWidth>(k, end - k, [&]<int kSize>(int, Constant<kSize>) {
        const auto u = Tile<Element, 1, kSize>::Load(a.From(k, k));
        team.ForEach(k + 1, a.rows, [&](int i) {
          const Element l = a(i, k) / pivot;
          a(i, k) = l;
          JL_UNROLL for (int j = 1; j < kSize; ++j) a(i, k + j) = MulSub(l, u(0, j), a(i, k + j));
        });
      });
    }

    // U₁₂ = L₁₁⁻¹ (A₁₂ - L₁₀ U₀₂)
    if (end < a.cols) {
      WithConstant<kWidth>(begin, end - begin, [&](int, auto size) {
        SubstitutePanel<size>(team, a, a.From(0, end), begin, /*unit_diagonal=*/true);
      });
    }
  }
}

}  // namespace jax_linalg::JL_ISA
