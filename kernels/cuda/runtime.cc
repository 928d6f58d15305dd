#include "kernels/gpu/runtime.h"

#include <cuda_runtime_api.h>

#include <climits>

namespace jax_linalg::gpu {

const Runtime& ThisRuntime() {
  static constexpr Runtime kRuntime = {"cuda", JL_ARCHITECTURES, 32, INT_MAX, 99 << 10};
  return kRuntime;
}

const char* Enqueue(const Launch& launch, void* stream) {
  cudaError_t status = cudaSuccess;
  // A kernel must ask for more than 48 KiB, and on each device.
  if (launch.shared_bytes > 48 << 10) {
    status = cudaFuncSetAttribute(launch.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  static_cast<int>(launch.most_shared_bytes));
  }
  if (status == cudaSuccess) {
    Arguments arguments = launch.arguments;
    void* parameters[] = {&arguments};
    status = cudaLaunchKernel(launch.entry, dim3(launch.blocks), dim3(launch.block_threads),
                              parameters, launch.shared_bytes, static_cast<cudaStream_t>(stream));
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace jax_linalg::gpu
