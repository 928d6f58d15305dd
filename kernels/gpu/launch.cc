#include "kernels/gpu/launch.h"

#include <algorithm>
#include <bit>
#include <climits>

namespace jax_linalg::gpu {
namespace {

// A larger team may span warps on some device, and so must be the whole block.
constexpr int kNarrowestWarp = 32;

bool IsThreadCount(int64_t count) {
  return count > 0 && count <= kMostBlockThreads &&
         std::has_single_bit(static_cast<uint64_t>(count));
}

size_t DivideUp(size_t x, size_t y) { return (x + y - 1) / y; }

// An odd multiple of the team's size, in elements. With odd row strides too, the threads of a warp
// then reach different banks whether they spread along rows or along columns.
size_t SlotBytes(size_t scratch_bytes, size_t element_bytes, int team_threads) {
  const size_t unit = element_bytes * (team_threads < kNarrowestWarp ? team_threads : 1);
  return scratch_bytes == 0 ? 0 : (DivideUp(scratch_bytes, unit) | 1) * unit;
}

const char* UseSharedMemory(const Variants& variants, Preference preference, Launch& launch) {
  const int warp = ThisRuntime().widest_warp;
  int narrowest = preference.team_threads, widest = std::max(warp, narrowest);
  if (variants.team_threads) narrowest = widest = variants.team_threads;
  for (int team = narrowest; team <= widest; team *= 2) {
    const Variant variant = team == 1 && variants.in_registers.entry ? variants.in_registers
                                                                     : variants.in_shared_memory;
    const size_t slot = SlotBytes(variant.scratch_bytes, variants.element_bytes, team);
    int block = team > kNarrowestWarp ? team : std::max<int>(preference.block_threads, warp);
    const auto fits = [&] { return slot <= launch.most_shared_bytes / (block / team); };
    while (!fits() && block > std::max(warp, team)) block /= 2;
    if (!fits()) continue;
    launch.entry = variant.entry;
    launch.block_threads = block;
    launch.shared_bytes = block / team * slot;
    launch.arguments.team_threads = team;
    launch.arguments.slot_bytes = slot;
    return nullptr;
  }
  return "the matrix does not fit in shared memory";
}

const char* UseWorkspace(const Variants& variants, std::span<char> workspace, Launch& launch) {
  const Variant variant = variants.in_global_memory;
  if (variant.entry == nullptr) return "takes no workspace";
  if (variant.scratch_bytes > INT_MAX / 2) return "the matrix is too large";
  const size_t slot =
      DivideUp(variant.scratch_bytes, variants.element_bytes) * variants.element_bytes;
  if (workspace.size() / launch.arguments.call.batch < slot) return "the workspace is too small";
  launch.entry = variant.entry;
  launch.block_threads = launch.arguments.team_threads = kMostBlockThreads;
  launch.arguments.slot_bytes = slot;
  launch.arguments.workspace = workspace.data();
  return nullptr;
}

}  // namespace

size_t LeastBytesForAMatrix(const Variants& variants) {
  const size_t scratch_bytes = variants.in_shared_memory.scratch_bytes;
  if (const int team = variants.team_threads)  // A block is at least a warp of such teams.
    return ThisRuntime().widest_warp / team *
           SlotBytes(scratch_bytes, variants.element_bytes, team);
  return SlotBytes(scratch_bytes, variants.element_bytes, kNarrowestWarp);
}

const char* Arrange(const Call& call, const Variants& variants, Preference preference,
                    std::span<char> workspace, Launch& launch) {
  if (!IsThreadCount(preference.team_threads) || !IsThreadCount(preference.block_threads)) {
    return "thread counts must be powers of two, up to 256";
  }
  if (preference.shared_bytes < 0 || preference.shared_bytes > INT_MAX)
    return "shared_bytes is out of range";
  launch = {};
  launch.arguments.call = call;
  launch.most_shared_bytes = preference.shared_bytes;
  const char* problem = workspace.empty() ? UseSharedMemory(variants, preference, launch)
                                          : UseWorkspace(variants, workspace, launch);
  if (problem) return problem;
  const size_t blocks = DivideUp(call.batch, launch.block_threads / launch.arguments.team_threads);
  launch.blocks = static_cast<int>(std::min<size_t>(blocks, ThisRuntime().most_blocks));
  return nullptr;
}

}  // namespace jax_linalg::gpu
