// The code is the GPUs' kernel compiled for the host, where a thread is told its indices.

#include "kernels/regions/gpu/loader.h"

#include <memory>

#include "kernels/emulator/device.h"
#include "kernels/gpu/runtime.h"
#include "kernels/regions/executable_memory.h"

namespace jax_linalg::regions {

Architecture LoadableArchitecture() { return kHostArchitecture; }

const char* CurrentDevice(int& device) {
  device = 0;
  return nullptr;
}

const char* Load(const Code& code, LoadedKernel& kernel) {
  auto memory = std::make_unique<ExecutableMemory>(code);
  kernel.function = memory->entry();
  if (kernel.function == nullptr) return "the system allows no executable memory";
  kernel.module = memory.release();
  return nullptr;
}

void Unload(const LoadedKernel& kernel) { delete static_cast<ExecutableMemory*>(kernel.module); }

const char* Enqueue(const LoadedKernel& kernel, const format::Grid& grid, void** parameters,
                    void* stream) {
  const auto call = [](const void* entry, const void* parameters) {
    using Thread = void (*)(const void* parameters, int block, int thread);
    const auto thread = reinterpret_cast<Thread>(const_cast<void*>(entry));
    thread(parameters, gpu::BlockIndex(), gpu::ThreadIndex());
  };
  const gpu::Grid launch = {kernel.function, grid.blocks, grid.block_threads, 0, 0};
  return gpu::Enqueue(launch, {parameters, call}, stream);
}

}  // namespace jax_linalg::regions
