// The emulator's side of gpu/device.h. Only tests use the emulator.
#pragma once

#include <cstdint>

#include "kernels/gpu/kernel.h"

#define JL_KERNEL void
#define JL_DEVICE inline

namespace jax_linalg::gpu {

int WarpWidth();
int ThreadIndex();
int BlockThreads();
int BlockIndex();
int GridBlocks();
char* SharedMemory();

void SyncBlock();
void SyncLanes(uint64_t lanes);
bool AnyLane(uint64_t lanes, bool holds);
int ShuffleXor(uint64_t lanes, int word, int distance);

}  // namespace jax_linalg::gpu
