// The part of HIP's C interface that we use. It is the same in ROCm 5, 6 and 7, so one object
// serves them all.
#pragma once

#include <cstddef>
#include <cstdint>

struct dim3 {
  uint32_t x, y, z;
};

// A status is a hipError_t, which is zero for success.
extern "C" {
int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                    size_t shared_bytes, struct ihipStream_t* stream);
const char* hipGetErrorString(int status);
int hipGetDevice(int* device);
int hipModuleLoadData(void** module, const void* image);
int hipModuleGetFunction(void** function, void* module, const char* name);
int hipModuleUnload(void* module);
int hipModuleLaunchKernel(void* function, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z,
                          uint32_t block_x, uint32_t block_y, uint32_t block_z,
                          uint32_t shared_bytes, struct ihipStream_t* stream, void** arguments,
                          void** extra);
}
