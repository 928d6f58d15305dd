// Sums over the batch, as every interpreter keeps them.
#pragma once

#include "kernels/algorithms/compiler.h"

namespace jax_linalg::JL_ISA {

// Adds a term to a sum, and what rounding took from it to `error` (Knuth's TwoSum).
template <class T>
JL_INLINE void AddKeepingError(T term, T& sum, T& error) {
  const T rounded = sum + term, added = rounded - sum;
  error += (sum - (rounded - added)) + (term - added);
  sum = rounded;
}

}  // namespace jax_linalg::JL_ISA
