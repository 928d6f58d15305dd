#include "kernels/gpu/runtime.h"

#include <cfenv>
#include <cstdlib>
#include <string_view>

#include "kernels/emulator/block.h"
#include "kernels/emulator/model.h"

namespace jax_linalg::gpu {

Model& ActiveModel() {
  static Model model = [] {
    const char* name = std::getenv("JL_EMULATE");
    for (const Model& known : kModels)
      if (name && std::string_view(name) == known.name) return known;
    return kModels[0];
  }();
  return model;
}

const Runtime& ThisRuntime() { return ActiveModel(); }

// Runs the launch there and then.
const char* Enqueue(const Grid& grid, AnyArgument argument, void*) {
  const Runtime& model = ActiveModel();
  if (grid.blocks < 1 || grid.blocks > model.most_blocks) return "illegal grid size";
  if (grid.block_threads < 1 || grid.block_threads > kMostBlockThreads ||
      grid.block_threads % model.widest_warp != 0) {
    return "illegal block size";
  }
  if (grid.shared_bytes > grid.most_shared_bytes || grid.most_shared_bytes > model.shared_bytes) {
    return "too much shared memory";
  }

  // GPUs keep the subnormal numbers that XLA's threads flush.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  const char* problem = nullptr;
  for (int index = grid.blocks - 1; index >= 0 && !problem; --index)
    problem = RunBlock(grid, argument, index);
  std::fesetenv(&callers);
  return problem;
}

}  // namespace jax_linalg::gpu
