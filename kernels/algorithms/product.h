// The matrix product, in register tiles.
#pragma once

#include "kernels/algorithms/team.h"
#include "kernels/algorithms/tile.h"

namespace jax_linalg::JL_ISA {

// C = A B, where C overlaps neither.
template <Conjugate kConjugate = Conjugate::kNeither, class Team, class Element>
JL_INLINE void InlinedProduct(Team team, Matrix<Element> a, Matrix<Element> b, Matrix<Element> c) {
  constexpr int kWidth = kPanel<Team, Element>;
  team.ForEachStrip(kStrip<Team, Element, kWidth>, 0, c.rows, [&](int row, auto height) {
    ForEachBlock<kWidth>(0, c.cols, [&](int col, auto width) {
      auto tile = Tile<Element, height, width>::Zero();
      tile.template AddProduct<kConjugate>(a.From(row, 0), b.From(0, col), a.cols);
      tile.Store(c.From(row, col));
    });
  });
}

// `InlinedProduct`, compiled once.
template <Conjugate kConjugate = Conjugate::kNeither, class Team, class Element>
JL_ROUTINE void Product(Team team, const Matrix<Element>& a, const Matrix<Element>& b,
                        const Matrix<Element>& c) {
  InlinedProduct<kConjugate>(team, a, b, c);
}

}  // namespace jax_linalg::JL_ISA
