// The error function, its complement and its inverse.
#pragma once

#include "kernels/regions/functions/logarithms.h"

namespace jax_linalg::JL_ISA::elementary {

// The fourth root of erfc falls gently enough for a polynomial, so this needs no exponential.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Erf(Real x) {
  const Real a = Min(Real(ByPrecision<T>(4, 6)), Abs(x));  // From there on it rounds to one.
  const Real root = FourthRootOfErfc(a), square = root * root;
  // An unfused product might be flushed to zero, unless it is raised first.
  constexpr T kRaise = JL_HAS_FMA ? 1 : 16;
  const Real near_zero = MulAdd(a * kRaise, ErfExcess(a * a), a * kRaise) * (1 / kRaise);
  return FlipSign(Select(a < 1, near_zero, MulSub(square, square, Real(1))), x);
}

// (1 + 2 a) exp(a²) erfc a stays near one (Shepherd and Laframboise, Math. Comp. 36, 1981).
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real Erfc(Real x) {
  const Real a = Min(Real(ByPrecision<T>(10.5, 27.5)), Abs(x));  // From there on it is zero.
  const Sum<Real> square = ExactProduct(a, a);
  const Real gaussian = ExpInRange(-square.high, -square.low), t = a / (a + 3);
  const Real tail = MulAdd(gaussian, t * ErfcSlope(t), gaussian) / (a + a + 1);
  return Select(x < 0, 2 - tail, tail);
}

// erf⁻¹(x) / x is a smooth function of w = -log(1 - x²), and of √w in the tails (Giles,
// "Approximating the erfinv function", 2011). One uniform draw in a thousand lies in the tails.
template <class Real, class T = ScalarOf<Real>>
JL_INLINE Real ErfInv(Real x) {
  const Real gap = JL_HAS_FMA ? MulSub(x, x, Real(1)) : (1 - x) * (1 + x);
  const auto [k, fraction] = Decomposed<Real>::OfNormal(gap);
  const Real f = fraction - 1, rest = f + LogExcess(f, k * kLog2Low<T>);
  const Real w = MulAdd(k, Real(-kLog2High<T>), -rest);
  // The ratio is near √π/2 + w/4. The first term of its sum is exact.
  const Real small = MulAdd(rest, Real(-0.25), Real(-3.543297241986351e-06));
  Real ratio = MulAdd(k, Real(-kLog2High<T> / 4), Real(0.88623046875)) +
               MulAdd(w, CentralInverseErf(w), small);
  const auto is_outer = gap < T(0.0019304541362277093);  // Where w > 6¼.
  IfAnyLane(is_outer, [&] {
    const Real root = Sqrt(w), w_error = (k * -kLog2High<T> - w) - rest;
    const Real low = (Residual(w, root, root) + w_error) / (root + root) + OuterInverseErf(root);
    const Real at_ends = Select(gap == 0, Real(kInfinity<T>), Real(kNaN<T>));
    ratio = Select(is_outer, Select(gap > 0, root + low, at_ends), ratio);
  });
  return ratio * x;
}

}  // namespace jax_linalg::JL_ISA::elementary
