#pragma once

#include <optional>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/regions/cpu/program.h"
#include "kernels/regions/executable_memory.h"

namespace jax_linalg::regions {

// A program's generated code, in executable memory for as long as this lives.
class MachineCode {
 public:
  // `code` may be empty. Throws `MalformedProgram` if it is damaged.
  MachineCode(std::span<const Word> program, std::span<const Word> code, cpu::Isa best);

  // Null if there is no code, if it needs more than `best` or a set that is not built, or if the
  // system allows no executable memory. The program is then interpreted.
  Generated entry() const {
    return memory_ ? reinterpret_cast<Generated>(memory_->entry()) : nullptr;
  }
  const format::CodeHeader& header() const { return header_; }

 private:
  format::CodeHeader header_ = {};
  std::optional<ExecutableMemory> memory_;
};

}  // namespace jax_linalg::regions
