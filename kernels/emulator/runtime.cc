#include "kernels/gpu/runtime.h"

#include <cfenv>
#include <cstdlib>
#include <string_view>

#include "kernels/emulator/block.h"
#include "kernels/emulator/model.h"

namespace jax_linalg::gpu {

Runtime& ActiveModel() {
  static Runtime model = [] {
    const char* vendor = std::getenv("JL_EMULATE");
    return vendor && std::string_view(vendor) == "rocm" ? kRocmModel : kCudaModel;
  }();
  return model;
}

const Runtime& ThisRuntime() { return ActiveModel(); }

// Runs the launch there and then.
const char* Enqueue(const Launch& launch, void*) {
  const Runtime& model = ActiveModel();
  if (launch.blocks < 1 || launch.blocks > model.most_blocks) return "illegal grid size";
  if (launch.block_threads < 1 || launch.block_threads > kMostBlockThreads ||
      launch.block_threads % model.widest_warp != 0) {
    return "illegal block size";
  }
  if (launch.shared_bytes > launch.most_shared_bytes ||
      launch.most_shared_bytes > model.shared_bytes) {
    return "too much shared memory";
  }

  // GPUs keep the subnormal numbers that XLA's threads flush.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  const char* problem = nullptr;
  for (int index = launch.blocks - 1; index >= 0 && !problem; --index)
    problem = RunBlock(launch, index);
  std::fesetenv(&callers);
  return problem;
}

}  // namespace jax_linalg::gpu
