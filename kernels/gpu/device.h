// What kernels need from a vendor. Each vendor's device.h defines, in jax_linalg::gpu:
//
//   JL_KERNEL, JL_DEVICE                    the qualifiers of a kernel and of its functions
//   WarpWidth(), ThreadIndex(), BlockThreads(), BlockIndex(), GridBlocks()
//   SharedMemory()                          the block's, aligned to 16 bytes
//   SyncBlock(), SyncWarp()                 barriers that also order memory
//   Ballot(holds)                           a bit for each lane of the warp
//   Shuffle(word, lane)                     the word of that lane of the warp
//   ShuffleXor(word, distance)              the word of the lane whose index differs by these bits
#pragma once

#define JL_QUOTE(path) #path
// clang-format off
#define JL_DEVICE_HEADER(vendor) JL_QUOTE(kernels/vendor/device.h)
// clang-format on

#include JL_DEVICE_HEADER(JL_VENDOR)

#undef JL_DEVICE_HEADER
#undef JL_QUOTE
