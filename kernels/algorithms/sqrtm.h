// The principal square root, from the complex Schur form (Björck & Hammarling, 1983).
#pragma once

#include "kernels/algorithms/product.h"
#include "kernels/algorithms/schur.h"

namespace jax_linalg::JL_ISA {

// Overwrites upper triangular T with its root, one superdiagonal after another.
template <class Team, class Element>
JL_INLINE void TriangularRoot(Team team, Matrix<Element> t) {
  team.ForEach(0, t.rows, [&](int i) { t(i, i) = PrincipalRoot(t(i, i)); });
  for (int distance = 1; distance < t.rows; ++distance) {
    team.ForEach(0, t.rows - distance, [&](int i) {
      const int j = i + distance;
      Element rest = t(i, j);
      for (int k = i + 1; k < j; ++k) rest = MulSub(t(i, k), t(k, j), rest);
      // A repeated zero eigenvalue is harmless as long as nothing couples it.
      t(i, j) = Select(IsZero(rest), Element(0), Divide(rest, t(i, i) + t(j, j)));
    });
  }
}

// Overwrites complex A with its root. `z` and `product` are scratch of its shape.
template <class Team, class Element>
JL_INLINE void Sqrtm(Team team, Matrix<Element> a, Matrix<Element> z, Matrix<Element> product,
                     SchurWork<Element> work) {
  Schur(team, a, z, work);
  TriangularRoot(team, a);
  Product(team, z, a, product);
  ConjugateInPlace(team, z);
  Product(team, product, z.Transposed(), a);
}

}  // namespace jax_linalg::JL_ISA
