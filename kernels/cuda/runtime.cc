#include "kernels/gpu/runtime.h"

#include <cuda_runtime_api.h>

#include <climits>

namespace jax_linalg::gpu {

const Runtime& ThisRuntime() {
  static constexpr Runtime kRuntime = {"cuda", JL_ARCHITECTURES, 32, INT_MAX, 99 << 10};
  return kRuntime;
}

const char* Enqueue(const Grid& grid, AnyArgument argument, void* stream) {
  cudaError_t status = cudaSuccess;
  // A kernel must ask for more than 48 KiB, and on each device.
  if (grid.shared_bytes > 48 << 10) {
    status = cudaFuncSetAttribute(grid.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  static_cast<int>(grid.most_shared_bytes));
  }
  if (status == cudaSuccess) {
    void* parameters[] = {const_cast<void*>(argument.address)};
    status = cudaLaunchKernel(grid.entry, dim3(grid.blocks), dim3(grid.block_threads), parameters,
                              grid.shared_bytes, static_cast<cudaStream_t>(stream));
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace jax_linalg::gpu
