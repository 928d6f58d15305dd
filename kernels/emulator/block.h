#pragma once

#include "kernels/gpu/runtime.h"

namespace jax_linalg::gpu {

// Runs one block of a launch. Its threads are fibers that take turns at random, each as far as its
// next barrier, so that a missing barrier changes the result. Its shared memory is a heap block of
// exactly the size asked for, full of NaN. Returns null, or the rule that the kernel broke.
const char* RunBlock(const Grid& grid, AnyArgument argument, int index);

}  // namespace jax_linalg::gpu
