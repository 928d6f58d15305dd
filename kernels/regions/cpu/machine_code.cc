#include "kernels/regions/cpu/machine_code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "kernels/regions/code.h"

namespace jax_linalg::regions {
namespace {

#if defined(__x86_64__)
constexpr Architecture kArchitecture = Architecture::kX86;
#else
constexpr Architecture kArchitecture = Architecture::kArm;
#endif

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

MachineCode::MachineCode(std::span<const Word> program, std::span<const Word> code, cpu::Isa best) {
  if (code.empty()) return;
  const auto [header, bytes] = CheckedCode(program, code);
  header_ = header;
  if (header.architecture != static_cast<Word>(kArchitecture) ||
      header.instruction_set > static_cast<Word>(best)) {
    return;
  }
  void* memory =
      mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  memory_ = memory;
  size_ = bytes.size();
  char* const start = static_cast<char*>(std::memcpy(memory, bytes.data(), size_));
  if (mprotect(memory, size_, PROT_READ | PROT_EXEC) != 0) return;
  __builtin___clear_cache(start, start + size_);
  entry_ = reinterpret_cast<Generated>(start + header.entry);
  TellProfilers(memory, size_, header.checksum);
}

MachineCode::~MachineCode() {
  if (memory_ != nullptr) munmap(memory_, size_);
}

}  // namespace jax_linalg::regions
