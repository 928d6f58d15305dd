// Triangular systems by forward substitution (by panels; Golub & Van Loan, §3.1).
#pragma once

#include "kernels/algorithms/scaling.h"
#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// Solves for rows [k, k + kSize) of X in L X = B, in place, given the rows above them:
// X₁ = L₁₁⁻¹ (B₁ - L₁₀ X₀).
template <int kSize, class Team, class Element>
JL_INLINE void SubstitutePanel(Team team, Matrix<Element> l, Matrix<Element> b, int k,
                               bool unit_diagonal) {
  Divisor<Element> pivots[kSize] = {};
  if (!unit_diagonal) {
    JL_UNROLL for (int i = 0; i < kSize; ++i) pivots[i] = Divisor(l(k + i, k + i));
  }
  team.ForEachStrip(kStrip<Team, Element, kSize>, 0, b.cols, [&](int col, auto width) {
    auto tile = Tile<Element, kSize, width>::Load(b.From(k, col));
    tile.SubtractProduct(l.From(k, 0), b.From(0, col), k);
    tile.ForEachIndex([&](int i, int j) {
      JL_UNROLL for (int p = 0; p < kSize; ++p) {
        if (p < i) tile(i, j) = MulSub(l(k + i, k + p), tile(p, j), tile(i, j));
      }
      if (!unit_diagonal) tile(i, j) = tile(i, j) / pivots[i];
    });
    tile.Store(b.From(k, col));
  });
}

// The same arithmetic with the rows shared out, for a team that few columns would leave idle.
template <class Team, class Element>
JL_INLINE void SubstituteByRows(Team team, Matrix<Element> l, Matrix<Element> b,
                                bool unit_diagonal) {
  const auto solved = [&](int i, int j) {
    return unit_diagonal ? b(i, j) : b(i, j) / Divisor(l(i, i));
  };
  for (int j = 0; j < b.cols; ++j) {
    for (int k = 0; k + 1 < l.rows; ++k) {
      const Element x = solved(k, j);
      team.ForEach(k + 1, l.rows, [&](int i) { b(i, j) = MulSub(l(i, k), x, b(i, j)); });
    }
    team.ForEach(0, l.rows, [&](int i) { b(i, j) = solved(i, j); });
  }
}

// B ← A⁻¹ B, reading only the given triangle of A.
template <class Team, class Element>
JL_INLINE void TriangularSolve(Team team, Matrix<Element> a, Matrix<Element> b, bool lower,
                               bool unit_diagonal) {
  if (!lower) {
    a = a.Reversed();
    b = b.RowsReversed();
  }
  if constexpr (!Team::kIsSolo) {
    if (4 * b.cols <= team.size()) return SubstituteByRows(team, a, b, unit_diagonal);
  }
  ForEachBlock<kPanel<Team, Element>>(
      0, a.rows, [&](int k, auto size) { SubstitutePanel<size>(team, a, b, k, unit_diagonal); });
}

}  // namespace jax_linalg::JL_ISA
