// The operations that the C library computes, for one lane after another.
#pragma once

#include "kernels/regions/format.h"

namespace jax_linalg::regions {

// x[i] = operation(x[i], y[i]) for i in [0, count). One with a single operand ignores y.
void ApplyToEach(int operation, float* x, const float* y, int count);
void ApplyToEach(int operation, double* x, const double* y, int count);

}  // namespace jax_linalg::regions
