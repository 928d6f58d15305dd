#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kernels/regions/gpu/loader.h"

namespace jax_linalg::regions {

// A region's generated kernel, which is loaded once for each device that runs it. Its parameters
// are the addresses of the buffers, and then that of the workspace.
//
// A function that can fail returns null, or else the reason.
class GeneratedKernel {
 public:
  // Throws `MalformedProgram` if the code is damaged, or is for another vendor.
  GeneratedKernel(std::span<const Word> program, std::span<const Word> code);
  GeneratedKernel(const GeneratedKernel&) = delete;
  ~GeneratedKernel();

  size_t workspace_bytes() const;

  // Does nothing if the current device has the code already.
  const char* LoadForCurrentDevice() const;
  const char* Launch(std::span<void*> addresses, void* stream) const;

 private:
  const char* OnCurrentDevice(LoadedKernel& kernel) const;

  const std::vector<Word> words_;
  Code code_;  // It points into the words.
  format::Grid grid_;
  mutable std::mutex mutex_;
  mutable std::map<int, LoadedKernel> by_device_;
};

}  // namespace jax_linalg::regions
