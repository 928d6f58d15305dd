// Prepares a program for the interpreter of one instruction set.
#pragma once

#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/isa.h"
#include "kernels/regions/cpu/program.h"
#include "kernels/regions/decode.h"

namespace jax_linalg::regions {

// A `Program`, with all that it points to.
class BoundProgram : public DecodedProgram {
 public:
  // Throws `MalformedProgram`.
  explicit BoundProgram(std::span<const Word> words, cpu::Isa isa = cpu::ActiveIsa());

  Program program = {};
  cpu::PackPlan plan = {};
  const Interpreter* interpreter;

 private:
  std::vector<BoundBuffer> bound_buffers_;
  std::vector<BoundKernel> bound_kernels_;
  std::vector<cpu::FftTables> fft_tables_;
};

}  // namespace jax_linalg::regions
