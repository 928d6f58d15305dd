// What a generated kernel needs from a vendor. Each vendor's directory implements it in loader.cc.
//
// A function that can fail returns null, or else the reason.
#pragma once

#include "kernels/regions/code.h"

namespace jax_linalg::regions {

inline constexpr char kGeneratedKernelName[] = "region";

// What this vendor's code must be for.
Architecture LoadableArchitecture();

// Code on one device, and its kernel, as the vendor's runtime names them.
struct LoadedKernel {
  void* module = nullptr;
  void* function = nullptr;
};

// The device that XLA has made current for this thread.
const char* CurrentDevice(int& device);

// Loads the code for the current device. Its bytes must outlive the kernel.
const char* Load(const Code& code, LoadedKernel& kernel);
void Unload(const LoadedKernel& kernel);

// Puts a launch on a stream of the current device. `parameters` holds the address of each.
const char* Enqueue(const LoadedKernel& kernel, const format::Grid& grid, void** parameters,
                    void* stream);

}  // namespace jax_linalg::regions
