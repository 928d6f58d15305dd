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
void SyncWarp();
uint64_t Ballot(bool holds);
int Shuffle(int word, int lane);
int ShuffleXor(int word, int distance);

}  // namespace jax_linalg::gpu
