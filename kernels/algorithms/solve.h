// Linear systems, factored and solved in one go. Both destroy A and overwrite B with A⁻¹ B.
#pragma once

#include "kernels/algorithms/cholesky.h"
#include "kernels/algorithms/lu.h"

namespace jax_linalg::JL_ISA {

template <class Team, class Element>
JL_INLINE void Solve(Team team, Matrix<Element> a, Matrix<Element> b) {
  Lu(team, a, [&](int, RealOf<Element>, const auto& exchange) { exchange.Apply(team, b); });
  TriangularSolve(team, a, b, /*lower=*/true, /*unit_diagonal=*/true);
  TriangularSolve(team, a, b, /*lower=*/false, /*unit_diagonal=*/false);
}

// Reads the lower triangle. A matrix that is not positive definite gives NaN.
template <class Team, class Element>
JL_INLINE void SolvePositiveDefinite(Team team, Matrix<Element> a, Matrix<Element> b) {
  const auto failed = Cholesky(team, a);
  TriangularSolve(team, a, b, /*lower=*/true, /*unit_diagonal=*/false);
  // Lᴴ X = Y is Lᵀ conj(X) = conj(Y).
  ConjugateInPlace(team, b);
  TriangularSolve(team, a.Transposed(), b, /*lower=*/false, /*unit_diagonal=*/false);
  ConjugateInPlace(team, b);
  Invalidate(team, b, failed);
}

}  // namespace jax_linalg::JL_ISA
