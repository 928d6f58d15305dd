// LU factorisation with partial pivoting, P A = L U (Crout's order, by panels).
#pragma once

#include "kernels/algorithms/pivoting.h"
#include "kernels/algorithms/triangular_solve.h"

namespace jax_linalg::JL_ISA {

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
      const Real partner = IndexOfPivot(team, k, a.rows, [&](int i) { return Abs1(a(i, k)); });
      const RowExchange exchange(k, a.rows, partner);
      also(k, partner, exchange);
      if (k + 1 == a.rows) break;
      exchange.Apply(team, a);

      // l₂₁ = a₂₁ / a₁₁ and, within the panel, A₂₂ -= l₂₁ u₁₂.
      const Divisor pivot(Select(IsZero(a(k, k)), Element(1), a(k, k)));
      WithConstant<kWidth>(k, end - k, [&]<int kSize>(int, Constant<kSize>) {
        const auto u = Tile<Element, 1, kSize>::Load(a.From(k, k));
        team.ForEach(k + 1, a.rows, [&](int i) {
          const Element l = a(i, k) = a(i, k) / pivot;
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
