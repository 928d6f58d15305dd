#pragma once

#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/regions/cpu/program.h"

namespace jax_linalg::regions {

// A program's generated code, in executable memory for as long as this lives.
class MachineCode {
 public:
  // `code` may be empty. Throws `MalformedProgram` if it is damaged.
  MachineCode(std::span<const Word> program, std::span<const Word> code, cpu::Isa best);
  MachineCode(const MachineCode&) = delete;
  ~MachineCode();

  // Null if there is no code, if it needs more than `best` or another architecture, or if the
  // system allows no executable memory. The program is then interpreted.
  Generated entry() const { return entry_; }
  const format::CodeHeader& header() const { return header_; }

 private:
  format::CodeHeader header_ = {};
  void* memory_ = nullptr;
  size_t size_ = 0;
  Generated entry_ = nullptr;
};

}  // namespace jax_linalg::regions
