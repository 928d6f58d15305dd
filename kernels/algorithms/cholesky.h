// Cholesky factorisation A = L Lᴴ (left-looking, by panels; Golub & Van Loan, §4.2).
#pragma once

#include "kernels/algorithms/elementwise.h"
#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// Overwrites the lower triangle with L; the rest is neither read nor written.
// Returns which matrices met a pivot that is negative, or zero to working precision.
template <class Team, class Element>
JL_INLINE MaskOf<Element> Cholesky(Team team, Matrix<Element> a) {
  using Real = RealOf<Element>;
  MaskOf<Element> failed{};
  ForEachBlock<kPanel<Team, Element>>(0, a.rows, [&]<int kSize>(int k, Constant<kSize>) {
    const Matrix<Element> done = a.From(k, 0).Transposed();  // L₁₀ᵀ
    Tile<Element, kSize, kSize> diagonal;
    const auto for_each_lower = [&](const auto& body) {
      diagonal.ForEachIndex([&](int i, int j) {
        if (j <= i) body(i, j);
      });
    };

    // L₁₁ L₁₁ᴴ = A₁₁ - L₁₀ L₁₀ᴴ
    for_each_lower([&](int i, int j) { diagonal(i, j) = a(k + i, k + j); });
    for (int p = 0; p < k; ++p) {
      for_each_lower([&](int i, int j) {
        diagonal(i, j) = MulSub(done(p, i), Conj(done(p, j)), diagonal(i, j));
      });
    }
    Real inverse_roots[kSize];
    JL_UNROLL for (int p = 0; p < kSize; ++p) {
      const Real pivot = Re(diagonal(p, p)), root = Sqrt(pivot);
      // Where LAPACK subtracts a rounded sum and gets zero, fused multiply-adds leave a remainder.
      failed = failed | (pivot <= 0) | (pivot < Re(a(k + p, k + p)) * (kEpsilon<Real> / 2));
      diagonal(p, p) = Element(root);
      inverse_roots[p] = 1 / root;
      JL_UNROLL for (int i = p + 1; i < kSize; ++i) {
        diagonal(i, p) = diagonal(i, p) * inverse_roots[p];
      }
      for_each_lower([&](int i, int j) {
        if (j > p) diagonal(i, j) = MulSub(diagonal(i, p), Conj(diagonal(j, p)), diagonal(i, j));
      });
    }
    team.Once([&] { for_each_lower([&](int i, int j) { a(k + i, k + j) = diagonal(i, j); }); });

    // Only the last panel is narrow, and nothing lies below it.
    if constexpr (kSize == kPanel<Team, Element>) {
      // L₂₁ = (A₂₁ - L₂₀ L₁₀ᴴ) L₁₁⁻ᴴ
      team.ForEachStrip(kStrip<Team, Element, kSize>, k + kSize, a.rows, [&](int row, auto height) {
        auto tile = Tile<Element, height, kSize>::Load(a.From(row, k));
        tile.template SubtractProduct<Conjugate::kRight>(a.From(row, 0), done, k);
        tile.ForEachIndex([&](int i, int j) {
          JL_UNROLL for (int p = 0; p < kSize; ++p) {
            if (p < j) tile(i, j) = MulSub(tile(i, p), Conj(diagonal(j, p)), tile(i, j));
          }
          tile(i, j) = tile(i, j) * inverse_roots[j];
        });
        tile.Store(a.From(row, k));
      });
    }
  });
  return failed;
}

}  // namespace jax_linalg::JL_ISA
