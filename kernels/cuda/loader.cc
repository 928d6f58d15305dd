// The code is PTX, which the driver compiles for the device.

#include "kernels/regions/gpu/loader.h"

#include <cuda_runtime_api.h>

static_assert(CUDART_VERSION >= 12080, "Loading generated kernels needs CUDA 12.8 or newer.");

namespace jax_linalg::regions {
namespace {

const char* Problem(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace

Architecture LoadableArchitecture() { return Architecture::kCuda; }

const char* CurrentDevice(int& device) { return Problem(cudaGetDevice(&device)); }

const char* Load(const Code& code, LoadedKernel& kernel) {
  cudaLibrary_t library;
  cudaError_t status =
      cudaLibraryLoadData(&library, code.bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (status != cudaSuccess) return Problem(status);
  cudaKernel_t function = nullptr;
  status = cudaLibraryGetKernel(&function, library, kGeneratedKernelName);
  // The driver is lazy. Asking about the kernel makes it load now, and not at the first launch.
  cudaFuncAttributes attributes;
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, function);
  kernel = {library, function};
  if (status != cudaSuccess) Unload(kernel);
  return Problem(status);
}

void Unload(const LoadedKernel& kernel) {
  cudaLibraryUnload(static_cast<cudaLibrary_t>(kernel.module));
}

const char* Enqueue(const LoadedKernel& kernel, const format::Grid& grid, void** parameters,
                    void* stream) {
  return Problem(cudaLaunchKernel(kernel.function, dim3(grid.blocks), dim3(grid.block_threads),
                                  parameters, 0, static_cast<cudaStream_t>(stream)));
}

}  // namespace jax_linalg::regions
