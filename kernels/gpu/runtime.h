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

// A kernel, and the threads and the shared memory that it runs with.
struct Grid {
  const void* entry;
  int blocks, block_threads;
  size_t shared_bytes;
  size_t most_shared_bytes;  // The same for every launch, so that no thread lowers another's limit.
};

// A launch of a kernel that has one parameter.
template <class Parameter>
struct LaunchOf : Grid {
  Parameter arguments;
};
using Launch = LaunchOf<Arguments>;

// A kernel's argument, of any type. Only the emulator needs `call`, which passes it to a kernel.
struct AnyArgument {
  const void* address;
  void (*call)(const void* entry, const void* address);
};

// Puts a launch on a stream of the current device, without waiting or allocating.
// Returns null, or why it was refused.
const char* Enqueue(const Grid& grid, AnyArgument argument, void* stream);

template <class Parameter>
const char* Enqueue(const LaunchOf<Parameter>& launch, void* stream) {
  const auto call = [](const void* entry, const void* address) {
    const auto kernel = reinterpret_cast<void (*)(Parameter)>(const_cast<void*>(entry));
    kernel(*static_cast<const Parameter*>(address));
  };
  return Enqueue(launch, {&launch.arguments, call}, stream);
}

}  // namespace jax_linalg::gpu
