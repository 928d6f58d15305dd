// Twiddle factors, with no math library.
#pragma once

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

// exp(-2πi k / n) for 0 ≤ k ≤ n < 2²⁸, computed in `Wide`. The angle is reduced to an octant in
// integers, so symmetries are exact and the Taylor series is short.
template <class Scalar, class Wide>
JL_INLINE Complex<Scalar> RootOfUnity(int k, int n) {
  const int quadrant = (8 * k + n) / (2 * n);
  const Wide x =
      Wide(4 * k - quadrant * n) / Wide(n) * Wide(1.570796326794896619231321691639751442L);
  Wide cosine = 1, sine = 1;
  JL_UNROLL for (int j = sizeof(Wide) == 4 ? 5 : 10; j > 0; --j) {
    cosine = 1 - x * x * (Wide(1) / Wide(2 * j * (2 * j - 1))) * cosine;
    sine = 1 - x * x * (Wide(1) / Wide(2 * j * (2 * j + 1))) * sine;
  }
  const Scalar c = static_cast<Scalar>(cosine), s = static_cast<Scalar>(x * sine);
  const Complex<Scalar> root =
      Select(quadrant % 2 == 0, Complex<Scalar>(c, -s), Complex<Scalar>(-s, -c));
  return Select(quadrant % 4 < 2, root, -root);
}

}  // namespace jax_linalg::JL_ISA
