// Rank-one changes of a Cholesky factor (Golub & Van Loan, §6.5.4).
#pragma once

#include "kernels/algorithms/elementwise.h"

namespace jax_linalg::JL_ISA {

// Overwrites the upper triangle R with that of the factor of Rᴴ R ± zᴴ z, for a row z. Step k
// rotates z into row k of R, so that zₖ vanishes. Where it is zero already, the row stays as it is.
//
// To subtract, the rotation is hyperbolic. It is stable if the new z is formed from the new row
// (Bojanczyk, Brent, Van Dooren and de Hoog, SIAM J. Sci. Stat. Comput. 8, 1987). A difference that
// is not positive definite leaves NaN on the diagonal.
template <class Team, class Element>
JL_INLINE void CholeskyUpdate(Team team, Matrix<Element> r, Vector<Element> z, bool subtracts) {
  using Real = RealOf<Element>;
  const auto modulus = [](Element x) {
    return kIsComplex<Element> ? Hypot(Re(x), Im(x)) : Abs(Re(x));
  };
  for (int k = 0; k < r.rows; ++k) {
    const Element a = r(k, k), b = z[k];
    const Real x = modulus(a), y = modulus(b);
    const Real length = subtracts ? Sqrt(x - y) * Sqrt(x + y) : Hypot(x, y);
    const auto stays = IsZero(b);
    const Element one(1), zero(0);
    const Element c = Select(stays, one, a / length), s = Select(stays, zero, b / length);
    const Element diagonal = Select(stays, a, Element(Select(length > 0, length, kNaN<Real>)));
    team.Once([&] { r(k, k) = diagonal; });
    if (subtracts) {
      const Element secant = Select(stays, one, Divide(one, Conj(c)));
      team.ForEach(k + 1, r.cols, [&](int j) {
        r(k, j) = MulSub(Conj(s), z[j], Conj(c) * r(k, j));
        z[j] = MulSub(s, r(k, j), z[j]) * secant;
      });
    } else {
      team.ForEach(k + 1, r.cols, [&](int j) {
        const Element own = r(k, j);
        r(k, j) = MulAdd(Conj(s), z[j], Conj(c) * own);
        z[j] = MulSub(s, own, c * z[j]);
      });
    }
  }
}

}  // namespace jax_linalg::JL_ISA
