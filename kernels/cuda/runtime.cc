#include "kernels/gpu/runtime.h"

#include <cuda_runtime_api.h>

#include <climits>

namespace jax_linalg::gpu {
namespace {

// Whatever the launch needs, so that no thread lowers the limit that another is about to use.
cudaError_t AllowAllShared(const void* kernel) {
  int device, bytes;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  if (const cudaError_t error =
          cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)) {
    return error;
  }
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

}  // namespace

const Runtime& ThisRuntime() {
  static constexpr Runtime kRuntime = {"cuda", JL_ARCHITECTURES, 32, INT_MAX, 64 << 10};
  return kRuntime;
}

const char* Enqueue(const Grid& grid, AnyArgument argument, void* stream) {
  // A kernel must ask for more than 48 KiB, and on each device.
  cudaError_t status = grid.shared_bytes > 48 << 10 ? AllowAllShared(grid.entry) : cudaSuccess;
  if (status == cudaSuccess) {
    void* parameters[] = {const_cast<void*>(argument.address)};
    status = cudaLaunchKernel(grid.entry, dim3(grid.blocks), dim3(grid.block_threads), parameters,
                              grid.shared_bytes, static_cast<cudaStream_t>(stream));
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace jax_linalg::gpu
