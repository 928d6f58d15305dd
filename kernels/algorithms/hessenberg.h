// Reduction to upper Hessenberg form, A = Q H Qᴴ (Golub & Van Loan, §7.4.2).
#pragma once

#include "kernels/algorithms/householder.h"

namespace jax_linalg::JL_ISA {

// Leaves H in A, with the reflectors below its subdiagonal. `work` is as long as a row.
template <class Team, class Element>
JL_ROUTINE void Hessenberg(Team team, const Matrix<Element>& matrix, const Vector<Element>& taus,
                           const Vector<Element>& work, Zeros zeros = Zeros::kKeep) {
  const Matrix<Element> a = matrix;
  for (int k = 0; k + 1 < a.rows; ++k) {
    const Vector<Element> column = a.Column(k).From(k + 1);
    // Adding zero keeps the sign of a zero, which other lanes can change, out of the reflector.
    if (zeros == Zeros::kSkip) team.Once([&] { column[0] = column[0] + Element(0); });
    const Vector<Element> v = column.First(RowsToApply(team, AsColumn(column), zeros));
    const Element tau = MakeReflector(team, v);
    team.Once([&] { taus[k] = tau; });
    if (zeros == Zeros::kSkip && !team.Any(!IsZero(tau))) continue;

    // (A H)ᵀ = Hᵀ Aᵀ, and Hᵀ is the reflector of conj(v).
    const Vector<Element> conjugate = kIsComplex<Element> ? work.First(v.size) : v;
    if (kIsComplex<Element>) team.ForEach(1, v.size, [&](int i) { conjugate[i] = Conj(v[i]); });
    Reflect(team, conjugate, tau, a.From(0, k + 1).Transposed());
    Reflect(team, v, Conj(tau), a.From(k + 1, k + 1));
  }
}

}  // namespace jax_linalg::JL_ISA
