// Prepares a program for the interpreter of one instruction set.
#pragma once

#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/isa.h"
#include "kernels/regions/cpu/machine_code.h"
#include "kernels/regions/decode.h"

namespace jax_linalg::regions {

// A `Program`, with all that it points to.
class BoundProgram : public DecodedProgram {
 public:
  // `code` is the attribute of that name, or empty. Throws `MalformedProgram`.
  BoundProgram(std::span<const Word> words, std::span<const Word> code,
               cpu::Isa isa = cpu::ActiveIsa());

  Program program = {};
  cpu::PackPlan plan = {};
  const Interpreter* interpreter;

 private:
  MachineCode machine_code_;
  std::vector<BoundBuffer> bound_buffers_;
  std::vector<BoundKernel> bound_kernels_;
  std::vector<cpu::FftTables> fft_tables_;
};

}  // namespace jax_linalg::regions
