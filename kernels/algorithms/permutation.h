// The permutation that a sequence of row exchanges amounts to.
#pragma once

#include <cstdint>

#include "kernels/algorithms/real.h"

namespace jax_linalg::JL_ISA {

// Pivots out of range follow JAX's indexing: negative ones count from the end, a read beyond
// either end is clamped, and a write there is dropped.
JL_INLINE void PivotsToPermutation(const int32_t* pivots, int count, int32_t* permutation,
                                   int size) {
  for (int i = 0; i < size; ++i) permutation[i] = i;
  for (int k = 0; k < count; ++k) {
    const int partner = pivots[k] < 0 ? pivots[k] + size : pivots[k];
    const int clamped = Min(Max(partner, 0), size - 1);
    const int32_t displaced = permutation[k];
    permutation[k] = permutation[clamped];
    if (partner == clamped) permutation[partner] = displaced;
  }
}

}  // namespace jax_linalg::JL_ISA
