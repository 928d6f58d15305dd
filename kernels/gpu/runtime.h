// What the host needs from a vendor. Each vendor's directory implements it in runtime.cc.
#pragma once

#include "kernels/gpu/kernel.h"

namespace jax_linalg::gpu {

struct Runtime {
  const char* vendor;         // JAX's name for the platform.
  const char* architectures;  // Those compiled for, separated by spaces.
  int widest_warp;            // Blocks are whole warps on any of them.
  int most_blocks;            // In one launch. Kernels loop over a larger batch.
  size_t shared_bytes;        // What a block may have on all of them.
  bool has_streams = true;
};

const Runtime& ThisRuntime();

struct Launch {
  const void* entry;
  int blocks, block_threads;
  size_t shared_bytes;
  size_t most_shared_bytes;  // The same for every launch, so that no thread lowers another's limit.
  Arguments arguments;
};

// Puts a launch on a stream of the current device, without waiting or allocating.
// Returns null, or why it was refused.
const char* Enqueue(const Launch& launch, void* stream);

}  // namespace jax_linalg::gpu
