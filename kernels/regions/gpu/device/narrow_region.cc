#include "kernels/regions/gpu/interpreter.h"

namespace jax_linalg::gpu {

JL_KERNEL InterpretNarrowOnChip(const RegionArguments arguments) {
  const CopyGroup group(arguments.team_threads);
  InterpretBatch<uint32_t>(arguments, group, group.SharedSlot(arguments.slot_bytes));
}

const void* NarrowRegionOnChip() { return reinterpret_cast<const void*>(InterpretNarrowOnChip); }

}  // namespace jax_linalg::gpu
