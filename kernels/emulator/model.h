// The devices that the emulator plays.
#pragma once

#include "kernels/gpu/runtime.h"

namespace jax_linalg::gpu {

struct Model : Runtime {
  const char* name;
  int warp;  // The device's own, which the host code does not know.
};

// So few blocks make a grid that small tests pass its limit.
inline constexpr Model kModels[] = {
    {{"cuda", "emulated", 32, 3, 227 << 10, false}, "cuda", 32},  // An H100.
    {{"rocm", "emulated", 64, 3, 64 << 10, false}, "rocm", 64},   // An MI200.
    {{"cuda", "emulated", 32, 3, 64 << 10, false}, "t4", 32},
    {{"rocm", "emulated", 64, 3, 64 << 10, false}, "radeon", 32},
};

// At first the one that JL_EMULATE names, or else the H100.
Model& ActiveModel();

}  // namespace jax_linalg::gpu
