#include "kernels/gpu/runtime.h"

#include "kernels/rocm/hip_abi.h"

namespace jax_linalg::gpu {

const Runtime& ThisRuntime() {
  // Blocks of 64 are whole waves on a Radeon too. A grid must have fewer than 2³² threads.
  static constexpr Runtime kRuntime = {"rocm", JL_ARCHITECTURES, 64, UINT32_MAX / kMostBlockThreads,
                                       64 << 10};
  return kRuntime;
}

const char* Enqueue(const Grid& grid, AnyArgument argument, void* stream) {
  void* parameters[] = {const_cast<void*>(argument.address)};
  const auto along_x = [](uint32_t size) { return dim3{size, 1, 1}; };
  const int status =
      hipLaunchKernel(grid.entry, along_x(grid.blocks), along_x(grid.block_threads), parameters,
                      grid.shared_bytes, static_cast<ihipStream_t*>(stream));
  return status == 0 ? nullptr : hipGetErrorString(status);
}

}  // namespace jax_linalg::gpu
