// Lays a call out on a grid.
#pragma once

#include <span>

#include "kernels/gpu/runtime.h"

namespace jax_linalg::gpu {

// The shape that the caller would like; jax_linalg/gpu/launch.py chooses it.
// It changes no bit of a result.
struct Preference {
  int64_t team_threads = 1;
  int64_t block_threads = 128;
  int64_t shared_bytes = 48 << 10;  // The most that a block may have.
};

// With this much shared memory for a block, or workspace for each matrix, a call can be launched.
size_t LeastBytesForAMatrix(const Variants& variants);

// Fills in `launch`, with smaller blocks and then larger teams until the scratch fits in shared
// memory, unless there is a workspace. Returns null, or what is wrong.
const char* Arrange(const Call& call, const Variants& variants, Preference preference,
                    std::span<char> workspace, Launch& launch);

}  // namespace jax_linalg::gpu
