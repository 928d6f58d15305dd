// HIP's side of gpu/device.h, in Clang's built-in functions, which need no device library.
#pragma once

#include "kernels/gpu/kernel.h"
#include "kernels/rocm/hip_abi.h"

#define JL_KERNEL __attribute__((global, amdgpu_flat_work_group_size(1, kMostBlockThreads))) void
#define JL_DEVICE __attribute__((device, always_inline)) inline

namespace jax_linalg::gpu {

extern __attribute__((shared, aligned(16))) char shared_memory[];

// Instinct cards are gfx9. Radeons are later, and Clang gives them waves of 32.
#ifdef __GFX9__
JL_DEVICE constexpr int WarpWidth() { return 64; }
JL_DEVICE uint64_t Ballot(bool holds) { return __builtin_amdgcn_ballot_w64(holds); }
#else
JL_DEVICE constexpr int WarpWidth() { return 32; }
// This does not compile for waves of 64, with which a shuffle would span only half of one.
JL_DEVICE uint64_t Ballot(bool holds) { return __builtin_amdgcn_ballot_w32(holds); }
#endif

JL_DEVICE int ThreadIndex() { return __builtin_amdgcn_workitem_id_x(); }
JL_DEVICE int BlockThreads() { return __builtin_amdgcn_workgroup_size_x(); }
JL_DEVICE int BlockIndex() { return __builtin_amdgcn_workgroup_id_x(); }
// AMD counts a grid in threads.
JL_DEVICE int GridBlocks() { return __builtin_amdgcn_grid_size_x() / BlockThreads(); }
JL_DEVICE char* SharedMemory() { return shared_memory; }

JL_DEVICE void SyncBlock() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Lanes run in lockstep, so this only keeps the compiler from moving accesses across it.
JL_DEVICE void SyncWarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

JL_DEVICE int Shuffle(int word, int lane) { return __builtin_amdgcn_ds_bpermute(lane * 4, word); }
JL_DEVICE int ShuffleXor(int word, int distance) {
  return Shuffle(word, ThreadIndex() % WarpWidth() ^ distance);
}

}  // namespace jax_linalg::gpu
