// CUDA's side of gpu/device.h, in Clang's built-in functions, which need no toolkit header.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gpu/kernel.h"

// Without the 1, the assembler spills registers to fit more blocks.
#define JL_KERNEL __attribute__((global, launch_bounds(kMostBlockThreads, 1))) void
#define JL_DEVICE __attribute__((device, always_inline)) inline

// Clang calls this from the stub that stands for a kernel on the host.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                size_t shared_bytes, struct CUstream_st* stream);

namespace jax_linalg::gpu {

extern __attribute__((shared, aligned(16))) char shared_memory[];

inline constexpr unsigned kAllLanes = ~0u;

JL_DEVICE constexpr int WarpWidth() { return 32; }
JL_DEVICE int ThreadIndex() { return __nvvm_read_ptx_sreg_tid_x(); }
JL_DEVICE int BlockThreads() { return __nvvm_read_ptx_sreg_ntid_x(); }
JL_DEVICE int BlockIndex() { return __nvvm_read_ptx_sreg_ctaid_x(); }
JL_DEVICE int GridBlocks() { return __nvvm_read_ptx_sreg_nctaid_x(); }
JL_DEVICE char* SharedMemory() { return shared_memory; }

JL_DEVICE void SyncBlock() { __syncthreads(); }
JL_DEVICE void SyncWarp() { __nvvm_bar_warp_sync(kAllLanes); }
JL_DEVICE uint64_t Ballot(bool holds) { return __nvvm_vote_ballot_sync(kAllLanes, holds); }
JL_DEVICE int Shuffle(int word, int lane) {
  return __nvvm_shfl_sync_idx_i32(kAllLanes, word, lane, WarpWidth() - 1);
}
JL_DEVICE int ShuffleXor(int word, int distance) {
  return __nvvm_shfl_sync_bfly_i32(kAllLanes, word, distance, WarpWidth() - 1);
}

}  // namespace jax_linalg::gpu
