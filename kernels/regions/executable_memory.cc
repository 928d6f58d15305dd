#include "kernels/regions/executable_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace jax_linalg::regions {
namespace {

// `perf` and other profilers look up the names of generated functions in this file.
void TellProfilers(const void* start, size_t size, Word checksum) {
  if (std::getenv("JAX_LINALG_PERF_MAP") == nullptr) return;
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  if (std::FILE* file = std::fopen(path.c_str(), "a")) {
    std::fprintf(file, "%zx %zx jax_linalg_region_%08x\n", reinterpret_cast<size_t>(start), size,
                 static_cast<unsigned>(checksum));
    std::fclose(file);
  }
}

}  // namespace

ExecutableMemory::ExecutableMemory(const Code& code) : size_(code.bytes.size()) {
  memory_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory_ == MAP_FAILED) return;
  char* const start = static_cast<char*>(std::memcpy(memory_, code.bytes.data(), size_));
  if (mprotect(memory_, size_, PROT_READ | PROT_EXEC) != 0) return;
  __builtin___clear_cache(start, start + size_);
  entry_ = start + code.header.entry;
  TellProfilers(memory_, size_, code.header.checksum);
}

ExecutableMemory::~ExecutableMemory() {
  if (memory_ != MAP_FAILED) munmap(memory_, size_);
}

}  // namespace jax_linalg::regions
