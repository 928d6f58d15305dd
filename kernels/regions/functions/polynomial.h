#pragma once

#include "kernels/algorithms/real.h"

namespace jax_linalg::JL_ISA::elementary {

template <class Real>
inline constexpr bool kIsSingle = sizeof(ScalarOf<Real>) == 4;

template <class Real>
JL_INLINE constexpr ScalarOf<Real> ByPrecision(double in_single, double in_double) {
  return static_cast<ScalarOf<Real>>(kIsSingle<Real> ? in_single : in_double);
}

// Sums the terms in pairs, and those in pairs again (Estrin).
template <class Real, int kCount>
JL_INLINE Real SumInPairs(Real x, const Real (&terms)[kCount]) {
  if constexpr (kCount == 1) {
    return terms[0];
  } else {
    Real pairs[(kCount + 1) / 2];
    JL_UNROLL for (int i = 0; i < kCount; i += 2) {
      pairs[i / 2] = i + 1 < kCount ? MulAdd(terms[i + 1], x, terms[i]) : terms[i];
    }
    return SumInPairs(x * x, pairs);
  }
}

// c₀ + c₁ x + c₂ x² + …. Horner's rule takes the fewest steps, but each waits for the one before.
template <class Real, class T, class... More>
JL_INLINE Real Polynomial(Real x, T first, More... more) {
  if constexpr (sizeof...(more) == 0) {
    return Real(first);
  } else if constexpr (sizeof...(more) < 6) {
    return MulAdd(Polynomial(x, more...), x, Real(first));
  } else {
    const Real terms[] = {Real(more)...};
    return MulAdd(SumInPairs(x, terms), x, Real(first));
  }
}

}  // namespace jax_linalg::JL_ISA::elementary
