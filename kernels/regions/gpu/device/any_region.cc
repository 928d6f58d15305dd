#include "kernels/regions/gpu/interpreter.h"

namespace jax_linalg::gpu {

JL_KERNEL InterpretAny(const RegionArguments arguments) {
  const CopyGroup group(arguments.team_threads);
  const int64_t team = (BlockIndex() * BlockThreads() + ThreadIndex()) / arguments.team_threads;
  char* slot = arguments.workspace ? arguments.workspace + team * arguments.slot_bytes
                                   : group.SharedSlot(arguments.slot_bytes);
  InterpretBatch<uint64_t>(arguments, group, slot);
}

const void* AnyRegion() { return reinterpret_cast<const void*>(InterpretAny); }

}  // namespace jax_linalg::gpu
