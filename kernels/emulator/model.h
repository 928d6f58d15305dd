// The device that the emulator plays.
#pragma once

#include "kernels/gpu/runtime.h"

namespace jax_linalg::gpu {

// So few blocks make a grid that small tests pass its limit. An A10 and an MI200, otherwise.
inline constexpr Runtime kCudaModel = {"cuda", "emulated", 32, 3, 99 << 10, false};
inline constexpr Runtime kRocmModel = {"rocm", "emulated", 64, 3, 64 << 10, false};

// CUDA's at first, or ROCm's with JL_EMULATE=rocm.
Runtime& ActiveModel();

}  // namespace jax_linalg::gpu
