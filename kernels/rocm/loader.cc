// The code is a linked code object, for one architecture.

#include "kernels/regions/gpu/loader.h"

#include "kernels/rocm/hip_abi.h"

namespace jax_linalg::regions {
namespace {

const char* Problem(int status) { return status == 0 ? nullptr : hipGetErrorString(status); }

}  // namespace

Architecture LoadableArchitecture() { return Architecture::kRocm; }

const char* CurrentDevice(int& device) { return Problem(hipGetDevice(&device)); }

const char* Load(const Code& code, LoadedKernel& kernel) {
  if (const int status = hipModuleLoadData(&kernel.module, code.bytes.data()))
    return Problem(status);
  const int status = hipModuleGetFunction(&kernel.function, kernel.module, kGeneratedKernelName);
  if (status != 0) Unload(kernel);
  return Problem(status);
}

void Unload(const LoadedKernel& kernel) { hipModuleUnload(kernel.module); }

const char* Enqueue(const LoadedKernel& kernel, const format::Grid& grid, void** parameters,
                    void* stream) {
  return Problem(hipModuleLaunchKernel(kernel.function, grid.blocks, 1, 1, grid.block_threads, 1, 1,
                                       0, static_cast<ihipStream_t*>(stream), parameters, nullptr));
}

}  // namespace jax_linalg::regions
