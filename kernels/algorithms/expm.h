// The matrix exponential by scaling and squaring (Higham, SIAM J. Matrix Anal. Appl. 26, 2005).
// Each matrix has its own scaling, and all have the Padé degree that suits the largest norm.
#pragma once

#include "kernels/algorithms/product.h"
#include "kernels/algorithms/solve.h"
#include "kernels/algorithms/working_range.h"

namespace jax_linalg::JL_ISA {

// Coefficient j of the numerator of the diagonal Padé approximant, with the first equal to one.
constexpr double PadeCoefficient(int degree, int j) {
  return j == 0 ? 1
                : PadeCoefficient(degree, j - 1) * (degree - j + 1) / (j * (2 * degree - j + 1));
}

template <class Element>
struct ExpmWork {
  Matrix<Element> a2, a4, a6, u, v;
};

// Overwrites A with its exponential, or with NaN if it holds NaN or Inf.
template <class Team, class Element>
JL_INLINE void Expm(Team team, Matrix<Element> a, ExpmWork<Element> work) {
  using Real = RealOf<Element>;
  constexpr bool kSingle = sizeof(ScalarOf<Real>) == 4;
  constexpr int kDegree = kSingle ? 7 : 13;
  constexpr double kLargestNorm = kSingle ? 3.925724783138660 : 5.371920351148152;
  const auto failed = ZeroNonFinite(team, a);

  // Twice ‖A‖₁ / kLargestNorm, summed so that it cannot overflow until it is far beyond any use.
  const Real excess = team.Largest(a.cols, [&](int j) {
    Real sum = 0;
    for (int i = 0; i < a.rows; ++i) sum = MulAdd(Abs1(a(i, j)), Real(2 / kLargestNorm), sum);
    return sum;
  });
  const Scale scale(Max(excess, Real(1)));
  Assign(team, a, [&](int i, int j) { return a(i, j) * scale.down; });

  const auto& [a2, a4, a6, u, v] = work;
  Product(team, a, a, a2), Product(team, a2, a2, a4), Product(team, a4, a2, a6);
  // Sets `sum` to the terms of one parity, as a polynomial in A², and spoils `spare`.
  const auto polynomial = [&]<int kFirst>(Constant<kFirst>, Matrix<Element> sum,
                                          Matrix<Element> spare) {
    const auto three_terms = [&]<int kStart>(Constant<kStart>, int i, int j, Element rest) {
      constexpr double kTerms[] = {PadeCoefficient(kDegree, kStart),
                                   PadeCoefficient(kDegree, kStart + 2),
                                   PadeCoefficient(kDegree, kStart + 4)};
      return MulAdd(
          Real(kTerms[0]), work.a2(i, j),
          MulAdd(Real(kTerms[1]), work.a4(i, j), MulAdd(Real(kTerms[2]), work.a6(i, j), rest)));
    };
    if constexpr (!kSingle) {
      Assign(team, spare,
             [&](int i, int j) { return three_terms(Constant<kFirst + 8>(), i, j, Element(0)); });
      Product(team, work.a6, spare, sum);
    }
    Assign(team, sum, [&](int i, int j) {
      const Element constant(Real(i != j ? 0 : kFirst == 0 ? 1 : 0.5));
      return three_terms(Constant<kFirst + 2>(), i, j, kSingle ? Element(0) : sum(i, j)) + constant;
    });
  };
  polynomial(Constant<1>(), v, u);
  Product(team, a, v, u);
  polynomial(Constant<0>(), v, a);

  // (V - U)⁻¹ (V + U)
  Assign(team, a, [&](int i, int j) { return work.v(i, j) + work.u(i, j); });
  Assign(team, v, [&](int i, int j) { return work.v(i, j) - work.u(i, j); });
  Solve(team, v, a);
  for (Real left = scale.up; Any(left > 1); left = left * Real(0.5)) {
    Product(team, a, a, u);
    Assign(team, a, [&](int i, int j) { return Select(left > 1, work.u(i, j), a(i, j)); });
  }
  Invalidate(team, a, failed);
}

}  // namespace jax_linalg::JL_ISA
