#include "kernels/gpu/runtime.h"

#include "kernels/rocm/hip_abi.h"

namespace jax_linalg::gpu {

const Runtime& ThisRuntime() {
  // A grid must have fewer than 2³² threads.
  static constexpr Runtime kRuntime = {"rocm", JL_ARCHITECTURES, 64, UINT32_MAX / kMostBlockThreads,
                                       64 << 10};
  return kRuntime;
}

const char* Enqueue(const Launch& launch, void* stream) {
  Arguments arguments = launch.arguments;
  void* parameters[] = {&arguments};
  const auto along_x = [](uint32_t size) { return dim3{size, 1, 1}; };
  const int status =
      hipLaunchKernel(launch.entry, along_x(launch.blocks), along_x(launch.block_threads),
                      parameters, launch.shared_bytes, static_cast<ihipStream_t*>(stream));
  return status == 0 ? nullptr : hipGetErrorString(status);
}

}  // namespace jax_linalg::gpu
