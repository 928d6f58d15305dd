// Checks a list of words, and prepares it for the interpreter.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/cpu/fft_tables.h"
#include "kernels/cpu/isa.h"
#include "kernels/regions/program.h"

namespace jax_linalg::regions {

struct MalformedProgram : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A `Program` for one instruction set, with all that it points to.
struct DecodedProgram {
  // Throws `MalformedProgram`.
  DecodedProgram(std::span<const Word> words, cpu::Isa isa);
  DecodedProgram(const DecodedProgram&) = delete;

  const std::vector<Word> words;
  std::vector<BufferType> buffers;
  int operand_count = 0;
  std::vector<BoundKernel> kernels;
  std::vector<cpu::FftTables> fft_tables;
  Program program = {};
  cpu::PackPlan plan = {};
  const Interpreter* interpreter;
  double most_steps = 1;  // Of its loops, multiplied where they nest. It may be infinite.
};

}  // namespace jax_linalg::regions
