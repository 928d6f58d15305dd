// The device that the emulator plays.
#pragma once

#include "kernels/gpu/runtime.h"

namespace jax_linalg::gpu {

struct Model {
  Runtime runtime;
  size_t shared_bytes;  // The most that a block may have.
};

// So few blocks make a grid that small tests pass its limit. An A10 and an MI200, otherwise.
inline constexpr Model kCudaModel = {{"cuda", "emulated", 32, 3, false}, 99 << 10};
inline constexpr Model kRocmModel = {{"rocm", "emulated", 64, 3, false}, 64 << 10};

// CUDA's at first, or ROCm's with JL_EMULATE=rocm.
Model& ActiveModel();

}  // namespace jax_linalg::gpu
