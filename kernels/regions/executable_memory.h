#pragma once

#include "kernels/regions/code.h"

namespace jax_linalg::regions {

#if defined(__x86_64__)
inline constexpr Architecture kHostArchitecture = Architecture::kX86;
#else
inline constexpr Architecture kHostArchitecture = Architecture::kArm;
#endif

// Holds a copy of some code for the host, which can be run for as long as this lives.
class ExecutableMemory {
 public:
  explicit ExecutableMemory(const Code& code);
  ExecutableMemory(const ExecutableMemory&) = delete;
  ~ExecutableMemory();

  // Null if the system allows no executable memory.
  void* entry() const { return entry_; }

 private:
  void* memory_;
  size_t size_;
  void* entry_ = nullptr;
};

}  // namespace jax_linalg::regions
